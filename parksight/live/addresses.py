"""Addresses of cameras and brokers, kept so that their secrets cannot be printed.

A secret may be in the login, the path or the query, so only the scheme and host are ever shown.
"""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

CAMERA_PASSWORD = "PARKSIGHT_CAMERA_PASSWORD"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]+):/+(.*)", re.DOTALL)
_HOST = re.compile(r"(?P<name>[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>\d{1,5}))?(?=[/?]|$)")
_PARAMETER = re.compile(r"[/?][^@]*=")
# A path on Windows has a colon after one letter, and `Path` turns "://" into ":/".
_ADDRESS_IN_TEXT = re.compile(r"\b[A-Za-z][A-Za-z0-9+]+:/.*|\b[\w.-]+:[^/\\\s].*@.*", re.DOTALL)


def is_address(text: str) -> bool:
    return "://" in text


def shown(source: str) -> str:
    """A name for a camera, file or folder that is safe to show."""
    return str(Address.parse(source, None)) if is_address(source) else redacted(source)


def redacted(text: str) -> str:
    """Cut `text` short at the host of the first address in it."""
    return _ADDRESS_IN_TEXT.sub(lambda found: str(Address.parse(found[0], None)), text)


def _split_login(text: str) -> tuple[str, str]:
    """The login, and the rest from the host on.

    People rarely escape a password, and `urlsplit` would cut it at a /, # or ?. An @ may also
    come after the host, as in `cam/api?password=P@ss`.
    """
    first_at = text.find("@")
    if first_at < 0:
        return "", text
    if host := _HOST.match(text):
        is_user = host["port"] and re.fullmatch(r"[\w-]+", host["name"])  # admin:12/ab@cam
        if not is_user or _PARAMETER.search(text, 0, first_at):
            return "", text
    parameter = _PARAMETER.search(text, first_at)
    last_at = text.rfind("@", 0, parameter.start() if parameter else len(text))
    return text[:last_at], text[last_at + 1 :]


def _unescaped(text: str) -> str:
    """Text that cannot be the result of percent-encoding, such as `50%off`, is taken as typed."""
    try:
        return text if re.search(r"%(?![0-9a-fA-F]{2})", text) else unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text


@dataclass(frozen=True)
class Address:
    """`needs_password` says that there is a user, but neither a password nor its variable."""

    scheme: str
    user: str
    password: str = field(repr=False)
    location: str = field(repr=False)
    needs_password: bool = False

    @classmethod
    def parse(cls, text: str, password_variable: str | None) -> "Address":
        found = _SCHEME.fullmatch(text.strip())
        scheme, rest = found.groups() if found else ("", text)
        login, location = _split_login(rest)
        user, colon, password = map(_unescaped, login.partition(":"))
        if user and not password and password_variable:
            password = os.environ.get(password_variable, "")
        needs_password = bool(user) and not colon and not password
        return cls(scheme.lower(), user, password, location, needs_password)

    @property
    def host(self) -> str:
        """Empty if the address has none that can be told from a secret."""
        found = _HOST.match(self.location)
        return found["name"].strip("[]") if found else ""

    @property
    def port(self) -> int | None:
        found = _HOST.match(self.location)
        return int(found["port"]) if found and found["port"] else None

    @property
    def path(self) -> str:
        """All that follows the host and port."""
        return _HOST.sub("", self.location, count=1) if self.host else ""

    def with_login(self) -> str:
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@"
        return f"{self.scheme}://{login if self.user or self.password else ''}{self.location}"

    def without_password(self) -> str:
        login = f"{quote(self.user, safe='')}@" if self.user else ""
        return f"{self.scheme}://{login}{self.location}"

    def __str__(self) -> str:
        found = _HOST.match(self.location)
        host = found[0] if found else "***"
        return f"{self.scheme}://{host}" if self.scheme else host
