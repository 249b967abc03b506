"""Recognise one space in a home-made file: a list of corners, or a record that holds one."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from parksight.lots.found import Shape
from parksight.lots.layouts import box_from
from parksight_core.errors import ParksightError

OUTLINE_KEYS = ("points", "polygon", "coordinates", "coords", "corners", "vertices", "contour")
BOX_KEYS = {
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("x_min", "y_min", "x_max", "y_max"): "xyxy",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    ("left", "top", "width", "height"): "xywh",
    ("x", "y", "w", "h"): "xywh",
    ("x", "y", "width", "height"): "xywh",
    ("cx", "cy", "w", "h"): "cxcywh",
    ("x_center", "y_center", "width", "height"): "cxcywh",
}
_NAME_KEY = re.compile(r"((parking_?)?(space|spot|slot|stall|bay)_?)?(id|name|number|no)")
_CATEGORY_KEYS = ("category", "class", "label")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def is_number(value: Any) -> bool:
    """YAML is read as text throughout, so text may be a number."""
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value))
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def lower_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in record.items()}


def _point(value: Any) -> list[float] | None:
    if isinstance(value, Mapping) and len(value) == 2:
        value = [lower_keys(value).get(axis) for axis in "xy"]
    elif is_list(value) and len(value) == 1:  # OpenCV's contours wrap each point in a list
        value = value[0]
    if is_list(value) and len(value) == 2 and all(map(is_number, value)):
        return [float(number) for number in value]
    return None


def _from_points(values: Any) -> Shape | None:
    values = list(values)
    points = [point for value in values if (point := _point(value))]
    if len(points) < max(2, len(values)):
        return None
    return Shape("box", np.ravel(points)) if len(points) == 2 else Shape("polygon", points)


def _from_named_numbers(fields: dict[str, Any], layout: str | None) -> Shape | None:
    def has(*keys: str) -> bool:
        return all(is_number(fields.get(key)) for key in keys)

    corners: list[list[float]] = []
    while has(x := f"x{len(corners) + 1}", y := f"y{len(corners) + 1}"):
        corners.append([float(fields[x]), float(fields[y])])
    if len(corners) > 2:
        return Shape("polygon", corners)
    for keys, usual_layout in BOX_KEYS.items():
        if has(*keys):
            if any(has(key) and float(fields[key]) for key in ("angle", "rotation")):
                raise ParksightError("its boxes are turned; save their four corners instead")
            numbers = np.array([fields[key] for key in keys], float)
            is_centred = layout == "cxcywh" and usual_layout == "xywh"
            return Shape("box", box_from(numbers, "cxcywh" if is_centred else usual_layout))
    if is_list(fields.get("all_points_x")):
        return _from_points(zip(fields["all_points_x"], fields["all_points_y"], strict=True))
    if has("x", "y"):
        return Shape(None, [fields["x"], fields["y"]])
    return None


def shape_of(value: Any, layout: str | None) -> Shape | None:
    """The shape that `value` itself is. `layout` is the user's word on boxes, if any."""
    if isinstance(value, Mapping):
        corners = _from_points(value.values()) if len(value) in (2, 4) else None
        is_corner_names = all(
            re.match(r"top|bottom|[tb][lr]$|p\d", key) for key in lower_keys(value)
        )
        if corners and is_corner_names:
            return corners
        return _from_named_numbers(lower_keys(value), layout)
    if isinstance(value, str) and len(words := re.findall(r"[^\s,;()\[\]]+", value)) >= 4:
        value = words
    if not is_list(value):
        return None
    if len(value) >= 2 and all(map(is_number, value)):
        return Shape(None, value)
    return _from_points(value)


def _is_word(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool)


def name_of(record: Mapping[Any, Any]) -> str | int | None:
    fields = lower_keys(record)
    keys = sorted(filter(_NAME_KEY.fullmatch, fields), key=lambda key: not key.endswith("id"))
    return next((fields[key] for key in keys if _is_word(fields[key])), None)


def label_of(record: Mapping[Any, Any]) -> str | None:
    fields = lower_keys(record)
    return next((str(fields[key]) for key in _CATEGORY_KEYS if _is_word(fields.get(key))), None)


def entry_of(record: Mapping[Any, Any], layout: str | None) -> tuple[str, Shape] | None:
    """The one shape of a record, with the key that it is under, if the record is one space."""
    shapes = {str(key): s for key, value in record.items() if (s := shape_of(value, layout))}
    if own := shape_of(record, layout):
        shapes[""] = own
    # A record often repeats its outline as a box or a centre, so the fullest form counts.
    sizes = {key: min(np.size(shape.coordinates), 6) for key, shape in shapes.items()}
    largest = max(sizes.values(), default=0)
    fullest = [key for key in shapes if sizes[key] == largest]
    usual = [key for key in fullest if key.lower() in ("", *OUTLINE_KEYS)]
    if not usual and len(fullest) != 1:
        return None
    key = (usual or fullest)[0]
    return key, replace(shapes[key], name=name_of(record))
