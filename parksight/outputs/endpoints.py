"""What MQTT and the webhook share: an address with its TLS settings, and words for failures."""

import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from parksight.live.addresses import Address
from parksight_core.errors import ParksightError


@dataclass(frozen=True)
class Endpoint:
    """`setting` is the name of the setting that gave the address. `path` may hold a secret."""

    setting: str
    address: Address
    port: int
    tls: ssl.SSLContext | None

    @classmethod
    def parse(
        cls, setting: str, text: str, ports: dict[str, int], ca_file: Path | None
    ) -> "Endpoint":
        """`ports` has the default port of the plain scheme, and then of the one with TLS."""
        plain, secure = ports
        address = Address.parse(text, f"PARKSIGHT_{setting.upper()}_PASSWORD")
        if address.scheme not in ports or not address.host or (address.port or 0) > 65535:
            raise ParksightError(f"{setting} takes {plain}[s]://[user@]host[:port][/path]")
        if ca_file and address.scheme != secure:
            raise ParksightError(f"a certificate for {setting} needs a {secure}:// address")
        try:
            tls = ssl.create_default_context(cafile=ca_file) if address.scheme == secure else None
        except OSError as error:
            raise ParksightError(f"{ca_file}: not a readable certificate in PEM form") from error
        return cls(setting, address, address.port or ports[address.scheme], tls)

    @property
    def path(self) -> str:
        """All that follows the host and port."""
        location = self.address.location
        return location[min(f"{location}/?".index(mark) for mark in "/?") :]

    def explain(self, error: BaseException | None) -> str:
        """Why a connection failed, and what to try. None is a connection closed in silence."""
        scheme = self.address.scheme
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"cannot trust its certificate ({error.verify_message}); "
                f"give its authority's certificate as {self.setting}_ca"
            )
        if isinstance(error, socket.gaierror):
            return "no machine has that name"
        if isinstance(error, TimeoutError):
            return "it does not answer"
        if error is None or isinstance(error, ssl.SSLError | ConnectionResetError):
            if self.tls:
                return f"it hung up; if that port does not use TLS, write {scheme[:-1]}://"
            return f"it hung up; if that port uses TLS, write {scheme}s://"
        if isinstance(error, OSError) and error.strerror:
            return f"cannot reach it: {error.strerror}"
        return "its answer cannot be understood"
