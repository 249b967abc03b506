"""The paper's classifier. It takes RGB crops in 0..255 and gives P(empty) and P(occupied)."""

from typing import Any

import numpy as np

from parksight_core.errors import ParksightError
from parksight_core.learning import networks
from parksight_core.learning.backend import keras

CROP_SIZE = 32
WEIGHT_DECAY = 5e-4


def three_conv() -> Any:
    """The paper's network: 158,914 parameters."""
    layers = keras.layers
    # Classic decay adds decay * w to the gradient; Keras's own `weight_decay` is another kind.
    decay = {"kernel_regularizer": keras.regularizers.L2(WEIGHT_DECAY / 2)}
    crops = keras.Input((CROP_SIZE, CROP_SIZE, 3), name="crops")
    x = layers.Rescaling(1 / 127.5, -1)(crops)
    for width, padding in ((32, "same"), (64, "valid")):
        x = layers.Conv2D(width, 3, padding=padding, **decay)(x)
        x = layers.ReLU()(layers.MaxPooling2D()(x))  # as ReLU then pooling, at a quarter the work
    x = layers.Conv2D(64, 3, activation="relu", **decay)(x)
    x = layers.Dense(64, "relu", **decay)(layers.Flatten()(x))
    return keras.Model(crops, layers.Dense(2, "softmax", **decay)(x), name="three_conv")


def crop_size(model: Any) -> int:
    """The side of the crops that `model` takes. It must give what `three_conv` gives."""
    side = networks.input_side(model) or CROP_SIZE
    outputs = networks.trial_outputs(model, side)
    if outputs.shape[1:] != (2,) or not np.allclose(outputs.sum(axis=1), 1, atol=0.01):
        raise ParksightError(
            "the network must give P(empty) and P(occupied), as Dense(2, 'softmax') does, but "
            f"for one crop it gives {np.array2string(outputs[0], precision=2, threshold=6)}"
        )
    return side


def label_loss(labels: Any, probabilities: Any) -> Any:
    return keras.ops.sparse_categorical_crossentropy(labels, probabilities)
