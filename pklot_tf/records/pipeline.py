"""tf.data batches of crops, with the paper's augmentation."""

from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.learning.backend import keras, tf

BATCH = 32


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


def epoch_batches(
    crops: Array, targets: Array, seed: int, epoch: int, augment: bool = False
) -> Any:
    order = np.random.default_rng([seed, epoch]).permutation(len(crops))
    batches = tf.data.Dataset.from_tensor_slices((crops[order], targets[order])).batch(BATCH)
    if not augment:
        return batches
    first = np.int64(epoch) * len(crops)
    return batches.enumerate(first).map(
        lambda step, batch: (augmented(batch[0], [np.int64(seed), step]), batch[1]),
        num_parallel_calls=2,
    )
