"""Trusting a camera's own certificate, by its SHA-256 fingerprint."""

import hashlib
import re
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parksight.live.addresses import Address
from parksight_core.errors import ParksightError

TLS_PORTS = {"https": 443, "rtsps": 322}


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


@contextmanager
def _handshake(
    address: Address, context: ssl.SSLContext, timeout: float
) -> Iterator[ssl.SSLSocket]:
    """Nothing is sent on this connection, so it may accept what old cameras offer."""
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    server = address.host, address.port or TLS_PORTS[address.scheme]
    with (
        socket.create_connection(server, timeout) as plain,
        context.wrap_socket(plain, server_hostname=address.host) as secured,
    ):
        yield secured


def _offered(address: Address, timeout: float) -> bytes:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with _handshake(address, context, timeout) as secured:
        return secured.getpeercert(binary_form=True) or b""


def _name_on(certificate: bytes, address: Address, timeout: float) -> str:
    """Cameras' certificates seldom name the address that they are reached at."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=certificate)
    with _handshake(address, context, timeout) as secured:
        fields = secured.getpeercert() or {}
    alternatives = fields.get("subjectAltName", ())
    names = [name for kind, name in alternatives if kind in ("DNS", "IP Address")]  # type: ignore[misc]
    names += [name for (kind, name), *_ in fields.get("subject", ()) if kind == "commonName"]  # type: ignore[misc]
    return names[0].replace("*", "any") if names else address.host


@contextmanager
def tls_options(address: Address, pin: str | None, timeout: float) -> Iterator[dict[str, str]]:
    """FFmpeg's options for one connection. With a pin, it trusts that certificate alone."""
    if not pin or address.scheme not in TLS_PORTS:
        yield {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or ""}
        return
    certificate = _offered(address, timeout)
    if _fingerprint(certificate) != pin:
        raise ParksightError(
            f"its certificate is not the pinned one; it is now {_fingerprint(certificate)}"
        )
    name = _name_on(certificate, address, timeout)
    with tempfile.TemporaryDirectory(prefix="parksight-") as folder:
        trusted = Path(folder, "camera.pem")
        trusted.write_text(ssl.DER_cert_to_PEM_cert(certificate))
        yield {"tls_verify": "1", "ca_file": str(trusted), "verifyhost": name}


def tls_fault(address: Address, timeout: float) -> str:
    """Why TLS fails, if it does. FFmpeg says only "Input/output error"."""
    try:
        try:
            with _handshake(address, ssl.create_default_context(), timeout):
                return ""
        except ssl.SSLCertVerificationError as error:
            return (
                f"its certificate is not trusted ({error.verify_message}); if it is the camera's "
                f"own, pin it: certificate {_fingerprint(_offered(address, timeout))}"
            )
    except ssl.SSLError:
        return f"it does not speak TLS at this port; try {address.scheme[:-1]}://"
    except OSError:
        return ""
