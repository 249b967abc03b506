"""Camera views rendered from satellite tiles through known cameras, for want of real pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from apklot_tf.camera.evaluation import COLUMNS, OPTIONAL_COLUMNS, RENDERED
from apklot_tf.camera.homography import write_points
from apklot_tf.camera.pose import CameraPose
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.console import progress
from parksight_core.errors import ParksightError
from parksight_core.images import write_image, write_mask
from parksight_core.tables import read_table, write_table

CAMERA_SIZE = (1280, 720)
_SKY, _UNMAPPED_GROUND = (175, 200, 225), (96, 104, 92)


@dataclass(frozen=True, eq=False)
class View:
    image: Array
    mask: Array
    pairs: Array


def random_pose(size_wh: Size, metres_per_pixel: float, rng: np.random.Generator) -> CameraPose:
    """On a mast or roof at the tile's edge, looking at its middle from 25 to 45 degrees."""
    heading, tilt = rng.uniform(0, 360), rng.uniform(25, 45)
    distance = min(size_wh) * rng.uniform(0.5, 0.7)
    x = size_wh[0] / 2 - distance * np.sin(np.radians(heading))
    y = size_wh[1] / 2 + distance * np.cos(np.radians(heading))
    height = distance * metres_per_pixel * np.tan(np.radians(tilt))
    return CameraPose(CAMERA_SIZE, (x, y), height, heading, tilt, rng.uniform(60, 80))


def render_view(
    image: Array, mask: Array, matrix: Array, rng: np.random.Generator, noise_px: float
) -> View:
    """Traces a ray for every pixel, so it shares no code with the projection that it tests."""
    width, height = CAMERA_SIZE
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5
    rays = geometry.homogeneous(np.linalg.inv(matrix), pixels)
    in_front = rays[..., 2:] > 1e-12
    ground = np.where(in_front, rays[..., :2] / np.where(in_front, rays[..., 2:], 1), -9)
    samples = (ground.clip(-9, 32_000) - 0.5).astype(np.float32)
    x, y = samples[..., 0], samples[..., 1]
    picture = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderValue=_UNMAPPED_GROUND)
    picture[~in_front[..., 0]] = _SKY
    seen_mask = cv2.remap(mask.astype(np.uint8) * 255, x, y, cv2.INTER_LINEAR) > 127
    on_tile = ((ground > 0) & (ground < size_of(image))).all(axis=-1)
    candidates = rng.permutation(np.concatenate([ground, pixels], axis=-1)[on_tile][::97])[:60]
    pairs = _spread_out(candidates, 8)
    return View(picture, seen_mask, pairs + rng.normal(0, noise_px, pairs.shape))


def _spread_out(candidates: Array, count: int) -> Array:
    """As a careful person picks points: each far from those already picked."""
    chosen = candidates[:1]
    while len(chosen) < count:
        gaps = np.linalg.norm(candidates[:, None, 2:] - chosen[:, 2:], axis=-1).min(axis=1)
        chosen = np.vstack([chosen, candidates[gaps.argmax()]])
    return chosen


def render_pairs(
    tiles: Iterable[tuple[Array, Array, float]], out: Path, views: int, noise_px: float, seed: int
) -> Path:
    """From (image, mask, metres per pixel) tiles, write views and their pairs file."""
    listing = out / "pairs.csv"
    if listing.exists() and not all(
        RENDERED in row["camera"] for row in read_table(listing, COLUMNS)
    ):
        raise ParksightError(f"{listing}: lists pairs that were not rendered; choose another --out")
    rng, rows = np.random.default_rng(seed), []
    for number, (image, mask, resolution) in enumerate(progress(tiles, "Rendering", "tiles")):
        tile = f"tile{number:03}"
        write_image(out / f"{tile}.png", image)
        write_mask(out / f"{tile}-mask.png", mask)
        for index in range(views):
            matrix = random_pose(size_of(image), resolution, rng).matrix(resolution)
            view, name = render_view(image, mask, matrix, rng, noise_px), f"{tile}{RENDERED}{index}"
            write_image(out / f"{name}.jpg", view.image)
            write_mask(out / f"{name}-mask.png", view.mask)
            write_points(out / f"{name}.csv", view.pairs)
            files = [f"{tile}.png", f"{name}.jpg", f"{name}.csv", f"{name}-mask.png"]
            rows.append([*files, f"{tile}-mask.png", round(resolution, 6)])
    if not rows:
        raise ParksightError("there are no test images to render")
    write_table(listing, (*COLUMNS, *OPTIONAL_COLUMNS), rows)
    return listing
