"""The network marks each stall's core, the stall less a margin, so that neighbours do not touch."""

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array

STALL_MARGIN_M = 0.45
USUAL_STALL_M = (2.7, 5.4)
_CORE_THRESHOLD = 128
_SMALLEST_CORE_M2 = 1.5


def core_rectangles(cores: Array, metres_per_pixel: float) -> list[Array]:
    """Clockwise corners, in metres, of a rectangle of each core's own area."""
    flags: Array = (cores >= _CORE_THRESHOLD).astype(np.uint8)
    flags = cv2.morphologyEx(flags, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    rectangles = []
    for contour in cv2.findContours(flags, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (width, height), angle = cv2.minAreaRect(contour)
        area = cv2.contourArea(contour) + cv2.arcLength(contour, True) / 2 + 1
        if area * metres_per_pixel**2 >= _SMALLEST_CORE_M2:
            fill = np.sqrt(area / ((width + 1) * (height + 1)))
            box = ((x + 0.5, y + 0.5), ((width + 1) * fill, (height + 1) * fill), angle)
            rectangles.append(geometry.clockwise(cv2.boxPoints(box) * metres_per_pixel))
    return rectangles
