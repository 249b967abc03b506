"""The bundled classifier. From RGB crops in 0..255 it gives P(empty), P(occupied) and P(unseen)."""

from typing import Any

import numpy as np

from parksight_core.learning.backend import keras
from parksight_core.learning.mobilenet import conv_block, encoder
from pklot_tf.classifier import OUTPUTS

DESCRIPTOR_LAYER = "blocks.1.1-bn-relu"  # at stride 8, which tells one car from another best
_SMOOTHING = np.array([0.01, 0.01, 0.001], np.float32)
_COLOUR_KEPT = 0.12  # enough to tell a leaf on the lens from bare asphalt
_LEAST_CONTRAST = 4 / 128  # keeps a flat crop flat, rather than blowing its noise up


@keras.saving.register_keras_serializable("parksight")
class EvenExposure(keras.layers.Layer):  # type: ignore[misc]
    """Scales each crop to about one mean brightness. Run folders from 0.1.0 hold this layer."""

    def call(self, crops: Any) -> Any:
        mean = keras.ops.mean(keras.ops.mean(crops, (1, 2), keepdims=True), 3, keepdims=True)
        root = keras.ops.rsqrt((mean + 6) / 115)
        return crops * (root * root)


@keras.saving.register_keras_serializable("parksight")
class EvenLight(keras.layers.Layer):  # type: ignore[misc]
    """Gives each crop about the same brightness, colour and contrast, within -1..1.

    Fog, dusk and a sodium lamp then all look much like noon. It is written for int8 LiteRT, which
    has no division and no quick `abs`, spends its 256 levels on whatever range a clip leaves, and
    is far slower along an axis of three channels than along a whole row.
    """

    def call(self, crops: Any) -> Any:
        ops, (_, height, width, _) = keras.ops, crops.shape
        to_row = np.tile(np.eye(3, dtype=np.float32), width)

        def channel_means(rows: Any, shared: float) -> Any:
            """Each channel's mean, moved `shared` of the way to the mean of all three."""
            mix = ((1 - shared) * np.eye(3) + shared / 3).astype(np.float32)
            return ops.mean(rows, 1, keepdims=True) @ (to_row.T @ mix / width)

        rows = ops.reshape(crops, (-1, height, width * 3)) * (1 / 128)
        difference = rows - channel_means(rows, _COLOUR_KEPT) @ to_row
        centred = ops.maximum(ops.minimum(difference, 1), -1)
        deviation = channel_means(ops.relu(2 * centred), 0.5)
        root = ops.rsqrt(5 * (deviation + _LEAST_CONTRAST))
        evened = ops.maximum(ops.minimum(centred * ((root * root) @ to_row), 1), -1)
        return ops.reshape(evened, (-1, height, width, 3))


def context_net(size: int) -> Any:
    """The bundled model's network. Its head knows where in the crop each feature lies."""
    crops = keras.Input((size, size, 3), name="crops")
    x = conv_block(encoder(EvenLight()(crops), last_blocks=2, scaled=True)[-1], 192, 1)
    x = keras.layers.DepthwiseConv2D(
        x.shape[1], depthwise_initializer=keras.initializers.Constant(1 / x.shape[1] ** 2)
    )(x)
    x = keras.layers.Dropout(0.1)(keras.layers.Flatten()(x))
    model = keras.Model(crops, keras.layers.Dense(len(OUTPUTS), "softmax")(x), name="context_net")
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.985  # batches differ so much that ten are too few to average
    return model


def smoothed_loss(targets: Any, probabilities: Any) -> Any:
    smoothed = targets * (1 - _SMOOTHING.sum()) + _SMOOTHING
    return keras.ops.categorical_crossentropy(smoothed, probabilities)
