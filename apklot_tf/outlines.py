"""Blocks as outlines: traced from a mask, carried into a camera's view, and filled again."""

from dataclasses import dataclass

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size

_TOLERANCE_PX = 0.9  # just enough to straighten the staircase of a slanted edge


@dataclass(frozen=True, eq=False)
class Block:
    outer: Array
    holes: list[Array]

    def single_ring(self) -> Array:
        """For formats without holes: each is joined to the outline by a cut of no width."""
        ring = self.outer
        for hole in self.holes:
            index = int(np.linalg.norm(ring - hole[0], axis=1).argmin())
            ring = np.vstack([ring[: index + 1], hole, hole[:1], ring[index:]])
        return ring


def _ring(contour: Array) -> Array | None:
    """A contour runs through its border pixels' centres; the true edge is half a pixel out."""
    corners = cv2.approxPolyDP(contour, _TOLERANCE_PX, True)[:, 0] + 0.5
    if len(corners) < 3:
        return None
    sides = geometry.edges(corners)
    normals = sides[:, ::-1] * [-1, 1] / np.maximum(np.linalg.norm(sides, axis=1), 1e-9)[:, None]
    before = np.roll(normals, 1, axis=0)
    mitre = np.maximum(1 + (normals * before).sum(axis=1, keepdims=True), 0.5)
    return corners + 0.5 * (normals + before) / mitre


def trace_blocks(mask: Array) -> list[Block]:
    contours, tree = cv2.findContours(mask.astype("u1"), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = {i: ring for i, contour in enumerate(contours) if (ring := _ring(contour)) is not None}
    blocks = {index: Block(ring, []) for index, ring in rings.items() if tree[0, index, 3] < 0}
    for index, ring in rings.items():
        if (parent := int(tree[0, index, 3])) in blocks:
            blocks[parent].holes.append(ring)
    return list(blocks.values())


def project_ring(matrix: Array, ring: Array, camera_wh: Size) -> Array:
    """The part of a ring that the camera sees, in its pixels.

    Clipping comes before the division by depth, which would put ground behind the camera
    into the sky. The picture's four edges together admit only what is in front.
    """
    points = geometry.homogeneous(matrix, ring)
    width, height = camera_wh
    for edge in ([1, 0, 2], [-1, 0, width + 2], [0, 1, 2], [0, -1, height + 2]):
        distances = points @ edge
        following, next_distances = np.roll(points, -1, axis=0), np.roll(distances, -1)
        inside = distances > 0
        crosses = inside != (next_distances > 0)
        share = distances / np.where(crosses, distances - next_distances, 1)
        crossings = points + share[:, None] * (following - points)
        points = np.stack([points, crossings], axis=1)[np.column_stack([inside, crosses])]
    return points[:, :2] / points[:, 2:]


def project_blocks(matrix: Array, blocks: list[Block], camera_wh: Size) -> list[Block]:
    projected = []
    for block in blocks:
        outer, *holes = (project_ring(matrix, r, camera_wh) for r in (block.outer, *block.holes))
        if len(outer) >= 3:
            projected.append(Block(outer, [hole for hole in holes if len(hole) >= 3]))
    return projected


def fill_blocks(blocks: list[Block], size_wh: Size) -> Array:
    """True where a pixel's centre is inside, however thin a distant block has become."""
    width, height = size_wh
    crossings = np.zeros((height, width + 1), np.uint8)
    for ring in (ring for block in blocks for ring in (block.outer, *block.holes)):
        # OpenCV's fill includes every pixel that an edge touches, which fattens far blocks.
        start, step = ring - 0.5, geometry.edges(ring)
        ends = np.sort([start[:, 1], np.roll(start[:, 1], -1)], axis=0)
        first, stop = np.ceil(ends).clip(0, height).astype(int)
        edge = np.repeat(np.arange(len(ring)), stop - first)
        rows = first[edge] + np.arange(len(edge)) - np.searchsorted(edge, edge)
        x = start[edge, 0] + (rows - start[edge, 1]) * step[edge, 0] / step[edge, 1]
        np.bitwise_xor.at(crossings, (rows, np.ceil(x).clip(0, width).astype(int)), 1)
    return np.bitwise_xor.accumulate(crossings, axis=1)[:, :width].astype(bool)


def project_mask(matrix: Array, mask: Array, camera_wh: Size) -> Array:
    return fill_blocks(project_blocks(matrix, trace_blocks(mask), camera_wh), camera_wh)
