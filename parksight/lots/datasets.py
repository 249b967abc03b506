"""The marks of PKLot, CNRPark-EXT and ACPDS."""

from pathlib import Path
from typing import Any

from parksight.lots.found import Found, Shape, as_spaces
from parksight.lots.questions import Answers
from parksight_core import labelme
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


def read_acpds(document: dict[str, Any], answers: Answers) -> Found:
    photos = list(acpds.photos(document))
    fractions = photos[answers.pick_picture([name for _, name, _, _ in photos])][2]
    size = answers.picture_size()
    return Found(as_spaces([Shape("polygon", quad) for quad in fractions * size], answers), size)
