"""The bundled classifier. It takes RGB crops in 0..255 and gives P(empty) and P(occupied)."""

from typing import Any

from parksight_core.learning.backend import keras
from parksight_core.learning.mobilenet import conv_block, encoder

_SMOOTHING = 0.04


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


def smoothed_label_loss(labels: Any, probabilities: Any) -> Any:
    targets = keras.ops.one_hot(labels, 2) * (1 - _SMOOTHING) + _SMOOTHING / 2
    return keras.ops.categorical_crossentropy(targets, probabilities)
