"""Single spaces from a satellite image, on it or in a camera's view."""

from pathlib import Path

import cv2
import numpy as np

from apklot_tf.cores import STALL_MARGIN_M, USUAL_STALL_M, core_rectangles
from apklot_tf.satellite import Satellite
from apklot_tf.segmenter import Segmenter
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError
from parksight_core.images import resize
from parksight_core.lots import Lot, Space

_LEAST_VISIBLE = 0.6
_SMALLEST_IN_CAMERA_PX = 8


def _stalls_of(core: Array) -> list[Array]:
    """Give the margin back, and cut a core that spans several stalls into equal ones."""
    sides = geometry.edges(core)[:2]
    lengths = np.linalg.norm(sides, axis=1)
    full = lengths + 2 * STALL_MARGIN_M
    sides = sides * (full / lengths)[:, None]
    origin = core.mean(axis=0) - sides.sum(axis=0) / 2

    def cut(usual: Array) -> tuple[float, Array]:
        counts = np.maximum(np.floor(full / usual + 0.35), 1)
        return float(np.abs(np.log(full / counts / usual)).sum() + 0.1 * counts.sum()), counts

    usual = np.array(USUAL_STALL_M)
    counts = min(cut(usual), cut(usual[::-1]), key=lambda option: option[0])[1]
    cells = np.ndindex(*counts.astype(int))
    return [origin + ((geometry.UNIT_SQUARE + cell) / counts) @ sides for cell in cells]


def _in_reading_order(stalls: Array, blocks: Array, metres_per_pixel: float) -> dict[str, Array]:
    """Named by block (A, B, ...) and then numbered along it."""
    _, labels = cv2.connectedComponents(cv2.dilate((blocks > 64).astype("u1"), np.ones((5, 5))))
    centres = stalls.mean(axis=1)
    columns, rows = (centres / metres_per_pixel).clip(0, np.array(size_of(blocks)) - 1).T
    block_of = labels[rows.astype(int), columns.astype(int)]
    named: dict[str, Array] = {}
    for number, block in enumerate(np.unique(block_of)):
        members = np.flatnonzero(block_of == block)
        offsets = centres[members] - centres[members].mean(axis=0)
        direction = np.linalg.svd(offsets, full_matrices=False)[2][0]
        order = np.argsort(offsets @ direction * np.sign(direction.sum()))
        named |= {f"{_letters(number)}{i}": stalls[m] for i, m in enumerate(members[order], 1)}
    return named


def _letters(number: int) -> str:
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def find_stalls(segmenter: Segmenter, satellite: Satellite) -> tuple[dict[str, Array], Array]:
    """Each stall's corners in satellite pixels, by name; and the mask of blocks."""
    if "stall" not in segmenter.card.outputs:
        raise ParksightError(
            "this model finds blocks only; use the bundled one, or train on images with stalls"
        )
    resolution, size = segmenter.card.metres_per_pixel, size_of(satellite.image)
    blocks, cores = cv2.split(segmenter.probabilities(satellite.image, satellite.resolution))
    stalls = [stall for core in core_rectangles(cores, resolution) for stall in _stalls_of(core)]
    named = _in_reading_order(np.array(stalls), blocks, resolution) if stalls else {}
    to_pixels = np.array(size) / size_of(blocks) / resolution
    return {name: stall * to_pixels for name, stall in named.items()}, resize(blocks, size) > 127


def seen_by_camera(stalls: dict[str, Array], matrix: Array, camera_wh: Size) -> dict[str, Array]:
    """In camera pixels, without those that are out of sight or too small to judge."""
    seen = {}
    for name, stall in stalls.items():
        if (geometry.homogeneous(matrix, stall)[:, 2] > 0).all():
            quad = geometry.transform(matrix, stall)
            thickness = (
                geometry.signed_area(quad) / np.linalg.norm(geometry.edges(quad), axis=1).max()
            )
            visible = geometry.visible_share(quad[None], camera_wh)[0]
            if thickness >= _SMALLEST_IN_CAMERA_PX and visible >= _LEAST_VISIBLE:
                seen[name] = quad
    return seen


def lot_of(stalls: dict[str, Array], picture: Path, size_wh: Size) -> Lot:
    spaces = tuple(Space.marked(name, "polygon", corners) for name, corners in stalls.items())
    return Lot(size_wh, spaces, name=picture.stem, reference=picture)
