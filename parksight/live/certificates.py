"""Trusting a camera's own certificate, by its SHA-256 fingerprint."""

import asyncio
import hashlib
import re
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from parksight.live.addresses import Address
from parksight_core.errors import ParksightError

TLS_PORTS = {"https": 443, "rtsps": 322}
_CHUNK_BYTES = 1 << 18


def check_pin(text: str) -> str:
    """Takes a fingerprint as Parksight, a browser or `openssl x509 -fingerprint` shows it."""
    digits = re.sub(r"^sha-?256( fingerprint)?[:=]|[:\s]", "", text.strip().lower())
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ParksightError(
            "a certificate is pinned by its SHA-256 fingerprint: sha256: and 64 hexadecimal digits"
        )
    return f"sha256:{digits}"


def _fingerprint(certificate: bytes) -> str:
    return f"sha256:{hashlib.sha256(certificate).hexdigest()}"


def _server(address: Address) -> tuple[str, int]:
    return address.host, address.port or TLS_PORTS[address.scheme]


def _unverified() -> ssl.SSLContext:
    """For connections whose certificate is then judged by its fingerprint."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_ciphers("DEFAULT:@SECLEVEL=1")  # older cameras have 1024-bit keys
    return context


def _certificate(address: Address, context: ssl.SSLContext, timeout: float) -> bytes:
    with (
        socket.create_connection(_server(address), timeout) as plain,
        context.wrap_socket(plain, server_hostname=address.host) as secured,
    ):
        return secured.getpeercert(binary_form=True) or b""


def tls_fault(address: Address, pin: str | None, timeout: float) -> str:
    """Why no secure connection can be made, if none can. FFmpeg says "Input/output error"."""
    fingerprint = ""
    try:
        fingerprint = _fingerprint(_certificate(address, _unverified(), timeout))
        if not pin:
            _certificate(address, ssl.create_default_context(), timeout)
        elif fingerprint != pin:
            return f"its certificate is not the pinned one; it is now {fingerprint}"
    except ssl.SSLCertVerificationError as error:
        return (
            f"its certificate is not trusted ({error.verify_message}); if it is the camera's own, "
            f"pin it: certificate {fingerprint}"
        )
    except ssl.SSLError:
        return f"it does not speak TLS 1.2 or later at this port; try {address.scheme[:-1]}://"
    except OSError as error:
        return error.strerror or "timed out"
    return ""


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError), closing(target):
        while chunk := await source.read(_CHUNK_BYTES):
            target.write(chunk)
            await target.drain()


@contextmanager
def pinned_tunnel(address: Address, pin: str) -> Iterator[Address]:
    """A plain address on loopback that leads to the camera, if it has the pinned certificate.

    FFmpeg cannot pin. Given the certificate as an authority, it would still refuse most cameras'
    own: they have expired, or name no host in the way that it wants.
    """

    async def relay(from_us: asyncio.StreamReader, to_us: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError), closing(to_us):
            from_camera, to_camera = await asyncio.open_connection(*_server(address), ssl=context)
            try:
                if _fingerprint(to_camera.get_extra_info("ssl_object").getpeercert(True)) == pin:
                    await asyncio.gather(_copy(from_us, to_camera), _copy(from_camera, to_us))
            finally:
                to_camera.transport.abort()

    async def serve() -> None:
        with closing(await asyncio.start_server(relay, sock=listener)):
            await done.wait()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    context, loop, done = _unverified(), asyncio.new_event_loop(), asyncio.Event()
    listener = socket.create_server(("127.0.0.1", 0))
    location = f"127.0.0.1:{listener.getsockname()[1]}{address.path}"
    threading.Thread(target=run, daemon=True).start()
    try:
        yield replace(address, scheme=address.scheme[:-1], location=location)
    finally:
        loop.call_soon_threadsafe(done.set)
