"""The first stages of MobileNetV4-Conv-Small (Qin et al., 2024), both sides' encoder.

It has only convolutions and ReLU, so it is quick on a CPU and loses little as int8.
"""

from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.learning.backend import keras, tf

PRETRAINED = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# Kernel of the first and of the middle depthwise convolution (0 for none), and inner width.
_STRIDE_16 = ((5, 5, 192), (0, 3, 192), (0, 3, 192), (0, 3, 192), (0, 3, 192), (3, 0, 384))
_STRIDE_32 = ((3, 3, 576), (5, 5, 512), (0, 5, 512), (0, 5, 384))
_USUAL_PEAK = 20


@keras.saving.register_keras_serializable("parksight")
class FusedBatchNorm(keras.layers.BatchNormalization):  # type: ignore[misc]
    """Trains on TensorFlow's own kernel. Keras's twenty operations took a quarter of each step."""

    def call(self, x: Any, training: bool = False) -> Any:
        if not (training and self.trainable):
            return super().call(x, training=False)
        y, *statistics = tf.compat.v1.nn.fused_batch_norm(
            x, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        for moving, now in zip((self.moving_mean, self.moving_variance), statistics, strict=True):
            moving.assign(self.momentum * moving + (1 - self.momentum) * now)
        return y


def conv_block(
    x: Any,
    width: int | None,
    kernel: int,
    stride: int = 1,
    relu: bool = True,
    name: str | None = None,
    **options: Any,
) -> Any:
    """Convolution (depthwise if `width` is None), batch normalisation and perhaps ReLU."""
    options |= {"strides": stride, "padding": "same", "use_bias": False, "name": name}
    if width is None:
        x = keras.layers.DepthwiseConv2D(kernel, **options)(x)
    else:
        x = keras.layers.Conv2D(width, kernel, **options)(x)
    return normalised(x, relu, name and f"{name}-bn")


def normalised(x: Any, relu: bool = True, name: str | None = None) -> Any:
    x = FusedBatchNorm(momentum=0.9, epsilon=1e-5, name=name)(x)
    return keras.layers.ReLU(name=name and f"{name}-relu")(x) if relu else x


def _stage(x: Any, index: int, width: int, blocks: tuple[tuple[int, int, int], ...]) -> Any:
    for number, (first_kernel, middle_kernel, inner) in enumerate(blocks):
        name, y = f"blocks.{index}.{number}", x
        if first_kernel:
            y = conv_block(y, None, first_kernel, relu=False, name=f"{name}.dw_start")
        y = conv_block(y, inner, 1, name=f"{name}.pw_exp")
        if middle_kernel:
            y = conv_block(y, None, middle_kernel, 1 if number else 2, name=f"{name}.dw_mid")
        y = conv_block(y, width, 1, relu=False, name=f"{name}.pw_proj")
        x = keras.layers.Add()([x, y]) if number else y
    return x


def encoder(pictures: Any, last_blocks: int = len(_STRIDE_32), scaled: bool = False) -> list[Any]:
    """Features at strides 4, 8, 16 and 32 (after `last_blocks` blocks), from RGB in 0..255.

    Pictures that are `scaled` lie about zero already.
    """
    if not scaled:
        pictures = keras.layers.Rescaling(1 / 57.6, -114.5 / 57.6)(pictures)  # as for ImageNet
    x = conv_block(pictures, 32, 3, 2, name="conv_stem")
    features = []
    for index, (inner, width) in enumerate([(32, 32), (96, 64)]):
        x = conv_block(x, inner, 3, 2, name=f"blocks.{index}.0")
        x = conv_block(x, width, 1, name=f"blocks.{index}.1")
        features.append(x)
    features.append(_stage(features[-1], 2, 96, _STRIDE_16))
    features.append(_stage(features[-1], 3, 128, _STRIDE_32[:last_blocks]))
    return features


def even_out_channels(model: Any, pictures: Array) -> None:
    """Shrink the loudest channels at stride 16, and make up for it in the layers that read them.

    The outputs stay the same. But int8 has one scale for all channels, and here some are a hundred
    times louder than others.
    """
    blocks = [f"blocks.2.{number}" for number in range(len(_STRIDE_16))]
    writers = [model.get_layer(f"{block}.pw_proj-bn") for block in blocks]
    readers = [
        f"{block}.dw_start" if first_kernel else f"{block}.pw_exp"
        for block, (first_kernel, _, _) in zip(blocks[1:], _STRIDE_16[1:], strict=True)
    ]
    features = keras.Model(model.input, writers[-1].output)(pictures.astype(np.float32))
    loudness = np.maximum(np.abs(features).max(axis=(0, 1, 2)) / _USUAL_PEAK, 1)
    # Only part of the way, as earlier blocks share these channels; by powers of two, to be exact.
    factors = 2 ** np.round(0.6 * np.log2(loudness))
    for writer in writers:
        for weights in (writer.gamma, writer.beta):
            weights.assign(weights / factors)
    for name in (*readers, "blocks.3.0.dw_start"):
        kernel = model.get_layer(name).kernel
        kernel.assign(kernel * factors[:, None])


def load_imagenet_weights(model: Any) -> None:
    """Fill the encoder's layers in `model` from the published weights (15 MB, then cached)."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        weights = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
    except Exception as error:  # the hub's client raises many kinds, none of them ours to fix
        raise ParksightError(
            f"cannot download the encoder {PRETRAINED} from huggingface.co; connect once, "
            "or pass --no-pretrained"
        ) from error
    for layer in model.layers:
        name = layer.name
        if name.startswith(("blocks.", "conv_stem")) and "-bn" not in name:
            stem = name == "conv_stem"
            kernel = weights[f"{name}.weight" if stem else f"{name}.conv.weight"]
            depthwise = isinstance(layer, keras.layers.DepthwiseConv2D)
            layer.set_weights([kernel.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))])
            norm = "bn1" if stem else f"{name}.bn" if "_" in name else f"{name}.bn1"
            parts = ("weight", "bias", "running_mean", "running_var")
            model.get_layer(f"{name}-bn").set_weights([weights[f"{norm}.{p}"] for p in parts])
