"""Addresses of cameras and brokers, kept so that their passwords cannot be printed."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

CAMERA_PASSWORD = "PARKSIGHT_CAMERA_PASSWORD"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]+):/+(.*)", re.DOTALL)
_BARE_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?([/?]|$)")


def redacted(text: str) -> str:
    """Hide what precedes an @ in an address, and values like `password=...` that follow it."""
    text = re.sub(r"(\w:/+|\b(?=[\w.-]+:[^/\s])).*@", r"\1***@", text, flags=re.DOTALL)
    return re.sub(r"((://|\*@)[^\s=]*=).*", r"\1***", text, flags=re.DOTALL)


def is_address(text: str) -> bool:
    return "://" in text


@dataclass(frozen=True)
class Address:
    scheme: str
    user: str
    password: str = field(repr=False)
    location: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, password_variable: str | None) -> "Address":
        """People rarely escape a password, so `urlsplit` would cut it at a /, # or ?."""
        found = _SCHEME.fullmatch(text.strip())
        scheme, rest = found.groups() if found else ("", text)
        login, _, location = ("", "", rest) if _BARE_HOST.match(rest) else rest.rpartition("@")
        user, _, password = map(unquote, login.partition(":"))
        if user and not password and password_variable:
            password = os.environ.get(password_variable, "")
        return cls(scheme.lower(), user, password, location)

    def with_login(self) -> str:
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@"
        return f"{self.scheme}://{login if self.user or self.password else ''}{self.location}"

    def __str__(self) -> str:
        return redacted(f"{self.scheme}://{self.location}")
