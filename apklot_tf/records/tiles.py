"""A labelled satellite image as it is read from the records."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2

from apklot_tf.records.conversion import GROUP, VIEW
from parksight_core.arrays import Array
from parksight_core.images import decode_image
from parksight_core.learning import shards
from parksight_core.learning.records import Records

SCHEMA = {
    "id": shards.TEXT,
    "image": shards.TEXT,
    "mask": shards.TEXT,
    "metres_per_pixel": shards.FLOAT,
    "has_stalls": shards.INTEGER,
    "stalls": shards.FLOATS,
}


@dataclass
class Tile:
    id: str
    image: Array
    mask: Array
    metres_per_pixel: float
    stalls: Array | None


def read_tiles(records: Records, *splits: str) -> Iterator[Tile]:
    files = [path for split in splits for path in records.shards(GROUP, VIEW, split)]
    for example in shards.read_examples(files, SCHEMA):
        name = example["id"].decode()
        yield Tile(
            name,
            decode_image(example["image"], name),
            decode_image(example["mask"], name, cv2.IMREAD_GRAYSCALE) > 0,
            float(example["metres_per_pixel"]),
            example["stalls"].reshape(-1, 4, 2).astype(float) if example["has_stalls"] else None,
        )
