"""The settings file: read again when it changes, and edited with its comments kept."""

import threading
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from parksight.site.passwords import write_private
from parksight.site.settings import SiteSettings, check_settings
from parksight_core.console import log
from parksight_core.errors import ParksightError, reading
from parksight_core.files import file_stamps, read_text
from parksight_core.names import WORKSPACE_LOT

MAX_SETTINGS_BYTES = 1 << 20
_SITE_OF_ONE = f'[[camera]]\nlot = "{WORKSPACE_LOT}"\n'


class SiteFile:
    """While there is no file, its folder is the workspace of a site of one camera.

    `defaults` and `camera_defaults` fill what the file leaves out; `overrides` win over it.
    """

    def __init__(
        self,
        path: Path,
        defaults: Mapping[str, Any] | None = None,
        camera_defaults: Mapping[str, Any] | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = path
        self.fault = ""
        self._defaults, self._overrides = defaults or {}, overrides or {}
        self._camera_defaults = camera_defaults
        self._lock = threading.RLock()
        self._read_stamps = self._seen_stamps = file_stamps([path])
        self.settings = self._checked(self._text())
        self.on_change: list[Callable[[], None]] = []

    def _text(self) -> str:
        if not self.path.exists() and not self._read_stamps:
            return _SITE_OF_ONE
        return read_text(self.path, MAX_SETTINGS_BYTES)

    def _checked(self, text: str) -> SiteSettings:
        with reading(self.path, "a settings file"):
            try:
                document = {**self._defaults, **tomllib.loads(text), **self._overrides}
            except RecursionError:
                raise ParksightError("nested too deeply") from None
            return check_settings(document, self.path, self._camera_defaults)

    def reload(self) -> None:
        """Take up an edit made by hand. A wrong one is a fault, and the last good settings stay."""
        with self._lock:
            earlier, self._seen_stamps = self._seen_stamps, file_stamps([self.path])
            # An editor may be half-way through writing: wait until two looks agree.
            if self._seen_stamps != earlier or self._seen_stamps == self._read_stamps:
                return
            self._read_stamps = self._seen_stamps
            try:
                self.settings = self._checked(read_text(self.path, MAX_SETTINGS_BYTES))
                self.fault = ""
            except ParksightError as error:
                self.fault = f"{error}; the earlier settings stay in use"
                log.warning("%s", self.fault)

    def change(self, edit: Callable[[tomlkit.TOMLDocument], object]) -> SiteSettings:
        """Edit the file as it is now. Nothing is written unless the result passes the checks."""
        with self._lock:
            text = self._text()
            self.settings = self._checked(text)
            document = tomlkit.parse(text if text.endswith("\n") else f"{text}\n")
            edit(document)
            text = tomlkit.dumps(document)
            settings = self._checked(text)
            write_private(self.path.resolve(), text)  # addresses may hold tokens
            self._read_stamps = self._seen_stamps = file_stamps([self.path])
            self.settings, self.fault = settings, ""
        for listener in self.on_change:
            listener()
        return settings
