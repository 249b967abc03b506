"""Crops streamed from the records through tf.data."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import Annotation, CropRule
from parksight_core.errors import ParksightError
from parksight_core.learning import streaming
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.devices import input_threads
from parksight_core.learning.records import Records
from parksight_core.learning.shards import Example, read_examples
from pklot_tf import ANNOTATIONS, BATCH, TASK
from pklot_tf.records.reading import FRAMES_VIEW, StoredFrame, shards_for, view_for
from pklot_tf.records.splits import cameras_with

# A shard holds one stretch of a day. So every shuffled window draws on many shards, a little each.
_SHARDS_AT_ONCE = 128
_BLOCK = 64
_WINDOW_BYTES, _LEAST_WINDOW = 16 << 20, 1024
_FRAMES_SHUFFLED = 64
_CROP_FEATURES = {
    "pixels": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}


def augmented(crops: Any, seed: Any) -> Any:
    """Flip, saturation, contrast, shift and zoom, drawn for each crop from `seed` alone."""
    crops, count = tf.cast(crops, tf.float32), tf.shape(crops)[0]
    draws = tf.unstack(tf.random.stateless_uniform((6, count), seed, -1, 1))
    flip, zoom, shift_x, shift_y, saturation, contrast = draws
    side = crops.shape[1]
    centre, y_scale, zeros = (side - 1) / 2, 1 + 0.1 * zoom, tf.zeros_like(zoom)
    x_scale = tf.where(flip < 0, -y_scale, y_scale)
    x_offset = centre * (1 - x_scale) + 0.1 * side * shift_x
    y_offset = centre * (1 - y_scale) + 0.1 * side * shift_y
    transforms = tf.stack([x_scale, zeros, x_offset, zeros, y_scale, y_offset, zeros, zeros], 1)
    crops = keras.ops.image.affine_transform(crops, transforms, fill_mode="nearest")
    for axes, amount in (((3,), saturation), ((1, 2), contrast)):
        mean = tf.reduce_mean(crops, axes, keepdims=True)
        crops = mean + (crops - mean) * (1 + 0.3 * amount[:, None, None, None])
    return tf.clip_by_value(crops, 0, 255)


def balanced_split(labels: Array, seed: int) -> tuple[Array, Array]:
    """Positions to train and to validate on: equally many of each state, a fifth held out."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(labels, minlength=2)
    if counts.min() < 5:
        raise ParksightError(
            "training needs at least 5 samples of each state, but there are "
            f"{counts[0]} empty and {counts[1]} occupied"
        )
    kept = np.stack([rng.permutation(np.flatnonzero(labels == s))[: counts.min()] for s in (0, 1)])
    held = counts.min() // 5
    return kept[:, held:].T.ravel(), kept[:, :held].T.ravel()


@dataclass(frozen=True, eq=False)
class CropStream:
    """A choice of the crops in some shards. Only their labels are held in memory.

    Records and crops are numbered through all shards. A record is one stored crop, or a frame
    that holds many.
    """

    rule: CropRule
    shards: list[Path]
    first_record: Array  # of each shard
    first_crop: Array  # of each record
    labels: Array
    chosen: Array

    @classmethod
    def open(cls, records: Records, cameras: Sequence[str], split: str, rule: CropRule) -> Self:
        shards = [path for camera in cameras for path in shards_for(records, camera, split, rule)]
        feature = "labels" if view_for(rule) == FRAMES_VIEW else "label"
        first_record, first_crop, labels = array("q"), array("q"), bytearray()
        for shard in shards:
            first_record.append(len(first_crop))
            for example in read_examples([shard]):
                first_crop.append(len(labels))
                labels.extend(example.integers(feature))
        chosen = np.ones(len(labels), bool)
        return cls(
            rule, shards, np.array(first_record), np.array(first_crop), np.array(labels), chosen
        )

    def __len__(self) -> int:
        return int(self.chosen.sum())

    def balanced_split(self, seed: int) -> tuple[Self, Self]:
        """The paper's training and validation sets."""
        positions = np.arange(len(self.labels))
        training, validation = (np.isin(positions, p) for p in balanced_split(self.labels, seed))
        return replace(self, chosen=training), replace(self, chosen=validation)

    def in_order(self, batch: int) -> Any:
        return streaming.untuned(self._blocks(None).rebatch(batch))

    def epochs(self, batch: int, seed: int, augment: bool = False) -> streaming.Epochs:
        window = max(_WINDOW_BYTES // (3 * self.rule.size**2), _LEAST_WINDOW)

        def epoch(number: Any) -> Any:
            for_shards, for_crops, for_changes = streaming.seeds(seed, number, 3)
            windows = streaming.shuffled(self._blocks(for_shards), window, for_crops)
            batches = windows.rebatch(batch)
            return _with_augmentation(batches, for_changes) if augment else batches

        return streaming.traced(epoch)

    def _blocks(self, seed: Any | None) -> Any:
        """Small batches of the chosen crops and their labels, each from one shard."""
        if view_for(self.rule) == FRAMES_VIEW:
            return self._cut_from_frames(seed)
        first_record, chosen = tf.constant(self.first_record), tf.constant(self.chosen)

        def read(shard: Any, records: Any) -> Any:
            def keep(number: Any, block: Any) -> Any:
                start = first_record[shard] + number * _BLOCK
                return tf.boolean_mask(block, chosen[start : start + tf.size(block, tf.int64)])

            return records.batch(_BLOCK).enumerate().map(keep)

        def parse(block: Any) -> tuple[Any, Any]:
            columns = tf.io.parse_example(block, _CROP_FEATURES)
            pixels = tf.io.decode_raw(columns["pixels"], tf.uint8)
            return tf.reshape(pixels, (-1, self.rule.size, self.rule.size, 3)), columns["label"]

        blocks = streaming.interleaved(self.shards, read, _SHARDS_AT_ONCE, seed)
        return blocks.rebatch(4 * _BLOCK).map(parse, num_parallel_calls=input_threads())

    def _cut_from_frames(self, seed: Any | None) -> Any:
        first_record = tf.constant(self.first_record)

        def read(shard: Any, records: Any) -> Any:
            return records.enumerate(first_record[shard])

        def cut(number: int, record: bytes) -> tuple[Array, Array]:
            frame, start = StoredFrame.of(Example(record)), self.first_crop[number]
            samples = frame.samples(self.rule)
            samples = samples[self.chosen[start : start + len(samples)]]
            return samples.crops, samples.labels

        frames = streaming.interleaved(self.shards, read, _SHARDS_AT_ONCE, seed)
        if seed is not None:
            frames = streaming.shuffled_records(frames, _FRAMES_SHUFFLED, seed)
        crops = tf.TensorSpec((None, self.rule.size, self.rule.size, 3), tf.uint8)
        return streaming.map_in_numpy(frames, cut, [crops, tf.TensorSpec((None,), tf.int64)])


def _with_augmentation(batches: Any, seed: Any) -> Any:
    def augment(step: Any, batch: tuple[Any, Any]) -> tuple[Any, Any]:
        return augmented(batch[0], tf.random.fold_in(seed, step)), batch[1]

    return batches.enumerate().map(augment, num_parallel_calls=input_threads())


def pool_batches(crops: Array, labels: Array, batch: int, seed: int, epoch: int) -> Any:
    """An epoch of a pool that is small enough to hold, such as a fine-tune's samples."""
    order = np.random.default_rng([seed, epoch]).permutation(len(crops))
    return tf.data.Dataset.from_tensor_slices((crops[order], labels[order])).batch(batch)


def dataset(
    records: str | Path,
    cameras: Sequence[str] | None = None,
    split: str = "train",
    annotation: Annotation = "polygon",
    *,
    size: int = 32,
    batch: int = BATCH,
    subset: Literal["training", "validation"] | None = None,
    shuffle: bool | None = None,
    augment: bool = False,
    seed: int = 0,
) -> Any:
    """A `tf.data.Dataset` of (crops, labels) batches: RGB in 0..255, and 1 for occupied.

    Each crop comes once, from every camera with that split unless `cameras` are named. `subset`
    takes one side of the paper's balanced split instead. Crops to train on are shuffled anew in
    each epoch, and the rest keep their order.
    """
    if annotation not in ANNOTATIONS:
        raise ParksightError(f"annotation is {annotation!r}, not one of {', '.join(ANNOTATIONS)}")
    if subset not in (None, "training", "validation"):
        raise ParksightError(f"subset is {subset!r}, not 'training' or 'validation'")
    opened = Records.open(records, TASK)
    stream = CropStream.open(
        opened, cameras_with(opened, split, cameras), split, CropRule(annotation, size)
    )
    if subset:
        training, validation = stream.balanced_split(seed)
        stream = training if subset == "training" else validation
    if shuffle is None:
        shuffle = split == "train" and subset != "validation"

    def in_order(epoch: Any) -> Any:
        batches = stream.in_order(batch)
        return _with_augmentation(batches, *streaming.seeds(seed, epoch, 1)) if augment else batches

    epochs = stream.epochs(batch, seed, augment) if shuffle else in_order
    return streaming.for_keras(epochs, -(-len(stream) // batch), seed)
