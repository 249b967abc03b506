"""A car park's marked spaces, and the lot file that stores them."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.files import (
    check_version,
    read_json,
    relative_to_file,
    write_json,
    written_from,
)
from parksight_core.images import check_pixels
from parksight_core.limits import MAX_COORDINATE, MAX_CORNERS, MAX_LOT_BYTES, MAX_SPACES

LOT_VERSION = 1
SQUARE_SIZE = 32
Mark = Literal["polygon", "box", "point"]
Fit = Literal["exact", "stretch", "crop", "pad"]

_SHAPES = {"polygon": "3 or more [x, y]", "box": "[left, top, right, bottom]", "point": "[x, y]"}
SAME_SHAPE_WITHIN = 0.01  # 1920x1088 is still 16:9


@dataclass(frozen=True, eq=False)
class Space:
    """`points` holds a polygon's corners, a box's two opposite corners, or the one click."""

    id: str
    mark: Mark
    points: Array

    @classmethod
    def marked(cls, name: object, mark: Mark, coordinates: Any) -> "Space":
        """Check coordinates as a lot file gives them, and put corners in order."""
        if isinstance(name, bool) or not isinstance(name, str | int) or not str(name).strip():
            raise ParksightError(f"a space's id must be text or a whole number, not {name!r}")
        wrong = f"space {name}: a {mark} is {_SHAPES[mark]}, not {str(coordinates)[:80]}"
        try:
            points = np.array(coordinates, float)
        except (TypeError, ValueError) as error:
            raise ParksightError(wrong) from error
        if not (np.abs(points) <= MAX_COORDINATE).all():
            raise ParksightError(wrong)
        if mark == "point" and points.shape == (2,):
            points = points[None]
        elif mark == "box" and points.shape == (4,):
            points = np.sort(points.reshape(2, 2), axis=0)
        elif mark == "polygon" and points.shape[1:] == (2,) and 3 <= len(points) <= MAX_CORNERS:
            if len(points) > 4 and (points[0] == points[-1]).all():
                points = points[:-1]
            if len(points) == 4 and geometry.is_crossed(points):
                points = geometry.clockwise(points)
        else:
            raise ParksightError(wrong)
        return cls(str(name).strip(), mark, points)

    def to_json(self) -> dict[str, Any]:
        points = self.points.round(2)
        return {
            "id": self.id,
            self.mark: (points if self.mark == "polygon" else points.ravel()).tolist(),
        }


@dataclass(frozen=True, eq=False)
class Lot:
    """Spaces in the pixels of `image_size`. A lot that exists has passed its checks."""

    image_size: Size
    spaces: tuple[Space, ...]
    name: str = ""
    reference: Path | None = None
    square_size: float | None = None

    def __post_init__(self) -> None:
        if min(self.image_size) < 1:
            raise ParksightError(f"image_size must be positive, not {list(self.image_size)}")
        check_pixels(self.image_size, "image_size")
        check_space_count(len(self.spaces))
        if self.square_size is not None and not 1 <= self.square_size <= max(self.image_size):
            raise ParksightError(f"square_size {self.square_size} does not fit the picture")
        width, height = self.image_size
        ids = np.array(self.ids, object)
        flat = geometry.signed_area(self.outlines) < 1
        clicks = np.array([space.mark == "point" for space in self.spaces], bool)
        centres = self.outlines.mean(axis=1)
        outside = np.where(
            clicks,
            ((centres < 0) | (centres > self.image_size)).any(axis=1),
            geometry.visible_share(self.outlines, self.image_size) <= 0,
        )
        faults = {
            "repeated ids": [name for name, count in Counter(self.ids).items() if count > 1],
            "spaces with no area": list(ids[flat]),
            f"spaces outside the {width}x{height} picture": list(ids[outside & ~flat]),
        }
        if any(faults.values()):
            raise ParksightError("; ".join(f"{k}: {some_of(v)}" for k, v in faults.items() if v))

    @cached_property
    def ids(self) -> list[str]:
        return [space.id for space in self.spaces]

    @cached_property
    def outlines(self) -> Array:
        """A clockwise convex quad for each space; a click gets a square of about a car's size."""
        sides = self._click_sides() if any(s.mark == "point" for s in self.spaces) else None
        outlines = []
        for index, space in enumerate(self.spaces):
            if sides is not None and space.mark == "point":
                outlines.append(geometry.squares(space.points[0], sides[index]))
            elif space.mark == "box":
                outlines.append(geometry.box_corners(*space.points))
            else:
                outlines.append(space.points)
        return geometry.as_quads(outlines)

    def _click_sides(self) -> Array:
        centres = np.array([space.points.mean(axis=0) for space in self.spaces])
        return click_sides(centres, self.image_size, self.square_size)

    def to_frame(self, frame_wh: Size, fit: Fit = "exact") -> Array:
        """The matrix from lot pixels to the pixels of a frame from the same camera."""
        matrix = geometry.scaling(self.image_size, frame_wh)
        x_scale, y_scale = matrix[0, 0], matrix[1, 1]
        if fit == "stretch" or abs(x_scale / y_scale - 1) <= SAME_SHAPE_WITHIN:
            return matrix
        if fit == "exact":
            raise ParksightError(
                "the lot was marked at {}x{} but the picture is {}x{}, another shape; say how "
                "they map with --fit stretch, crop or pad".format(*self.image_size, *frame_wh)
            )
        scale = max(x_scale, y_scale) if fit == "crop" else min(x_scale, y_scale)
        left, top = (np.array(frame_wh) - scale * np.array(self.image_size)) / 2
        return np.array([[scale, 0, left], [0, scale, top], [0, 0, 1]])

    @classmethod
    def from_json(cls, document: Mapping[str, Any], path: Path) -> "Lot":
        check_version(document, LOT_VERSION, path)
        with reading(path, "a lot file"):
            check_space_count(len(document["spaces"]))
            width, height = document["image_size"]
            reference = document.get("reference")
            return cls(
                image_size=(int(width), int(height)),
                spaces=tuple(_space_from_json(entry) for entry in document["spaces"]),
                name=str(document.get("name") or ""),
                reference=relative_to_file(path, reference) if reference else None,
                square_size=document.get("square_size"),
            )

    @classmethod
    def load(cls, path: str | Path) -> "Lot":
        lot = cls.from_json(read_json(Path(path), MAX_LOT_BYTES), Path(path))
        return lot if lot.name else replace(lot, name=Path(path).stem)

    def to_json(self, path: Path) -> dict[str, Any]:
        optional = {
            "name": self.name,
            "reference": self.reference and written_from(path, self.reference),
            "square_size": self.square_size,
        }
        return {
            "version": LOT_VERSION,
            **{key: value for key, value in optional.items() if value},
            "image_size": list(self.image_size),
            "spaces": [space.to_json() for space in self.spaces],
        }

    def save(self, path: str | Path) -> None:
        write_json(Path(path), self.to_json(Path(path)))

    def save_new(self, path: Path, overwrite: bool) -> None:
        """Like `save`, but a file there that says something else may be someone's handiwork."""
        if path.exists() and path.stat().st_size and not overwrite:
            with suppress(ParksightError):
                if read_json(path) == self.to_json(path):
                    return
            raise ParksightError(
                f"{path}: exists and differs; choose another --out, or --overwrite"
            )
        self.save(path)


def click_sides(centres: Array, image_wh: Size, square_size: float | None = None) -> Array:
    """A click carries no size, but neighbouring spaces lie about a car's width apart."""
    nearest = geometry.nearest_distances(centres)
    if len(centres) < 2 or not np.isfinite(nearest).all():
        return np.full(len(centres), float(square_size or max(image_wh[0] / 20, 8)))
    sides = 1.25 * np.minimum(nearest, 2.5 * np.median(nearest))
    if square_size:
        return np.clip(sides, 0.75 * square_size, 3 * square_size)
    return np.clip(sides, 8, max(8, image_wh[0] / 8))


def check_space_count(count: int) -> None:
    if count > MAX_SPACES:
        raise ParksightError(f"{count:,} spaces is over the limit of {MAX_SPACES:,}")


def _space_from_json(entry: Mapping[str, Any]) -> Space:
    marks = [mark for mark in get_args(Mark) if mark in entry]
    if len(marks) != 1:
        raise ParksightError(f"space {entry['id']}: give exactly one of polygon, box and point")
    return Space.marked(entry["id"], marks[0], entry[marks[0]])
