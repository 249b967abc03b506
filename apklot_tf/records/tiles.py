"""A labelled satellite image as it is read from the records."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from apklot_tf.records.conversion import GROUP, VIEW
from parksight_core.arrays import Array
from parksight_core.images import decode_image
from parksight_core.learning.records import Records
from parksight_core.learning.shards import Example, read_examples


@dataclass
class Tile:
    id: str
    image: Array
    mask: Array
    metres_per_pixel: float
    stalls: Array | None

    @classmethod
    def of(cls, example: Example) -> "Tile":
        name, stalls = example.text("id"), np.reshape(example.floats("stalls"), (-1, 4, 2))
        return cls(
            name,
            decode_image(example.string("image"), name),
            decode_image(example.string("mask"), name, cv2.IMREAD_GRAYSCALE) > 0,
            example.floats("metres_per_pixel")[0],
            stalls if example.integers("has_stalls")[0] else None,
        )


def read_tiles(records: Records, *splits: str) -> Iterator[Tile]:
    files = [path for split in splits for path in records.shards(GROUP, VIEW, split)]
    return map(Tile.of, read_examples(files))
