"""Keep a camera's password apart from its address, in a file that only its owner can read."""

import os
import re
from dataclasses import replace
from pathlib import Path

from parksight.live.addresses import Address, is_address
from parksight.site.settings import CameraSettings
from parksight_core.errors import ParksightError
from parksight_core.files import atomic, read_text

PLACEHOLDER = "{password}"
_MOST_BYTES = 1 << 20
_IN_QUERY = re.compile(r"(?:pass(?:word|wd)?|pwd|token|key|secret|auth)=([^&]+)", re.IGNORECASE)


def write_private(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.touch(0o600)
        with scratch.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())


def split_password(source: str) -> tuple[str, str]:
    """The address without its password, and the password."""
    if not is_address(source):
        return source, ""
    address = Address.parse(source, None)
    if address.password and address.user:
        return address.without_password(), address.password
    if found := _IN_QUERY.search(source):
        return source[: found.start(1)] + PLACEHOLDER + source[found.end(1) :], found[1]
    return source, ""


def source_with_password(camera: CameraSettings) -> str:
    """The inverse of `split_password`."""
    if camera.source is None:
        raise ParksightError("the camera has no address yet")
    if camera.password_file is None or not is_address(camera.source):
        return camera.source
    password = read_text(camera.password_file, _MOST_BYTES).rstrip("\r\n")
    if not password:
        raise ParksightError(f"{camera.password_file}: the password file is empty")
    if PLACEHOLDER in camera.source:
        return camera.source.replace(PLACEHOLDER, password)
    return replace(Address.parse(camera.source, None), password=password).with_login()
