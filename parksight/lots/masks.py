"""A picture with one white blob for each space."""

from pathlib import Path

import cv2
import numpy as np

from parksight.lots.found import Found
from parksight_core import geometry
from parksight_core.arrays import size_of
from parksight_core.images import read_mask
from parksight_core.lots import Space, check_space_count

_SMALLEST_BLOB = 16


def read_blobs(path: Path) -> Found:
    mask = read_mask(path).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    blobs = [c[:, 0] for c in contours if cv2.contourArea(c) >= _SMALLEST_BLOB]
    check_space_count(len(blobs))
    outlines = []
    for blob in sorted(blobs, key=lambda points: tuple(points.min(axis=0)[::-1])):
        pixels = (blob[:, None] + geometry.UNIT_SQUARE).reshape(-1, 2).astype(np.float32)
        hull = cv2.convexHull(pixels)
        outlines.append(geometry.as_quad(cv2.approxPolyN(hull, 4).reshape(-1, 2).astype(float)))
    spaces = [Space.marked(number, "polygon", quad) for number, quad in enumerate(outlines, 1)]
    return Found(spaces, size_of(mask))
