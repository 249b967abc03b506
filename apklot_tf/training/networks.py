"""The two U-Nets. Both take RGB in 0..255, of any size."""

from typing import Any

from parksight_core.errors import ParksightError
from parksight_core.learning import networks
from parksight_core.learning.backend import keras
from parksight_core.learning.mobilenet import conv_block, encoder, normalised

PAPER_WIDTHS = (64, 128, 256, 512)
PAPER_WEIGHT_DECAY = 1e-4
_FAST_DECODER_WIDTHS = (96, 64, 48)


@keras.saving.register_keras_serializable("parksight")
class ResizeLike(keras.layers.Layer):  # type: ignore[misc]
    """Resize the first input to the second's size: halving and doubling 227 does not give 227."""

    def call(self, inputs: list[Any]) -> Any:
        x, like = inputs
        if None not in like.shape[1:3] and x.shape[1:3] == like.shape[1:3]:
            return x
        return keras.ops.image.resize(x, keras.ops.shape(like)[1:3])

    def compute_output_shape(self, shapes: list[Any]) -> tuple[Any, ...]:
        return (*shapes[1][:3], shapes[0][3])


def output_channels(model: Any, side: int) -> int:
    """One for blocks, or two for blocks and stalls. `model` must give what the U-Nets give."""
    shape = networks.trial_outputs(model, side).shape[1:]
    if shape not in ((side, side, 1), (side, side, 2)):
        raise ParksightError(
            f"for a {side}x{side} picture the network must give {side}x{side}x1 (blocks) or "
            f"{side}x{side}x2 (blocks and stalls), but it gives {'x'.join(map(str, shape))}"
        )
    return shape[-1]


def _decay() -> dict[str, Any]:
    # Classic decay adds decay * w to the gradient; Keras's own `weight_decay` is another kind.
    return {"kernel_regularizer": keras.regularizers.L2(PAPER_WEIGHT_DECAY / 2)}


def _doubled(x: Any, width: int, kernel: int, relu: bool = True, **options: Any) -> Any:
    layer = keras.layers.Conv2DTranspose(width, kernel, 2, "same", use_bias=False, **options)
    return normalised(layer(x), relu)


def _residual(x: Any, width: int, resample: str = "") -> Any:
    if resample == "up":
        y, shortcut = _doubled(x, width, 3, **_decay()), _doubled(x, width, 2, False, **_decay())
    else:
        stride = 2 if resample == "down" else 1
        y, shortcut = conv_block(x, width, 3, stride, **_decay()), x
        if stride > 1 or x.shape[-1] != width:
            shortcut = conv_block(x, width, 1, stride, relu=False, **_decay())
    y = conv_block(y, width, 3, relu=False, **_decay())
    return keras.layers.ReLU()(keras.layers.Add()([y, shortcut]))


def paper_unet(widths: tuple[int, ...] = PAPER_WIDTHS, blocks: int = 3) -> Any:
    """dlib's residual U-Net, as the paper used it."""
    images = keras.Input((None, None, 3), name="images")
    x = keras.layers.Rescaling(1 / 256, -0.46)(images)
    x = conv_block(x, widths[0], 7, 2, **_decay())
    skips = [x]
    x = keras.layers.MaxPooling2D(3, 2, "same")(x)
    for level, width in enumerate(widths):
        for block in range(blocks):
            x = _residual(x, width, "down" if level and not block else "")
        skips.append(x)
    for width, skip in zip(widths[::-1], skips[-2::-1], strict=True):
        for block in range(blocks):
            x = _residual(x, width, "up" if block == blocks - 1 else "")
        x = keras.layers.Concatenate()([ResizeLike()([x, skip]), skip])
    x = _doubled(x, widths[0], 7, **_decay())
    logits = ResizeLike()([keras.layers.Conv2D(1, 1, **_decay())(x), images])
    return keras.Model(images, keras.layers.Activation("sigmoid")(logits), name="paper_unet")


def fast_unet(outputs: int) -> Any:
    """A MobileNet encoder and a thin decoder that never works at full resolution."""
    images = keras.Input((None, None, 3), name="images")
    *skips, x = encoder(images)
    for width, skip in zip(_FAST_DECODER_WIDTHS, skips[::-1], strict=True):
        x = ResizeLike()([conv_block(x, width, 1, relu=False), skip])
        x = keras.layers.Add()([x, conv_block(skip, width, 1, relu=False)])
        x = conv_block(keras.layers.ReLU()(x), width, 3)
    logits = ResizeLike()([keras.layers.Conv2DTranspose(outputs, 4, 2, "same")(x), images])
    return keras.Model(images, keras.layers.Activation("sigmoid")(logits), name="fast_unet")
