"""Tell a file's format, and make a lot of what it marks."""

import re
from pathlib import Path

import numpy as np

from parksight.lots.coco import read_coco
from parksight.lots.datasets import read_acpds, read_cnrpark, read_pklot
from parksight.lots.found import Found, numbered
from parksight.lots.labelme import read_labelme
from parksight.lots.masks import read_blobs
from parksight.lots.yaml_files import read_yaml
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError, reading
from parksight_core.files import read_json
from parksight_core.images import IMAGE_SUFFIXES, read_image
from parksight_core.lots import Lot, Space


def _json(path: Path, image: Path | None) -> Found:
    document = read_json(path)
    if isinstance(document, list):
        return Found(numbered("polygon", (entry["points"] for entry in document)))
    if "shapes" in document:
        return read_labelme(document, path)
    if "annotations" in document:
        return read_coco(document, path, image)
    if "spaces" in document:
        lot = Lot.from_json(document, path)
        return Found(list(lot.spaces), lot.image_size, lot.reference)
    if any(isinstance(part, dict) and "rois_list" in part for part in document.values()):
        return read_acpds(document, image)
    raise ParksightError("not a labelme, COCO, Ultralytics or ACPDS file")


def _read(path: Path, image: Path | None) -> Found:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _json(path, image)
    readers = {
        ".xml": read_pklot,
        ".csv": read_cnrpark,
        ".yml": read_yaml,
        ".yaml": read_yaml,
    }
    if reader := read_blobs if suffix in IMAGE_SUFFIXES else readers.get(suffix):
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


def parse_size(text: str) -> Size:
    if not (found := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise ParksightError(f"a size is written like 1280x720, not {text!r}")
    return int(found[1]), int(found[2])
