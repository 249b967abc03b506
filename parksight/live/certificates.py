"""Trusting a camera's own certificate, by its SHA-256 fingerprint."""

import hashlib
import re
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from parksight.live.addresses import Address
from parksight_core.errors import ParksightError

_TLS_PORTS = {"https": 443, "rtsps": 322}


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


def _trusting(certificate: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(cadata=certificate)
    return context


class Trust:
    """Whom one camera's connections trust: the pinned certificate alone, or else the system's."""

    def __init__(self, address: Address, pin: str | None, timeout: float) -> None:
        self._address, self._timeout = address, timeout
        self._uses_tls = address.scheme in _TLS_PORTS
        self._pin = check_pin(pin) if pin and self._uses_tls else None

    @contextmanager
    def ffmpeg_options(self) -> Iterator[dict[str, str]]:
        if not self._pin:
            yield {"tls_verify": "1", "ca_file": ssl.get_default_verify_paths().cafile or ""}
            return
        certificate, name = self._pinned
        with tempfile.TemporaryDirectory(prefix="parksight-") as folder:
            trusted = Path(folder, "camera.pem")
            trusted.write_text(ssl.DER_cert_to_PEM_cert(certificate))
            yield {"tls_verify": "1", "ca_file": str(trusted), "verifyhost": name}

    def fault(self) -> str:
        """Why TLS fails, if it does. FFmpeg says only "Input/output error"."""
        if not self._uses_tls:
            return ""
        try:
            return self._certificate_fault()
        except ssl.SSLError:
            return f"it does not speak TLS at this port; try {self._address.scheme[:-1]}://"
        except OSError:
            return ""

    def _certificate_fault(self) -> str:
        certificate = self._offered()
        fingerprint = _fingerprint(certificate)
        if self._pin and fingerprint != self._pin:
            return f"its certificate is not the pinned one; it is now {fingerprint}"
        try:
            with self._handshake(
                _trusting(certificate) if self._pin else ssl.create_default_context()
            ):
                return ""
        except ssl.SSLCertVerificationError as error:
            if self._pin:
                return f"{error.verify_message}; make a new one on the camera, and pin that"
            return (
                f"its certificate is not trusted ({error.verify_message}); if it is the camera's "
                f"own, pin it: certificate {fingerprint}"
            )

    @cached_property
    def _pinned(self) -> tuple[bytes, str]:
        """The certificate, and a name on it, which is seldom the one that the camera is called."""
        certificate = self._offered()
        if _fingerprint(certificate) != self._pin:
            raise ssl.SSLError("another certificate")
        with self._handshake(_trusting(certificate)) as secured:
            fields: Any = secured.getpeercert()
        alternatives = fields.get("subjectAltName", ())
        names = [name for kind, name in alternatives if kind in ("DNS", "IP Address")]
        names += [name for (kind, name), *_ in fields["subject"] if kind == "commonName"]
        return certificate, names[0].replace("*", "any") if names else self._address.host

    def _offered(self) -> bytes:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with self._handshake(context) as secured:
            return secured.getpeercert(binary_form=True) or b""

    @contextmanager
    def _handshake(self, context: ssl.SSLContext) -> Iterator[ssl.SSLSocket]:
        """Nothing is sent on this connection, so it may accept what old cameras offer."""
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        host, port = self._address.host, self._address.port or _TLS_PORTS[self._address.scheme]
        with (
            socket.create_connection((host, port), self._timeout) as plain,
            context.wrap_socket(plain, server_hostname=host) as secured,
        ):
            yield secured
