"""Work out what bare numbers mean, in files that do not say."""

from dataclasses import replace

import numpy as np

from parksight.lots.found import Shape, as_spaces, in_categories
from parksight.lots.questions import Answers, Question
from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError
from parksight_core.limits import MAX_COORDINATE
from parksight_core.lots import Space, check_space_count

BOX_LAYOUTS = ("xyxy", "xywh", "cxcywh")
_LARGEST_FRACTION = 1.5  # a mark may reach a little past the picture's edge
_SAMPLE = 200


def box_from(numbers: Array, layout: str) -> Array:
    """Left, top, right and bottom, for one row of four numbers or a stack of them."""
    first, second = numbers[..., :2], numbers[..., 2:]
    if layout == "xywh":
        first, second = first, first + second
    elif layout == "cxcywh":
        first, second = first - second / 2, first + second / 2
    return np.concatenate([first, second], axis=-1)


def _are_fractions(rows: list[Array]) -> bool:
    return all(np.abs(row).max() <= _LARGEST_FRACTION for row in rows)


def _look_like_spaces(quads: Array, size_wh: Size) -> bool:
    """Numbers that are read the wrong way leave the picture, or pile up on each other."""
    centres = quads.mean(axis=1)
    covers_another = [geometry.contains(quad, centres).sum() > 1 for quad in quads[:_SAMPLE]]
    inside = ((centres >= 0) & (centres <= size_wh)).all(axis=1)
    return bool(np.mean(inside) > 0.9 and np.mean(covers_another) <= 0.5)


def _box_layout(rows: Array, size_wh: Size, could_be_centres: bool) -> str:
    plausible = []
    for layout in ("xyxy", "cxcywh" if could_be_centres else "xywh"):
        boxes = box_from(rows, layout)
        quads = geometry.box_corners(boxes[:, :2], boxes[:, 2:])
        if (boxes[:, 2:] > boxes[:, :2]).all() and _look_like_spaces(quads, size_wh):
            plausible.append(layout)
    if len(plausible) != 1:
        raise Question(
            "four numbers can be two corners (xyxy), a corner and a size (xywh) or a centre and a "
            "size (cxcywh), and its own do not show which; say which",
            "layout",
            BOX_LAYOUTS,
        )
    return plausible[0]


def _from_pairs(shapes: list[Shape], answers: Answers) -> list[Shape]:
    if answers.box_wh:
        sizes = np.array([(0, 0), answers.box_wh])
        return [replace(s, mark="box", coordinates=(s.coordinates + sizes).ravel()) for s in shapes]
    if answers.layout == "point":
        return [replace(shape, mark="point") for shape in shapes]
    if answers.layout == "polygon" and len(shapes) % 4 == 0:
        corners = np.reshape([shape.coordinates for shape in shapes], (-1, 4, 2))
        return [Shape("polygon", quad) for quad in corners]
    raise Question(
        f"it lists {len(shapes)} points and no sizes; if they are top-left corners, give the "
        "width and height that the program which marked them uses",
        "box_wh",
    )


def _from_rows(shapes: list[Shape], answers: Answers, fractions: bool) -> list[Shape]:
    rows = [shape.coordinates for shape in shapes]
    lengths = {len(row) for row in rows}
    if lengths == {2}:
        return _from_pairs(shapes, answers)
    if 2 in lengths or (6 in lengths and answers.layout != "polygon"):
        raise ParksightError(
            "a space is two, four, eight or more numbers, of one kind throughout; "
            "save it as CSV with a header such as id,x,y,w,h"
        )
    layout = answers.layout or ""
    if 4 in lengths and layout not in BOX_LAYOUTS:
        boxes = np.array([row for row in rows if len(row) == 4])
        layout = _box_layout(boxes, answers.picture_size(), could_be_centres=fractions)
    quads = geometry.as_quads([row.reshape(-1, 2) for row in rows if len(row) > 4])
    if len(quads) and not answers.layout and not _look_like_spaces(quads, answers.picture_size()):
        raise Question(
            "read as x and y of each corner, its numbers pile up or leave the picture; "
            "check that this is the picture that was marked, or confirm that they are corners",
            "layout",
            ["polygon"],
        )
    return [
        replace(shape, mark="box", coordinates=box_from(row, layout))
        if len(row) == 4
        else replace(shape, mark="polygon", coordinates=row.reshape(-1, 2))
        for shape, row in zip(shapes, rows, strict=True)
    ]


def _in_pixels(shape: Shape, scale: Size) -> Shape:
    numbers = np.array(shape.coordinates, float)
    if numbers.size % 2 or not (np.abs(numbers) <= MAX_COORDINATE).all():
        raise ParksightError(f"not pairs of x and y: {str(shape.coordinates)[:80]}")
    return replace(shape, coordinates=(numbers.reshape(-1, 2) * scale).reshape(numbers.shape))


def settled_spaces(shapes: list[Shape], answers: Answers) -> list[Space]:
    """Spaces from shapes whose numbers may be fractions of the picture, or in an unsaid layout."""
    shapes = in_categories(shapes, answers.categories)
    check_space_count(len(shapes))
    if not shapes:
        return []
    fractions = _are_fractions([np.array(shape.coordinates, float) for shape in shapes])
    scale = answers.picture_size() if fractions else (1, 1)
    shapes = [_in_pixels(shape, scale) for shape in shapes]
    if rows := [shape for shape in shapes if shape.mark is None]:
        read = _from_rows(rows, answers, fractions)
        if len(rows) == len(shapes):
            shapes = read
        else:
            shapes = [shape if shape.mark else read.pop(0) for shape in shapes]
    return as_spaces([replace(shape, category="") for shape in shapes], answers)
