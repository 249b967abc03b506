"""The marks of PKLot, CNRPark-EXT and ACPDS."""

from pathlib import Path
from typing import Any

from parksight.lots.found import Found, numbered, pick
from parksight_core import labelme
from parksight_core.arrays import size_of
from parksight_core.errors import ParksightError
from parksight_core.images import read_image
from parksight_core.lots import Space, check_space_count
from pklot_tf.datasets import acpds, cnrpark, pklot


def read_pklot(path: Path) -> Found:
    ids, outlines, _ = pklot.read_spaces(path)
    spaces = [Space.marked(i, "polygon", o) for i, o in zip(ids, outlines, strict=True)]
    return Found(spaces, picture=labelme.image_file({}, path))


def read_cnrpark(path: Path) -> Found:
    slots = cnrpark.read_slots(path)
    check_space_count(len(slots))
    return Found([Space.marked(i, "box", box) for i, box in slots.items()], cnrpark.MARKED_SIZE)


def read_acpds(document: dict[str, Any], image: Path | None) -> Found:
    photos = list(acpds.photos(document))
    corners = photos[pick([name for _, name, _, _ in photos], image)][2]
    if image is None:
        raise ParksightError("its corners are fractions of a photo; give that with --image")
    size = size_of(read_image(image))
    return Found(numbered("polygon", corners * size), size)
