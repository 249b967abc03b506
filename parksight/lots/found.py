"""What the adapters find in a file, and which of it counts as spaces."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parksight.lots.questions import Answers, Question
from parksight_core.arrays import Size
from parksight_core.errors import some_of
from parksight_core.files import relative_to_file
from parksight_core.lots import Mark, Space, check_space_count

ALL_CATEGORIES = "all"
_STATE = re.compile(r"empty|free|vacant|available|occupied|busy|taken|full", re.IGNORECASE)
_VEHICLE = re.compile(r"(car|vehicle|truck|lorry|bus|van|motorcycle|person)s?", re.IGNORECASE)


@dataclass(frozen=True)
class Shape:
    """Something marked, which may be a space. Without `mark`, its numbers are a plain row."""

    mark: Mark | None
    coordinates: Any
    name: str | int | None = None
    category: str = ""


@dataclass
class Found:
    """What a file holds. `size` is that of the spaces' pixels, if the file says."""

    spaces: list[Space]
    size: Size | None = None
    picture: Path | None = None
    skipped: list[str] = field(default_factory=list)


def with_label_categories(shapes: list[Shape]) -> list[Shape]:
    """Labelling tools have one field, which people use for names (A1) or for categories (car)."""
    labels = [str(shape.name) for shape in shapes]
    stems = [label.rstrip("0123456789-_ ") or "numbered" for label in labels]
    if len(set(labels)) == len(labels) and not any(map(_VEHICLE.fullmatch, stems)):
        return shapes
    return [replace(shape, category=stem) for shape, stem in zip(shapes, stems, strict=True)]


def in_categories(shapes: list[Shape], wanted: Sequence[str]) -> list[Shape]:
    """Cars mark the taken spaces in one file and the traffic in another, so the user must say."""
    counts = Counter(shape.category for shape in shapes)
    listing = some_of((f"{name} ({count})" for name, count in counts.items()), 20)
    if ALL_CATEGORIES in wanted or not any(counts):
        return shapes
    if unknown := [name for name in wanted if name not in counts]:
        message = f"it has no category {some_of(unknown)}, only {listing}; pick among those"
        raise Question(message, "categories", list(counts))
    if wanted:
        return [shape for shape in shapes if shape.category in wanted]
    if len(counts) > 1 and not all(map(_STATE.search, counts)):
        message = f"it marks several categories: {listing}; pick those that are parking spaces"
        raise Question(message, "categories", list(counts))
    return shapes


def as_spaces(shapes: list[Shape], answers: Answers) -> list[Space]:
    """A shape without a name gets its number; a name that repeats is numbered: stall-1, stall-2."""
    shapes = in_categories(shapes, answers.categories)
    check_space_count(len(shapes))
    totals, seen = Counter(shape.name for shape in shapes), Counter[object]()
    spaces = []
    for number, shape in enumerate(shapes, 1):
        seen[shape.name] += 1
        if shape.name is None or shape.name == "":
            name: str | int = number
        elif totals[shape.name] > 1:
            name = f"{shape.name}-{seen[shape.name]}"
        else:
            name = shape.name
        spaces.append(Space.marked(name, shape.mark or "polygon", shape.coordinates))
    return spaces


def picture_named(name: str, marks_file: Path) -> Path | None:
    """The picture that a file of marks names, if it is at hand."""
    picture = relative_to_file(marks_file, name)
    return picture if picture.is_file() else None
