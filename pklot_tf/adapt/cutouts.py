"""A space and its surroundings, cut from a frame so that any later model can crop it again."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.crops import Cropper, CropRule
from parksight_core.errors import ParksightError
from parksight_core.images import decode_image, encode_image, rescale

_CONTEXT = 3.2  # times the space, which is more than any model looks at
_SHORT_SIDE, _LONGEST_SIDE = 64, 448  # of the space, and of the whole cutout
_PORTRAIT_SIDE, _PORTRAIT_MARGIN = 176, 1.6


@dataclass(frozen=True, eq=False)
class Cutout:
    """`outline` and `square_side`, a square model's crop, are in the pixels of the JPEG."""

    jpeg: bytes
    size_wh: Size
    outline: Array
    square_side: float

    @classmethod
    def from_frame(cls, frame: Array, outline: Array, square_side: float) -> Self:
        outline = geometry.clockwise(outline)
        square = geometry.squares(outline.mean(axis=0), square_side + 2)
        corners = np.vstack([geometry.grown(outline, _CONTEXT), square])
        left, top = np.floor(corners.min(axis=0)).clip(0).astype(int)
        right, bottom = np.ceil(corners.max(axis=0)).clip(0).astype(int)
        region = frame[top:bottom, left:right]
        if not region.size:
            raise ParksightError("the space is outside the picture")
        short_side = np.linalg.norm(geometry.edges(outline), axis=1).min()
        factor = min(1, _SHORT_SIDE / short_side, _LONGEST_SIDE / max(region.shape))
        picture = rescale(region, factor)
        shrink = geometry.scaling(size_of(region), size_of(picture))
        placed = geometry.transform(shrink, outline - (left, top))
        jpeg = encode_image(picture, ".jpg", quality=95)
        return cls(jpeg, size_of(picture), placed, float(square_side * factor))

    def picture(self) -> Array:
        return decode_image(self.jpeg, "a stored crop")

    def crop(self, rule: CropRule) -> Array:
        """What a model with this rule sees of the space."""
        windows = rule.windows(self.outline[None], self.square_side)
        return rule.cropper(windows)(self.picture())[0]

    def portrait(self) -> bytes:
        """A square JPEG for a person to judge: the space, outlined, and a little around it."""
        side = _PORTRAIT_MARGIN * np.ptp(self.outline, axis=0).max()
        window = geometry.squares(self.outline.mean(axis=0), side)
        picture = Cropper(window[None], _PORTRAIT_SIDE)(self.picture())[0]
        shape = [geometry.fixed_point((self.outline - window[0]) * _PORTRAIT_SIDE / side)]
        for colour, width in (((0, 0, 0), 3), ((255, 255, 255), 1)):
            cv2.polylines(picture, shape, True, colour, width, cv2.LINE_AA, 4)
        return encode_image(picture, ".jpg", quality=85)

    def to_json(self) -> dict[str, Any]:
        return {
            "size": list(self.size_wh),
            "outline": self.outline.round(3).tolist(),
            "square_side": self.square_side,
            "jpeg": base64.b64encode(self.jpeg).decode(),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        width, height = map(int, document["size"])
        outline = np.array(document["outline"], float).reshape(4, 2)
        if not geometry.signed_area(outline) > 0:
            raise ParksightError("the outline has no area")
        jpeg = base64.b64decode(document["jpeg"])
        return cls(jpeg, (width, height), outline, float(document["square_side"]))
