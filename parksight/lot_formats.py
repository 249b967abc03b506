"""Lots from other tools' files, and back out to them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
import yaml

from parksight_core import geometry, labelme
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.files import read_json, read_text, relative_to_file, write_json, written_from
from parksight_core.images import IMAGE_SUFFIXES, decode_image, read_image, read_mask
from parksight_core.limits import MAX_LIST_BYTES
from parksight_core.lots import Lot, Mark, Space, check_space_count
from pklot_tf.datasets import acpds, cnrpark, pklot

_LABELME_KINDS: dict[Mark, str] = {"polygon": "polygon", "box": "rectangle", "point": "point"}
_SMALLEST_BLOB = 16
_DEEPEST_YAML = 10


@dataclass
class _Found:
    """What a file holds. `size` is that of the spaces' pixels, if the file says."""

    spaces: list[Space]
    size: Size | None = None
    picture: Path | None = None


def _numbered(mark: Mark, coordinates: Iterable[Any]) -> list[Space]:
    listed = list(coordinates)
    check_space_count(len(listed))
    return [Space.marked(number, mark, points) for number, points in enumerate(listed, 1)]


def _pklot(path: Path) -> _Found:
    ids, outlines, _ = pklot.read_spaces(path)
    spaces = [Space.marked(i, "polygon", o) for i, o in zip(ids, outlines, strict=True)]
    return _Found(spaces, picture=labelme.image_file({}, path))


def _cnrpark(path: Path) -> _Found:
    slots = cnrpark.read_slots(path)
    check_space_count(len(slots))
    return _Found([Space.marked(i, "box", box) for i, box in slots.items()], cnrpark.MARKED_SIZE)


def _check_yaml(text: str) -> None:
    """Before anything is built: aliases can blow a small file up, and depth can end the process."""
    depth = spaces = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        spaces += isinstance(event, yaml.MappingStartEvent)
        if isinstance(event, yaml.AliasEvent) or depth > _DEEPEST_YAML:
            raise ParksightError("YAML with aliases or deep nesting is not accepted")
    check_space_count(spaces)


def _parkinglot_yaml(path: Path) -> _Found:
    text = read_text(path, MAX_LIST_BYTES)
    try:
        _check_yaml(text)
        entries = yaml.load(text, yaml.CBaseLoader) or []  # all text: the id 010 must not become 8
    except yaml.YAMLError as error:
        raise ParksightError(f"not valid YAML: {error}") from error
    return _Found([Space.marked(e["id"], "polygon", e["coordinates"]) for e in entries])


def _mask(path: Path) -> _Found:
    mask = read_mask(path).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    blobs = [c[:, 0] for c in contours if cv2.contourArea(c) >= _SMALLEST_BLOB]
    check_space_count(len(blobs))
    outlines = []
    for blob in sorted(blobs, key=lambda points: tuple(points.min(axis=0)[::-1])):
        pixels = (blob[:, None] + geometry.UNIT_SQUARE).reshape(-1, 2).astype(np.float32)
        hull = cv2.convexHull(pixels)
        outlines.append(geometry.as_quad(cv2.approxPolyN(hull, 4).reshape(-1, 2).astype(float)))
    return _Found(_numbered("polygon", outlines), size_of(mask))


def _labelme(document: dict[str, Any], path: Path) -> _Found:
    check_space_count(len(document["shapes"]))
    shapes = labelme.shapes_of(document, path)
    # A label that repeats is a class, such as "stall", and not an id.
    totals, seen = Counter(shape.label for shape in shapes), Counter[str]()
    spaces = []
    for shape in shapes:
        seen[shape.label] += 1
        name = shape.label if totals[shape.label] == 1 else f"{shape.label}-{seen[shape.label]}"
        if shape.kind == "point":
            spaces.append(Space.marked(name, "point", shape.points[0]))
        elif shape.kind == "rectangle":
            spaces.append(Space.marked(name, "box", shape.outline()[::2].ravel()))
        else:
            spaces.append(Space.marked(name, "polygon", shape.outline()))
    found = _Found(spaces, picture=labelme.image_file(document, path))
    if document.get("imageWidth"):
        found.size = int(document["imageWidth"]), int(document["imageHeight"])
    elif content := labelme.image_content(document, path):
        found.size = size_of(decode_image(content, path))
    return found


def _pick(names: list[str], image: Path | None) -> int:
    """Which of a dataset's pictures is meant."""
    if len(names) == 1:
        return 0
    plain = [PureWindowsPath(name).name.lower() for name in names]
    if image is None or plain.count(image.name.lower()) != 1:
        raise ParksightError(
            f"it covers {len(names)} pictures; pick with --image: {some_of(names, 3)}"
        )
    return plain.index(image.name.lower())


def _coco(document: dict[str, Any], path: Path, image: Path | None) -> _Found:
    entry = document["images"][_pick([e["file_name"] for e in document["images"]], image)]
    marks = [mark for mark in document["annotations"] if mark["image_id"] == entry["id"]]
    check_space_count(len(marks))
    spaces = []
    for number, mark in enumerate(marks, 1):
        name, rings = mark.get("id", number), mark.get("segmentation")
        if isinstance(rings, list) and len(rings) == 1:
            spaces.append(Space.marked(name, "polygon", np.reshape(rings[0], (-1, 2))))
        else:
            x, y, width, height = map(float, mark["bbox"])
            spaces.append(Space.marked(name, "box", [x, y, x + width, y + height]))
    picture = relative_to_file(path, entry["file_name"])
    size = int(entry["width"]), int(entry["height"])
    return _Found(spaces, size, picture if picture.is_file() else None)


def _acpds(document: dict[str, Any], image: Path | None) -> _Found:
    photos = list(acpds.photos(document))
    corners = photos[_pick([name for _, name, _, _ in photos], image)][2]
    if image is None:
        raise ParksightError("its corners are fractions of a photo; give that with --image")
    size = size_of(read_image(image))
    return _Found(_numbered("polygon", corners * size), size)


def _json(path: Path, image: Path | None) -> _Found:
    document = read_json(path)
    if isinstance(document, list):
        return _Found(_numbered("polygon", (entry["points"] for entry in document)))
    if "shapes" in document:
        return _labelme(document, path)
    if "annotations" in document:
        return _coco(document, path, image)
    if "spaces" in document:
        lot = Lot.from_json(document, path)
        return _Found(list(lot.spaces), lot.image_size, lot.reference)
    if any(isinstance(part, dict) and "rois_list" in part for part in document.values()):
        return _acpds(document, image)
    raise ParksightError("not a labelme, COCO, Ultralytics or ACPDS file")


def _read(path: Path, image: Path | None) -> _Found:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _json(path, image)
    readers = {
        ".xml": _pklot,
        ".csv": _cnrpark,
        ".yml": _parkinglot_yaml,
        ".yaml": _parkinglot_yaml,
    }
    if reader := _mask if suffix in IMAGE_SUFFIXES else readers.get(suffix):
        return reader(path)
    raise ParksightError("expected JSON, XML, YAML, CSV or a mask picture; pickles are never read")


def import_lot(path: Path, image: Path | None = None, size_wh: Size | None = None) -> Lot:
    """The lot is in the pixels of `image` (or `size_wh`) when given, else in the file's own."""
    with reading(path, "a file of parking spaces"):
        found = _read(path, image)
        if not found.spaces:
            raise ParksightError("it marks no spaces")
        picture = image or found.picture
        size = size_of(read_image(picture)) if picture else size_wh or found.size
        if size is None:
            raise ParksightError(
                "it records no image size; give the picture marked on, with --image"
            )
        lot = Lot(found.size or size, tuple(found.spaces))
        # A mask is often a pixel larger than its video; that is a margin, not another scale.
        same = np.abs(np.subtract(size, lot.image_size)).max() <= 1
        matrix: Array = np.eye(3) if same else lot.to_frame(size)
        spaces = (Space(s.id, s.mark, geometry.transform(matrix, s.points)) for s in lot.spaces)
        return Lot(size, tuple(spaces), reference=picture)


def export_labelme(lot: Lot, out: Path) -> None:
    shapes = [labelme.Shape(s.id, _LABELME_KINDS[s.mark], s.points) for s in lot.spaces]
    image = written_from(out, lot.reference) if lot.reference else f"{out.stem}.jpg"
    labelme.write_labelme(out, shapes, image, lot.image_size)


def export_ultralytics(lot: Lot, out: Path) -> None:
    """That format has only whole-pixel polygons, so boxes and clicks become their outlines."""
    outlines = zip(lot.spaces, lot.outlines, strict=True)
    rings = [space.points if space.mark == "polygon" else quad for space, quad in outlines]
    write_json(out, [{"points": ring.round().astype(int).tolist()} for ring in rings])


def parse_size(text: str) -> Size:
    if not (found := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise ParksightError(f"a size is written like 1280x720, not {text!r}")
    return int(found[1]), int(found[2])
