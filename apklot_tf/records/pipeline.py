"""Satellite tiles, or random crops of them, streamed from the records through tf.data."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from apklot_tf import TASK
from apklot_tf.records import sampling
from apklot_tf.records.conversion import GROUP, VIEW
from apklot_tf.records.tiles import Tile
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.learning import streaming
from parksight_core.learning.backend import tf
from parksight_core.learning.records import Records
from parksight_core.learning.shards import Example, read_examples

_SHARDS_AT_ONCE = 2
_TILES_SHUFFLED = 64  # still encoded, so small
_MOST_CROPS_OF_A_TILE = 6  # decoding a tile costs about half as much as training on one crop
_CROPS_SHUFFLED = 128


@dataclass(frozen=True)
class TileStream:
    shards: list[Path]
    count: int

    @classmethod
    def open(cls, records: Records, split: str) -> Self:
        if split not in records.group(GROUP).counts:
            raise ParksightError(f"{records.folder}: has no {split} images")
        shards = records.shards(GROUP, VIEW, split)
        # Counting checks every record, so that damage is named now and not in mid-training.
        return cls(shards, sum(1 for _ in read_examples(shards)))

    def _records(self, seed: Any | None) -> Any:
        """Every tile's record once: in a random order, or with no `seed` as stored."""
        records = streaming.interleaved(self.shards, lambda _, each: each, _SHARDS_AT_ONCE, seed)
        return (
            records if seed is None else streaming.shuffled_records(records, _TILES_SHUFFLED, seed)
        )

    def whole(self, seed: Any | None) -> Any:
        """Each image with its mask, unbatched."""

        def decode(record: bytes) -> tuple[Array, Array]:
            tile = Tile.of(Example(record))
            return tile.image, tile.mask[..., None].astype(np.float32)

        specs = [tf.TensorSpec((None, None, 3), "uint8"), tf.TensorSpec((None, None, 1))]
        return streaming.map_in_numpy(self._records(seed), decode, specs)

    def epochs(
        self, sampler: sampling.CropSampler, batch: int, steps: int, seed: int
    ) -> streaming.Epochs:
        """Epochs of `steps` batches of crops, with the sampler's targets."""
        # A short epoch takes fewer from each tile, so that it still sees many.
        each = min(
            math.ceil(batch * steps / min(self.count, _TILES_SHUFFLED)), _MOST_CROPS_OF_A_TILE
        )
        visits = math.ceil(batch * steps / each)
        specs = [tf.TensorSpec((each, sampler.side, sampler.side, n), "uint8") for n in (3, 4)]

        def cut(visit_seed: Array, record: bytes) -> tuple[Array, Array]:
            rng = np.random.default_rng(visit_seed.view(np.uint64))
            return sampler(Tile.of(Example(record)), each, rng)

        def epoch(number: Any) -> Any:
            for_tiles, for_crops, for_order = streaming.seeds(seed, number, 3)
            rounds = tf.data.Dataset.range(math.ceil(visits / self.count))
            records = rounds.flat_map(lambda n: self._records(tf.random.fold_in(for_tiles, n)))
            seeded = (
                records.take(visits)
                .enumerate()
                .map(lambda visit, record: (tf.random.fold_in(for_crops, visit), record))
            )
            crops = streaming.map_in_numpy(seeded, cut, specs)
            mixed = streaming.shuffled(crops, _CROPS_SHUFFLED, for_order)
            return mixed.rebatch(batch, drop_remainder=True).take(steps)

        return streaming.traced(epoch)


def dataset(
    records: str | Path,
    split: str = "train",
    *,
    crop: int | None = None,
    batch: int = 16,
    steps: int | None = None,
    jitter: bool = False,
    shuffle: bool | None = None,
    seed: int = 0,
) -> Any:
    """A `tf.data.Dataset` of (images, masks) batches: RGB in 0..255, and 1 on parking blocks.

    Images differ in size, so each comes once, whole, as a batch of one; those to train on are
    shuffled anew in each epoch. With `crop`, an epoch is `steps` batches of the paper's random
    crops instead, by default about one crop for each image.
    """
    opened = Records.open(records, TASK)
    stream = TileStream.open(opened, split)
    if crop is None:
        if steps or jitter:
            raise ParksightError("steps and jitter apply to crops; give their side as crop")
        shuffle = split == "train" if shuffle is None else shuffle

        def images(epoch: Any) -> Any:
            return stream.whole(streaming.seeds(seed, epoch, 1)[0] if shuffle else None).batch(1)

        return streaming.for_keras(images, stream.count, seed)
    placement = sampling.jittered_placement if jitter else sampling.paper_placement
    sampler = sampling.CropSampler(placement, crop, opened.group(GROUP).about["metres_per_pixel"])
    steps = steps or math.ceil(stream.count / batch)
    crops = streaming.for_keras(stream.epochs(sampler, batch, steps, seed), steps, seed)
    return crops.map(lambda images, targets: (images, tf.cast(targets[..., :1] > 127, tf.float32)))
