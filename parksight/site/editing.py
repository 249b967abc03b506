"""Add, change and remove a site's cameras in its settings file."""

import re
import secrets
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from parksight.live.streams import check_source, is_stream
from parksight.site.passwords import split_password, write_private
from parksight.site.settings import CameraSettings
from parksight.site.site_file import SiteFile
from parksight_core.errors import ParksightError
from parksight_core.files import written_from
from parksight_core.names import WORKSPACE_LOT

PASSWORDS_FOLDER = ".passwords"


def _entry(file: SiteFile, document: tomlkit.TOMLDocument, name: str) -> Any:
    """The camera's table. Its name is written down, so that it outlasts a renamed lot."""
    entry = document["camera"][file.settings.cameras.index(file.settings.camera(name))]
    entry["name"] = name
    return entry


def _new_lot_file(file: SiteFile, name: str) -> str:
    """A camera that was removed finds its folder again when it is added under the same name."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "camera"
    taken = {str(camera.folder.resolve()).casefold() for camera in file.settings.cameras}
    taken |= {str((file.path.parent / own).resolve()).casefold() for own in ("frames", "model")}
    folders = (file.path.parent / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
    free = (f for f in folders if str(f.resolve()).casefold() not in taken and not f.is_file())
    return f"{next(free).name}/{WORKSPACE_LOT}"


class _AddressChange:
    """Writes a new address's password, and afterwards deletes whichever file is out of use."""

    def __init__(self, file: SiteFile) -> None:
        self._file, self._folder = file, file.path.parent / PASSWORDS_FOLDER
        self._touched: list[Path] = []

    def __enter__(self) -> "_AddressChange":
        return self

    def __exit__(self, *_: object) -> None:
        in_use = {camera.password_file for camera in self._file.settings.cameras}
        for path in self._touched:
            if path not in in_use and path.parent == self._folder:
                path.unlink(missing_ok=True)

    def release(self, camera: CameraSettings) -> None:
        if camera.password_file:
            self._touched.append(camera.password_file)

    def write(self, entry: Any, address: str, from_page: bool) -> None:
        """A stored password never follows a camera to another address."""
        if not is_stream(address):
            raise ParksightError("give a camera's address: rtsp://..., http://... or usb:0")
        check_source(address, None)
        entry["source"], password = split_password(address)
        for key in ("password_file", "password_env"):
            entry.pop(key, None)
        if password:
            self._folder.mkdir(0o700, exist_ok=True)
            self._touched.append(path := self._folder / secrets.token_hex(8))
            write_private(path, password)
            entry["password_file"] = written_from(self._file.path, path)
        if from_page:  # or a visitor could have the environment's password sent anywhere
            entry["password_env"] = ""


def _set(entry: Any, values: Mapping[str, object]) -> None:
    for key, value in values.items():
        if value is None:
            entry.pop(key, None)
        else:
            entry[key] = value


def add_camera(file: SiteFile, name: str, address: str, values: Mapping[str, object]) -> None:
    def edit(document: tomlkit.TOMLDocument) -> None:
        if not document.get("camera"):
            document.pop("camera", None)
            document["camera"] = tomlkit.aot()
        cameras: Any = document["camera"]
        entry = (
            tomlkit.table() if isinstance(cameras, tomlkit.items.AoT) else tomlkit.inline_table()
        )
        _set(entry, {"name": name, "lot": _new_lot_file(file, name), **values})
        if address:
            change.write(entry, address, from_page=True)
        cameras.append(entry)

    with _AddressChange(file) as change:
        file.change(edit)


def change_camera(
    file: SiteFile, name: str, address: str, values: Mapping[str, object], from_page: bool = True
) -> None:
    """An empty address keeps the camera's own, and a value of None restores its default."""

    def edit(document: tomlkit.TOMLDocument) -> None:
        camera, entry = file.settings.camera(name), _entry(file, document, name)
        if address and address != camera.source:
            change.release(camera)
            change.write(entry, address, from_page)
        _set(entry, values)

    with _AddressChange(file) as change:
        file.change(edit)


def remove_camera(file: SiteFile, name: str) -> None:
    """Its folder stays, with its lot, frames and labels."""

    def edit(document: tomlkit.TOMLDocument) -> None:
        camera = file.settings.camera(name)
        change.release(camera)
        cameras: Any = document["camera"]
        del cameras[file.settings.cameras.index(camera)]

    with _AddressChange(file) as change:
        file.change(edit)
