"""Find the spaces in a home-made document, under whatever keys and at whatever depth."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parksight.lots import entries
from parksight.lots.found import Found, Shape, with_label_categories
from parksight.lots.layouts import settled_spaces
from parksight.lots.questions import Answers
from parksight_core.arrays import Size
from parksight_core.errors import ParksightError
from parksight_core.limits import MAX_SPACES
from parksight_core.lots import check_space_count

DEEPEST = 10
_MOST_ENTRIES = 5 * MAX_SPACES
_PICTURE = "(?:image|img|frame|video|camera|canvas|reference|ref|original|source|base)"
_SIZE_KEY = re.compile(rf"{_PICTURE}_?(size|shape)|(?:{_PICTURE}_?)?(dimensions|resolution)")
_ABOUT_KEY = re.compile(rf"{_PICTURE}(_?info)?|meta(data)?|size|{_SIZE_KEY.pattern}")
_SIDE_KEY = re.compile(rf"(?:{_PICTURE}_?)?(width|height)")
_SPACE_KEY = re.compile("|".join([*entries.OUTLINE_KEYS, "space", "spot", "slot", "stall", "bay"]))


@dataclass(frozen=True)
class _Hit:
    """A shape, the keys that lead to its list, and its own key within its entry."""

    shape: Shape
    place: tuple[str, ...]
    key: str = ""
    label: str | None = None
    is_listed: bool = True


def _recorded_size(document: Mapping[Any, Any]) -> Size | None:
    fields = entries.lower_keys(document)
    for key, value in fields.items():
        is_about_picture = _ABOUT_KEY.fullmatch(key) and isinstance(value, Mapping)
        if is_about_picture and (size := _recorded_size(value)):
            return size
        if _SIZE_KEY.fullmatch(key) and entries.is_list(value):
            first, second = (int(float(side)) for side in value[:2])
            return (second, first) if key.endswith("shape") else (first, second)
    sides = {
        found[1]: value for key, value in fields.items() if (found := _SIDE_KEY.fullmatch(key))
    }
    return (int(float(sides["width"])), int(float(sides["height"]))) if len(sides) == 2 else None


class _Search:
    """Walks a document, and collects every shape and every entry that holds none."""

    def __init__(self, layout: str | None) -> None:
        self._layout = layout
        self.hits: list[_Hit] = []
        self.skipped: list[str] = []
        self._entries = 0

    def _add(self, hit: _Hit) -> None:
        self.hits.append(hit)
        check_space_count(len(self.hits))

    def walk(self, node: Any, place: tuple[str, ...], depth: int) -> None:
        if depth > DEEPEST:
            raise ParksightError("it is nested too deeply to be a list of spaces")
        if isinstance(node, Mapping):
            self._walk_names(node, place, depth)
        elif entries.is_list(node):
            self._walk_list(node, place, depth)

    def _entry(self, value: Any, place: tuple[str, ...]) -> _Hit | None:
        self._entries += 1
        if self._entries > _MOST_ENTRIES:
            raise ParksightError(
                f"it is over the limit of {_MOST_ENTRIES:,} entries; save the spaces alone"
            )
        if isinstance(value, Mapping):
            if "original_width" in value:
                raise ParksightError("it is Label Studio's own format; export it as COCO")
            # Create ML and Roboflow's predictions give a box's centre as plain x and y.
            centred = place[-1:] in [("annotations",), ("predictions",)]
            layout = self._layout or ("cxcywh" if centred else None)
            found = entries.entry_of(value, layout)
            return _Hit(found[1], place, found[0], entries.label_of(value)) if found else None
        if shape := entries.shape_of(value, self._layout):
            return _Hit(shape, place)
        if entries.is_list(value):  # such as ("A1", corners) or (corners, is_taken)
            parts = [part for part in value if isinstance(part, list | tuple | Mapping)]
            if len(parts) == 1 < len(value) and (shape := entries.shape_of(parts[0], self._layout)):
                name = value[0] if isinstance(value[0], str | int) else None
                return _Hit(replace(shape, name=name), place)
        return None

    def _walk_entry(self, value: Any, hit: _Hit | None, place: tuple[str, ...], depth: int) -> None:
        """An entry may hold lists of spaces itself, as a zone or a camera does."""
        if hit is None:
            self.walk(value, place, depth + 1)
            return
        self._add(hit)
        if isinstance(value, Mapping):
            for key, inner in value.items():
                if entries.is_list(inner) and not entries.shape_of(inner, self._layout):
                    self.walk(inner, (*place, str(key)), depth + 2)

    def _walk_list(self, items: Any, place: tuple[str, ...], depth: int) -> None:
        barren, first = [], len(self.hits)
        for number, item in enumerate(items, 1):
            name = entries.name_of(item) if isinstance(item, Mapping) else None
            before = len(self.hits)
            inner_place = (*place, str(number if name is None else name))
            self._walk_entry(item, self._entry(item, place), inner_place, depth)
            if len(self.hits) == before:
                barren.append((number, item))
        keys = {hit.key for hit in self.hits[first:] if hit.place == place}
        for number, item in barren if keys else []:
            if entries.is_list(item) or (isinstance(item, Mapping) and keys & item.keys()):
                where = " > ".join([*place, str(number)])
                raise ParksightError(f"entry {where} has no usable corners: {str(item)[:80]}")
            self.skipped.append(f"entry {number}, which has no corners")

    def _walk_names(self, record: Mapping[Any, Any], place: tuple[str, ...], depth: int) -> None:
        hits = {key: self._entry(value, place) for key, value in record.items()}
        all_bare = all(hit and hit.shape.mark is None for hit in hits.values())
        for key, hit in hits.items():
            # Among other settings, a few bare numbers are a colour or a size, and not a space.
            if hit and hit.shape.mark is None and not all_bare:
                continue
            if hit:
                name = str(key) if hit.shape.name is None else hit.shape.name
                hit = _Hit(replace(hit.shape, name=name), place, "", hit.label, is_listed=False)
            self._walk_entry(record[key], hit, (*place, str(key)), depth)


def _strays(hits: list[_Hit]) -> list[_Hit]:
    """A lone outline beside a list of spaces is a lane or a region of interest."""
    sizes = Counter((hit.place, hit.key) for hit in hits)
    lists = {
        hit.place
        for hit in hits
        if sizes[hit.place, hit.key] > 1 or _SPACE_KEY.fullmatch(hit.key.lower())
    }
    return [
        hit
        for hit in hits
        if sizes[hit.place, hit.key] == 1
        and not _SPACE_KEY.fullmatch(hit.key.lower())
        and (hit.place in lists or (lists and not hit.is_listed))
    ]


def _categorised(hits: list[_Hit]) -> list[Shape]:
    """Separate lists, separate keys and labels are all categories."""
    keys = Counter(hit.key for hit in hits)
    if len(keys) == len(hits) > 1:  # [{"A1": corners}, {"A2": corners}]
        hits = [
            replace(h, shape=replace(h.shape, name=h.shape.name or h.key), key="") for h in hits
        ]
    if len({(hit.place, hit.key) for hit in hits}) > 1:
        groups = [".".join(filter(None, [*hit.place, hit.key])) or "other" for hit in hits]
        return [replace(h.shape, category=group) for h, group in zip(hits, groups, strict=True)]
    if not all(hit.label for hit in hits):
        return [hit.shape for hit in hits]
    labelled = with_label_categories([replace(hit.shape, name=hit.label) for hit in hits])
    return [
        shape if hit.shape.name is None else replace(shape, name=hit.shape.name)
        for hit, shape in zip(hits, labelled, strict=True)
    ]


def _lone_points(document: Any, hits: list[_Hit]) -> list[Shape] | None:
    """One long list of points under one key is a point for each space, not one space."""
    if isinstance(document, Mapping) and len(hits) == 1 and not hits[0].is_listed:
        points = np.reshape(hits[0].shape.coordinates, (-1, 2))
        if len(points) > 4 and entries.is_list(document.get(hits[0].shape.name)):
            return [Shape(None, point) for point in points]
    return None


def read_document(document: Any, answers: Answers) -> Found:
    search = _Search(answers.layout)
    search.walk(document, (), 0)
    strays = _strays(search.hits)
    stray_ids = set(map(id, strays))
    hits = [hit for hit in search.hits if id(hit) not in stray_ids]
    skipped = [f"{hit.key or hit.shape.name!r}, which is unlike the spaces" for hit in strays]
    shapes = _lone_points(document, hits) or _categorised(hits)
    size = _recorded_size(document) if isinstance(document, Mapping) else None
    if all(shape.mark is None and len(shape.coordinates) == 2 for shape in shapes):
        size = None  # beside bare points, a width and height may well be the boxes'
    spaces = settled_spaces(shapes, replace(answers, size_wh=size or answers.size_wh))
    return Found(spaces, size, skipped=search.skipped + skipped)
