"""Segment a satellite image of any size, in overlapping tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from apklot_tf import TASK
from parksight_core.arrays import Array, size_of
from parksight_core.cards import Card
from parksight_core.console import progress
from parksight_core.images import check_pixels, resize
from parksight_core.litert import BUNDLED, LiteModel, model_location

BUNDLED_RUN = Path(__file__).parent / "bundled"
_OVERLAP = 64

Resolution = float | tuple[float, float]
"""Metres per pixel: one figure, or across and down."""


@dataclass(frozen=True, kw_only=True)
class BlocksCard(Card):
    """With `turned_too`, each tile is also run turned by 180 degrees, and the two are averaged."""

    task = TASK

    metres_per_pixel: float
    turned_too: bool


class Segmenter:
    """`network` maps a batch of tiles to probabilities; `card` says what tiles it wants."""

    def __init__(self, network: Callable[[Array], Array], card: BlocksCard) -> None:
        self._network, self.card = network, card

    @classmethod
    def load(cls, model: str | Path = BUNDLED, threads: int | None = None) -> "Segmenter":
        network = LiteModel(
            model_location(model, BUNDLED_RUN), BlocksCard, batch=1, threads=threads
        )
        return cls(network, network.card)

    def probabilities(self, image: Array, metres_per_pixel: Resolution) -> Array:
        """The card's outputs as channels in 0..255, at the model's own ground resolution."""
        ground = np.multiply(size_of(image), metres_per_pixel)
        width, height = (max(round(side / self.card.metres_per_pixel), 1) for side in ground)
        check_pixels((width, height), "{:.0f} x {:.0f} m of ground, rescaled".format(*ground))
        return self._blended(resize(image, (width, height)))

    def mask(self, image: Array, metres_per_pixel: Resolution) -> Array:
        """True on parking blocks, at the image's own size."""
        blocks = self.probabilities(image, metres_per_pixel)[..., 0]
        return resize(np.ascontiguousarray(blocks), size_of(image)) > 127

    def _tile(self, picture: Array) -> Array:
        side, (width, height) = self.card.input_size, size_of(picture)
        tile = cv2.copyMakeBorder(picture, 0, side - height, 0, side - width, cv2.BORDER_REFLECT)
        if self.card.turned_too:
            plain, turned = self._network(np.stack([tile, cv2.flip(tile, -1)]))
            return ((plain + turned[::-1, ::-1]) / 2)[:height, :width]
        return self._network(tile[None])[0, :height, :width]

    def _blended(self, image: Array) -> Array:
        side, (width, height) = self.card.input_size, size_of(image)
        rows, columns = _fades(height, side), _fades(width, side)
        # Sixteen-bit sums hold ample precision in half the memory of floats.
        total = np.zeros((height, width, len(self.card.outputs)), np.uint16)
        places = [(top, left) for top in rows for left in columns]
        for top, left in progress(places, "Segmenting", "tiles"):
            window = np.s_[top : top + side, left : left + side]
            weight = np.outer(rows[top] * 65280, columns[left])[..., None]
            total[window] += (self._tile(image[window]) * weight).astype(np.uint16)
        total += 128
        total >>= 8
        return total.astype(np.uint8)


def _fades(length: int, side: int) -> dict[int, Array]:
    """Each tile's start along an axis, and its weights, which over all tiles add up to one."""
    overlap = min(_OVERLAP, side // 3)
    count = 1 if length <= side else int(np.ceil((length - overlap) / (side - overlap)))
    starts = np.linspace(0, max(length - side, 0), count).round().astype(int).tolist()
    steps = np.arange(min(side, length), dtype=np.float32)
    ramp = np.minimum(np.minimum(steps, steps[::-1]) + 1, overlap) ** 2
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + side] += ramp
    return {start: ramp / total[start : start + side] for start in starts}
