"""The two classifiers. Both take RGB crops in 0..255 and give P(empty) and P(occupied)."""

from typing import Any

from parksight_core.learning.backend import keras
from parksight_core.learning.mobilenet import conv_block, encoder

WEIGHT_DECAY = 5e-4
_SMOOTHING = 0.04


def three_conv() -> Any:
    """The paper's network: 158,914 parameters."""
    layers = keras.layers
    # Classic decay adds decay * w to the gradient; Keras's own `weight_decay` is another kind.
    decay = {"kernel_regularizer": keras.regularizers.L2(WEIGHT_DECAY / 2)}
    crops = keras.Input((32, 32, 3), name="crops")
    x = layers.Rescaling(1 / 127.5, -1)(crops)
    for width, padding in ((32, "same"), (64, "valid")):
        x = layers.Conv2D(width, 3, padding=padding, **decay)(x)
        x = layers.ReLU()(layers.MaxPooling2D()(x))  # as ReLU then pooling, at a quarter the work
    x = layers.Conv2D(64, 3, activation="relu", **decay)(x)
    x = layers.Dense(64, "relu", **decay)(layers.Flatten()(x))
    return keras.Model(crops, layers.Dense(2, "softmax", **decay)(x), name="three_conv")


@keras.saving.register_keras_serializable("parksight")
class EvenExposure(keras.layers.Layer):  # type: ignore[misc]
    """Scale each crop to about the same mean brightness, so that dusk looks like noon."""

    def call(self, crops: Any) -> Any:
        mean = keras.ops.mean(keras.ops.mean(crops, (1, 2), keepdims=True), 3, keepdims=True)
        root = keras.ops.rsqrt((mean + 6) / 115)  # int8 LiteRT has this, but no division
        return crops * (root * root)


def context_net(size: int) -> Any:
    """The bundled model's network. Its head knows where in the crop each feature lies."""
    crops = keras.Input((size, size, 3), name="crops")
    x = encoder(EvenExposure()(crops), last_blocks=2)[-1]
    x = conv_block(x, 192, 1)
    x = keras.layers.DepthwiseConv2D(
        x.shape[1], depthwise_initializer=keras.initializers.Constant(1 / x.shape[1] ** 2)
    )(x)
    x = keras.layers.Dropout(0.2)(keras.layers.Flatten()(x))
    return keras.Model(crops, keras.layers.Dense(2, "softmax")(x), name="context_net")


def label_loss(labels: Any, probabilities: Any) -> Any:
    return keras.ops.sparse_categorical_crossentropy(labels, probabilities)


def smoothed_label_loss(labels: Any, probabilities: Any) -> Any:
    targets = keras.ops.one_hot(labels, 2) * (1 - _SMOOTHING) + _SMOOTHING / 2
    return keras.ops.categorical_crossentropy(targets, probabilities)
