"""A workspace: a folder of the same files that the commands read."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any, get_args

import numpy as np

from apklot_tf.camera.homography import read_points, write_points
from apklot_tf.satellite import open_satellite
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError, reading
from parksight_core.files import (
    atomic,
    check_version,
    file_digest,
    files_under,
    read_json,
    write_bytes,
    write_json,
)
from parksight_core.images import IMAGE_SUFFIXES, decode_image, read_image, resize, write_image
from parksight_core.limits import MAX_LOT_BYTES
from parksight_core.litert import BUNDLED
from parksight_core.lots import Lot, Mark
from parksight_core.names import lot_name
from parksight_core.runs import is_finished
from pklot_tf.labels import LabelRows, read_label_rows, write_labels

SETTINGS_VERSION = 1


class Conflict(ParksightError):
    """The file has changed since the page read it."""


class Workspace:
    def __init__(self, folder: Path, lot_file: Path | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.lot_file = (
            lot_file.parent.resolve() / lot_file.name if lot_file else self.folder / "lot.json"
        )
        self.points_file = self.folder / "points.csv"
        self.labels_file = self.folder / "labels.csv"
        self.settings_file = self.folder / "workspace.json"
        self.frames_folder = self.folder / "frames"
        self.model_folder = self.folder / "model"
        self._writing = threading.RLock()
        self._parsed_lot = lru_cache(maxsize=1)(self._parse_lot)  # the page asks every second

    def holds(self, path: Path) -> bool:
        """Neither `..` nor a link may lead the page to a file outside."""
        roots = self.folder, self.lot_file.parent
        return any(map(path.resolve().is_relative_to, roots)) and path.is_file()

    def revision(self, path: Path) -> str:
        return file_digest(path)[:16] if self.holds(path) else "none"

    @contextmanager
    def editing(self, path: Path, revision: str | None) -> Iterator[None]:
        with self._writing:
            if revision != self.revision(path):
                raise Conflict(
                    f"{path.name} was changed in another tab or program; reload the page"
                )
            yield

    def settings(self) -> dict[str, Any]:
        if not self.holds(self.settings_file):
            return {"version": SETTINGS_VERSION}
        settings: dict[str, Any] = read_json(self.settings_file)
        check_version(settings, SETTINGS_VERSION, self.settings_file)
        return settings

    def change_settings(self, **changes: Any) -> None:
        with self._writing:
            write_json(self.settings_file, self.settings() | changes)

    def add_marking_time(self, tool: str, spaces: int, seconds: float) -> dict[str, Any]:
        with self._writing:
            marking: dict[str, Any] = self.settings().get("marking", {})
            total = marking.setdefault(tool, {"spaces": 0, "seconds": 0})
            total.update(
                spaces=total["spaces"] + spaces, seconds=round(total["seconds"] + seconds, 2)
            )
            self.change_settings(marking=marking)
        return marking

    def lot(self) -> Lot | None:
        if not self.holds(self.lot_file):
            return None
        lot = self._parsed_lot(self.revision(self.lot_file))
        held = lot.reference is None or self.holds(lot.reference)
        return lot if held else replace(lot, reference=None)

    def _parse_lot(self, _revision: str) -> Lot:
        lot = Lot.from_json(read_json(self.lot_file, MAX_LOT_BYTES), self.lot_file)
        return replace(lot, name=lot_name(self.lot_file, lot.name))

    def marked_lot(self) -> Lot:
        lot = self.lot()
        if lot is None or not lot.spaces:
            raise ParksightError("mark some spaces first")
        return lot

    def save_spaces(self, spaces: list[dict[str, Any]]) -> Lot:
        """Labels follow a space that is renamed."""
        if (old := self.lot()) is None:
            raise ParksightError("add a picture from the camera first")
        document = read_json(self.lot_file)
        new = Lot.from_json(document | {"spaces": spaces}, self.lot_file)
        kept = set(new.ids)
        gone = {s.points.round(1).tobytes(): s.id for s in old.spaces if s.id not in kept}
        renamed = {gone[k]: s.id for s in new.spaces if (k := s.points.round(1).tobytes()) in gone}
        rows = self.label_rows() if renamed else {}
        self._save_lot(new, document, renamed)
        if rows:
            write_labels(
                self.labels_file, {(f, renamed.get(s, s)): v for (f, s), v in rows.items()}
            )
        return new

    def _save_lot(self, lot: Lot, earlier: dict[str, Any], renamed: dict[str, str]) -> None:
        """Keys that a person or another tool added to the lot or its spaces outlive an edit."""
        notes, document = {}, lot.to_json(self.lot_file)
        for space in earlier["spaces"]:
            name = str(space["id"]).strip()
            own = {key: value for key, value in space.items() if key not in ("id", *get_args(Mark))}
            notes[renamed.get(name, name)] = own
        spaces = [space | notes.get(space["id"], {}) for space in document["spaces"]]
        write_json(self.lot_file, earlier | document | {"spaces": spaces})

    def reference(self) -> Array | None:
        """The picture to mark on, in the lot's own pixels."""
        lot = self.lot()
        path = lot and (lot.reference or next(iter(self.frames().values()), None))
        return resize(read_image(path), lot.image_size) if lot and path else None

    def set_reference(self, image: Array) -> None:
        with self._writing:
            lot = self.lot()
            if lot and (lot.spaces or len(self.points())):
                with reading("the new picture", "usable"):
                    lot.to_frame(size_of(image))
            else:
                lot = Lot(size_of(image), (), self.folder.name)
            path = self.folder / "camera.png"
            write_image(path, resize(image, lot.image_size))
            document = read_json(self.lot_file) if self.holds(self.lot_file) else {"spaces": []}
            self._save_lot(replace(lot, reference=path), document, {})

    def frames(self) -> dict[str, Path]:
        # Resolving is slow, and there may be thousands of frames: only folders and links need it.
        inside = cache(lambda folder: folder.resolve().is_relative_to(self.folder))
        skipped = len(self.frames_folder.parts)
        return {
            "/".join(path.parts[skipped:]): path
            for path in files_under(self.frames_folder, IMAGE_SUFFIXES)
            if (self.holds(path) if path.is_symlink() else inside(path.parent))
        }

    def last_frame(self) -> Path | None:
        paths = files_under(self.frames_folder, IMAGE_SUFFIXES)
        return next(filter(self.holds, reversed(paths)), None)

    def add_frame(self, name: str, content: bytes, as_reference: bool = False) -> None:
        """Never replaces a different frame, since labels may rest on it."""
        image, plain = decode_image(content, name), _plain_name(name)
        with self._writing:
            if as_reference:
                self.set_reference(image)
            elif lot := self.lot():
                with reading(name, "a frame of this camera"):
                    lot.to_frame(size_of(image))
            for number in count(1):
                stem = plain.stem if number == 1 else f"{plain.stem}-{number}"
                path = self.frames_folder / f"{stem}{plain.suffix}"
                if not path.resolve().is_relative_to(self.folder):
                    raise ParksightError("the frames folder leads outside the workspace")
                if not path.exists() or path.read_bytes() == content:
                    write_bytes(path, content)
                    return

    def satellite_file(self) -> Path | None:
        paths = (self.folder / f"satellite{suffix}" for suffix in IMAGE_SUFFIXES)
        return next(filter(self.holds, paths), None)

    def set_satellite(self, name: str, content: bytes) -> None:
        path = self.folder / f"satellite{_plain_name(name).suffix}"
        with self._writing:
            earlier = self.satellite_file()
            with atomic(path) as scratch:
                scratch.write_bytes(content)
                try:
                    open_satellite(scratch)
                except ParksightError as error:
                    raise ParksightError(str(error).replace(str(scratch), name)) from error
            if earlier and earlier != path:
                earlier.unlink()

    def points(self) -> Array:
        return read_points(self.points_file) if self.holds(self.points_file) else np.zeros((0, 4))

    def save_points(self, pairs: Array) -> None:
        write_points(self.points_file, pairs, keep_notes=self.holds(self.points_file))

    def label_rows(self) -> LabelRows:
        """Rows of deleted spaces stay, so that undoing the deletion brings their labels back."""
        lot = self.lot()
        if lot is None or not self.holds(self.labels_file):
            return {}
        return read_label_rows(self.labels_file, self.frames(), lot, keep_unknown=True)

    def model(self) -> str | Path:
        adapted = self.holds(self.model_folder / "run.json") and is_finished(self.model_folder)
        return self.model_folder if adapted else BUNDLED


def _plain_name(name: str) -> Path:
    given = PureWindowsPath(name)
    if given.suffix.lower() not in IMAGE_SUFFIXES:
        raise ParksightError(f"{name}: not a picture ({', '.join(IMAGE_SUFFIXES)})")
    stem = re.sub(r"[^\w .-]", "_", given.stem).strip(". ")[:60] or "picture"
    return Path(stem + given.suffix.lower())
