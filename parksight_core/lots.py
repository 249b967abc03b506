"""A car park's marked spaces, and the lot file that stores them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
from parksight_core.names import lot_name

LOT_VERSION = 1
SQUARE_SIZE = 32
Mark = Literal["polygon", "box", "point"]
Fit = Literal["exact", "stretch", "crop", "pad"]
MARKS: tuple[Mark, ...] = get_args(Mark)
ATTRIBUTES = ("zone", "kind", "bay")

_LOT_KEYS = ("version", "name", "reference", "square_size", "image_size", "spaces")
_IDENTITIES = "space_identities"
_SHAPES = {"polygon": "3 or more [x, y]", "box": "[left, top, right, bottom]", "point": "[x, y]"}
SAME_SHAPE_WITHIN = 0.01  # 1920x1088 is still 16:9


@dataclass(frozen=True, eq=False)
class Space:
    """`points` holds a polygon's corners, a box's two opposite corners, or the one click.

    `extra` holds the keys that a person or another tool added to the space in its lot file.
    """

    id: str
    mark: Mark
    points: Array
    zone: str | None = None
    kind: str | None = None
    bay: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    stored_identity: str | None = None

    @property
    def identity(self) -> str:
        """Unique in its lot, and unchanged by a rename on the page. It is not for display."""
        return self.stored_identity or self.id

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

    @classmethod
    def from_json(cls, entry: Mapping[str, Any], identity: str | None = None) -> "Space":
        """A zone, kind or bay that is not text means something else, and is only kept."""
        marks = [mark for mark in MARKS if mark in entry]
        if len(marks) != 1:
            raise ParksightError(f"space {entry['id']}: give exactly one of polygon, box and point")
        shape = cls.marked(entry["id"], marks[0], entry[marks[0]])
        extra = {key: value for key, value in entry.items() if key not in ("id", *MARKS)}
        zone, kind, bay = (
            extra.pop(key).strip() or None if isinstance(extra.get(key), str) else None
            for key in ATTRIBUTES
        )
        return cls(shape.id, shape.mark, shape.points, zone, kind, bay, extra, identity)

    def to_json(self) -> dict[str, Any]:
        points = self.points.round(2)
        return {
            "id": self.id,
            self.mark: (points if self.mark == "polygon" else points.ravel()).tolist(),
            **self.extra,
            **{key: value for key in ATTRIBUTES if (value := getattr(self, key))},
        }

    def moved(self, matrix: Array) -> "Space":
        """The same space in another picture. A box stays upright, and keeps its size."""
        if self.mark != "box":
            return replace(self, points=geometry.transform(matrix, self.points))
        corners = geometry.transform(matrix, geometry.box_corners(*self.points))
        half = np.linalg.norm(geometry.edges(corners), axis=1).reshape(2, 2).mean(axis=0) / 2
        return replace(self, points=corners.mean(axis=0) + np.array([-half, half]))


@dataclass(frozen=True, eq=False)
class Lot:
    """Spaces in the pixels of `image_size`. A lot that exists has passed its checks."""

    image_size: Size
    spaces: tuple[Space, ...]
    name: str = ""
    reference: Path | None = None
    square_size: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if min(self.image_size) < 1:
            raise ParksightError(f"image_size must be positive, not {list(self.image_size)}")
        check_pixels(self.image_size, "image_size")
        check_space_count(len(self.spaces))
        if self.square_size is not None and not 1 <= self.square_size <= max(self.image_size):
            raise ParksightError(f"square_size {self.square_size} does not fit the picture")
        object.__setattr__(self, "spaces", _with_distinct_identities(self.spaces))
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
    def identities(self) -> list[str]:
        return [space.identity for space in self.spaces]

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
                "the lot was marked at {}x{} but the picture is {}x{}, another shape".format(
                    *self.image_size, *frame_wh
                ),
                on_command_line="say how they map with --fit stretch, crop or pad",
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
            identities = document.get(_IDENTITIES, {})
            return cls(
                image_size=(int(width), int(height)),
                spaces=tuple(
                    Space.from_json(entry, str(identities.get(str(entry["id"]).strip(), "")))
                    for entry in document["spaces"]
                ),
                name=str(document.get("name") or ""),
                reference=relative_to_file(path, reference) if reference else None,
                square_size=document.get("square_size"),
                extra={k: v for k, v in document.items() if k not in (*_LOT_KEYS, _IDENTITIES)},
            )

    @classmethod
    def load(cls, path: str | Path) -> "Lot":
        lot = cls.from_json(read_json(Path(path), MAX_LOT_BYTES), Path(path))
        return replace(lot, name=lot_name(Path(path), lot.name))

    def to_json(self, path: Path) -> dict[str, Any]:
        optional = {
            "name": self.name,
            "reference": self.reference and written_from(path, self.reference),
            "square_size": self.square_size,
        }
        # Apart from the spaces, so that copying one by hand never copies its identity.
        identities = {s.id: s.identity for s in self.spaces if s.identity != s.id}
        return {
            "version": LOT_VERSION,
            **{key: value for key, value in optional.items() if value},
            **self.extra,
            "image_size": list(self.image_size),
            "spaces": [space.to_json() for space in self.spaces],
            **({_IDENTITIES: identities} if identities else {}),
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
                f"{path}: exists and differs",
                on_command_line="choose another --out, or --overwrite",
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


def _with_distinct_identities(spaces: Iterable[Space]) -> tuple[Space, ...]:
    """A space added by hand may have the id that a renamed one still has as its identity."""
    spaces = tuple(spaces)
    owners = {s.identity: s for s in reversed(spaces) if s.stored_identity}
    distinct = []
    for space in spaces:
        while owners.setdefault(space.identity, space) is not space:
            space = replace(space, stored_identity=f"{space.identity}+")
        distinct.append(space)
    return tuple(distinct)
