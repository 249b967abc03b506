"""The finder's network and its loss. It takes RGB in 0..255, with sides divisible by 32."""

from typing import Any

from parksight_core.learning.backend import keras
from parksight_core.learning.mobilenet import conv_block, encoder
from pklot_tf.finder import maps, targets

_DECODER_WIDTHS = (96, 80)
_FIRST_SPACE_LOGIT = -2.5
_SHAPE_WEIGHTS = (2.0, 2.0, 2.0, 0.3, 0.3, 0.7, 0.7)
_OFFSET_WEIGHT = 1.5
_OCCUPIED_WEIGHT = 0.4
_SPACE_WEIGHT = 4.0
_LEAST_DOUBT_WEIGHT = 0.25
_USUAL_SPACE_CELLS = 60


def finder_net() -> Any:
    """A MobileNet encoder, merged down to stride 8. It gives the maps of `maps.CHANNELS`."""
    images = keras.Input((None, None, 3), name="images")
    finest, *skips, x = encoder(images, last_blocks=2)
    # Painted lines are thinner than a cell, so the finest features get a way of their own.
    skips[0] = keras.layers.Concatenate()([skips[0], conv_block(finest, 32, 2, 2)])
    for width, skip in zip(_DECODER_WIDTHS, skips[::-1], strict=True):
        x = conv_block(x, width, 1, relu=False)
        x = keras.layers.UpSampling2D(interpolation="bilinear")(x)
        x = keras.layers.Add()([x, conv_block(skip, width, 1, relu=False)])
        x = conv_block(keras.layers.ReLU()(x), width, 3)
    x = conv_block(x, _DECODER_WIDTHS[-1], 3)
    head = keras.layers.Conv2D(
        len(maps.CHANNELS), 1, kernel_initializer=keras.initializers.RandomNormal(stddev=0.01)
    )
    model = keras.Model(images, head(x), name="finder_net")
    head.bias.assign([_FIRST_SPACE_LOGIT] + [0.0] * (len(maps.CHANNELS) - 1))
    return model


def finder_loss(wanted: Any, outputs: Any) -> Any:
    """One loss for each picture, from the maps that `targets.target_maps` gives."""
    ops = keras.ops

    def cross_entropy(channel: int) -> Any:
        return ops.binary_crossentropy(wanted[..., channel], outputs[..., channel], True)

    # Where real spaces may be unlabelled, the surer the network is of one, the less it is blamed.
    belief = ops.stop_gradient(ops.sigmoid(outputs[..., maps.SPACE]))
    doubt_weight = ops.maximum(1 - belief, _LEAST_DOUBT_WEIGHT)
    space_weight = wanted[..., targets.KNOWN] + wanted[..., targets.DOUBTED] * doubt_weight
    # A pixel across a thin space matters more than one along it.
    slip = wanted[..., maps.OFFSET] - outputs[..., maps.OFFSET]
    units = wanted[..., targets.TO_OWN_UNITS]
    own_slip = slip[..., :1] * units[..., :2] + slip[..., 1:] * units[..., 2:]
    misshape = ops.abs(wanted[..., maps.SHAPE] - outputs[..., maps.SHAPE]) * _SHAPE_WEIGHTS
    outline = _OFFSET_WEIGHT * ops.sum(ops.abs(own_slip), axis=-1) + ops.sum(misshape, axis=-1)
    cells = (
        _SPACE_WEIGHT * space_weight * cross_entropy(maps.SPACE)
        + _OCCUPIED_WEIGHT * wanted[..., targets.STATE_WEIGHT] * cross_entropy(maps.OCCUPIED)
        + wanted[..., targets.OUTLINE_WEIGHT] * outline
    )
    return ops.sum(cells, axis=(1, 2)) / _USUAL_SPACE_CELLS
