"""A workspace: a folder of the same files that the commands read."""

import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain, count
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from apklot_tf.camera.homography import read_points, write_points
from apklot_tf.georeference import world_files
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError, reading
from parksight_core.files import (
    check_version,
    file_digest,
    file_stamps,
    files_under,
    fingerprint,
    read_json,
    write_bytes,
    write_json,
    written_from,
)
from parksight_core.images import IMAGE_SUFFIXES, decode_image, read_image, resize
from parksight_core.litert import BUNDLED
from parksight_core.lots import Lot
from parksight_core.names import WORKSPACE_LOT
from parksight_core.runs import is_finished
from pklot_tf.labels import LabelRows, read_label_rows

SETTINGS_VERSION = 1
SATELLITE_STEM = "satellite"


class Conflict(ParksightError):
    """The workspace is not as the request supposed, and sending it again would not help."""


@dataclass(frozen=True, eq=False)
class MarkedPicture:
    """What the spaces are marked on, in the lot's own pixels, or why it cannot be shown."""

    token: str
    image: Array | None = None
    path: Path | None = None
    problem: str | None = None


def picture_token(image: Array | None, size_wh: Size) -> str:
    """Names a picture by its pixels, whatever file holds them, and the size it is marked at."""
    digest = "none" if image is None else hashlib.sha256(image.tobytes()).hexdigest()[:16]
    return "{}-{}x{}".format(digest, *size_wh)


def size_in(token: str) -> Size:
    width, height = token.partition("-")[2].split("x")
    return int(width), int(height)


class Workspace:
    """Hold `writing` while changing a file, or while reading several that must agree."""

    def __init__(self, folder: Path, lot_file: Path | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()
        lot_file = lot_file or folder / WORKSPACE_LOT
        self.lot_file = lot_file.parent.resolve() / lot_file.name
        self.reference_file = self.folder / "camera.png"
        self.points_file = self.folder / "points.csv"
        self.labels_file = self.folder / "labels.csv"
        self.settings_file = self.folder / "workspace.json"
        self.frames_folder = self.folder / "frames"
        self.model_folder = self.folder / "model"
        self.removed_folder = self.folder / ".removed"
        self.removed_frames_folder = self.removed_folder / "frames"
        self.writing = threading.RLock()
        # The page asks every few seconds. Each takes, as a last argument, what makes it stale.
        self._load_lot = lru_cache(maxsize=1)(lambda _: Lot.load(self.lot_file))
        self._load_picture = lru_cache(maxsize=1)(lambda path, size, _: _marked(path, size))
        self._digest = lru_cache(maxsize=1)(lambda paths, _: files_token(paths))

    def holds(self, path: Path) -> bool:
        """Neither `..` nor a link may lead the page to a file outside."""
        roots = self.folder, self.lot_file.parent
        return any(map(path.resolve().is_relative_to, roots)) and path.is_file()

    def inside(self, path: Path) -> Path:
        """`path`, once it is known that writing there stays in the workspace."""
        if not path.resolve().is_relative_to(self.folder):
            raise ParksightError(f"{path}: leads outside the workspace")
        return path

    def shortened(self, message: object) -> str:
        """A message that names files from the workspace's folder."""
        return str(message).replace(f"{self.folder}/", "")

    def revision(self, path: Path) -> str:
        return file_digest(path)[:16] if self.holds(path) else "none"

    @contextmanager
    def editing(self, path: Path, revision: str | None) -> Iterator[None]:
        with self.writing:
            if revision != self.revision(path):
                raise Conflict(f"{path.name} has changed since it was read; read it again")
            yield

    def settings(self) -> dict[str, Any]:
        if not self.holds(self.settings_file):
            return {"version": SETTINGS_VERSION}
        settings: dict[str, Any] = read_json(self.settings_file)
        check_version(settings, SETTINGS_VERSION, self.settings_file)
        return settings

    def change_settings(self, **changes: Any) -> None:
        with self.writing:
            write_json(self.settings_file, self.settings() | changes)

    def add_marking_time(self, tool: str, spaces: int, seconds: float) -> dict[str, Any]:
        with self.writing:
            marking: dict[str, Any] = self.settings().get("marking", {})
            total = marking.setdefault(tool, {"spaces": 0, "seconds": 0})
            total.update(
                spaces=total["spaces"] + spaces, seconds=round(total["seconds"] + seconds, 2)
            )
            self.change_settings(marking=marking)
        return marking

    def stored_lot(self) -> Lot | None:
        """The lot as its file has it, for changing and saving again."""
        return self._load_lot(self.revision(self.lot_file)) if self.holds(self.lot_file) else None

    def lot(self) -> Lot | None:
        """The lot without any reference that the page may not open."""
        lot = self.stored_lot()
        if lot and lot.reference and not self.holds(lot.reference):
            return replace(lot, reference=None)
        return lot

    def marked_lot(self) -> Lot:
        lot = self.lot()
        if lot is None or not lot.spaces:
            raise ParksightError("mark some spaces first")
        return lot

    def marked_picture(self) -> MarkedPicture | None:
        """The lot's reference, or the first frame if it names none. None without a lot."""
        if (lot := self.stored_lot()) is None:
            return None
        path = lot.reference or next(iter(self.frames().values()), None)
        if path and self.holds(path):
            return self._load_picture(path, lot.image_size, tuple(file_stamps([path])))
        problem = f"{self.lot_file.name} names no picture"
        if path:
            cause = "lies outside this camera's folder" if path.exists() else "is missing"
            problem = f"the lot's picture, {written_from(self.lot_file, path)}, {cause}"
        return MarkedPicture(picture_token(None, lot.image_size), problem=problem)

    def reference(self) -> Array | None:
        """The picture to mark on, in the lot's own pixels."""
        picture = self.marked_picture()
        return picture.image if picture else None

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

    def add_frame(self, name: str, content: bytes) -> None:
        """Never takes the name of a different frame, even a removed one: labels may rest on it."""
        image, plain = decode_image(content, name), plain_picture_name(name)
        with self.writing:
            if lot := self.lot():
                with reading(name, "a frame of this camera"):
                    lot.to_frame(size_of(image))
            folders = self.inside(self.frames_folder), self.removed_frames_folder
            write_bytes(self.inside(folders[0] / vacant_name(plain, content, *folders)), content)

    def satellite_file(self) -> Path | None:
        paths = (self.folder / f"{SATELLITE_STEM}{suffix}" for suffix in IMAGE_SUFFIXES)
        return next(filter(self.holds, paths), None)

    def satellite_files(self) -> list[Path]:
        """The satellite image, and the files beside it that say where it lies."""
        image = self.satellite_file()
        return [image, *filter(self.holds, world_files(image))] if image else []

    def satellite_token(self) -> str | None:
        paths = tuple(self.satellite_files())
        return self._digest(paths, tuple(file_stamps(paths))) if paths else None

    def points(self) -> Array:
        return read_points(self.points_file) if self.holds(self.points_file) else np.zeros((0, 4))

    def save_points(self, pairs: Array) -> None:
        write_points(self.points_file, pairs, keep_notes=self.holds(self.points_file))

    def label_rows(self) -> LabelRows:
        lot = self.lot()
        if lot is None or not self.holds(self.labels_file):
            return {}
        return read_label_rows(self.labels_file, self.frames(), lot, keep_unknown=True)

    def model(self) -> str | Path:
        adapted = self.holds(self.model_folder / "run.json") and is_finished(self.model_folder)
        return self.model_folder if adapted else BUNDLED


def _marked(path: Path, size_wh: Size) -> MarkedPicture:
    try:
        image = read_image(path)
    except ParksightError as error:
        return MarkedPicture(picture_token(None, size_wh), problem=str(error))
    return MarkedPicture(picture_token(image, size_wh), resize(image, size_wh), path)


def files_token(paths: tuple[Path, ...]) -> str:
    return fingerprint([(path.name, file_digest(path)) for path in sorted(paths)])


def vacant_name(name: Path, content: bytes, *folders: Path) -> Path:
    """`name`, numbered if need be, so that in none of `folders` it stands for other content."""

    def is_vacant(candidate: Path) -> bool:
        paths = (folder / candidate for folder in folders)
        return all(not path.exists() or path.read_bytes() == content for path in paths)

    numbered = (name.with_stem(f"{name.stem}-{number}") for number in count(2))
    return next(filter(is_vacant, chain([name], numbered)))


def plain_picture_name(name: str) -> Path:
    given = PureWindowsPath(name)
    if given.suffix.lower() not in IMAGE_SUFFIXES:
        raise ParksightError(f"{name}: not a picture ({', '.join(IMAGE_SUFFIXES)})")
    stem = re.sub(r"[^\w .-]", "_", given.stem).strip(". ")[:60] or "picture"
    return Path(stem + given.suffix.lower())
