"""The paper's Algorithm 1, and the files that its steps leave."""

from pathlib import Path
from typing import Any

import numpy as np

from apklot_tf.datasets import BLOCK_LABEL
from apklot_tf.homography import CameraPose, fit_points_file
from apklot_tf.outlines import Block, fill_blocks, project_blocks, trace_blocks
from apklot_tf.satellite import Satellite
from apklot_tf.segmenter import Segmenter
from parksight_core.arrays import Array, Size, size_of
from parksight_core.console import log
from parksight_core.drawing import tinted
from parksight_core.errors import ParksightError
from parksight_core.files import write_json, written_from
from parksight_core.images import write_image, write_mask
from parksight_core.labelme import Shape, write_labelme
from parksight_core.lots import SAME_SHAPE_WITHIN
from parksight_core import geometry


def _write_blocks(path: Path, blocks: list[Block], image_file: Path, size_wh: Size) -> None:
    shapes = [Shape(BLOCK_LABEL, "polygon", b.single_ring().clip(0, size_wh)) for b in blocks]
    write_labelme(path, shapes, written_from(path, image_file), size_wh)


def segment_to_files(
    segmenter: Segmenter, satellite: Satellite, image_file: Path, out: Path
) -> dict[str, Any]:
    mask = segmenter.mask(satellite.image, satellite.resolution)
    blocks, stem = trace_blocks(mask), image_file.stem
    write_mask(out / f"{stem}.png", mask)
    write_image(out / f"{stem}.overlay.jpg", tinted(satellite.image, mask))
    _write_blocks(out / f"{stem}.json", blocks, image_file, size_of(mask))
    if satellite.to_degrees:
        write_json(out / f"{stem}.geojson", satellite.geojson(blocks))
    share = np.count_nonzero(mask) / mask.size
    return {"image": str(image_file), "blocks": len(blocks), "share": share, **satellite.about()}


def camera_homography(
    satellite: Satellite, camera_wh: Size, points: Path | None, pose_file: Path | None
) -> dict[str, Any]:
    """From point pairs or from camera parameters, as `Homography.to_json` gives it."""
    if points and not pose_file:
        homography = fit_points_file(points)
        for number in homography.misclicked:
            log.warning("%s: pair %d looks mis-clicked, and is left out", points, number)
        return homography.to_json()
    if points or not pose_file:
        raise ParksightError("give either --points or --camera-parameters")
    pose = CameraPose.load(pose_file)
    scale = geometry.scaling(pose.image_size, camera_wh)
    if abs(scale[0, 0] / scale[1, 1] - 1) > SAME_SHAPE_WITHIN:
        sizes = "{}x{}, but the camera's picture is {}x{}".format(*pose.image_size, *camera_wh)
        raise ParksightError(f"{pose_file}: image_size is {sizes}")
    return {"matrix": (scale @ pose.matrix(satellite.resolution)).tolist()}


def project_to_files(
    mask: Array, matrix: Array, camera: Array, camera_file: Path, out: Path
) -> dict[str, Any]:
    blocks = project_blocks(matrix, trace_blocks(mask), size_of(camera))
    camera_mask = fill_blocks(blocks, size_of(camera))
    write_mask(out / "satellite_mask.png", mask)
    write_mask(out / "camera_mask.png", camera_mask)
    write_image(out / "camera_overlay.jpg", tinted(camera, camera_mask))
    _write_blocks(out / "camera_blocks.json", blocks, camera_file, size_of(camera))
    return {"blocks": len(blocks), "share": float(camera_mask.mean())}
