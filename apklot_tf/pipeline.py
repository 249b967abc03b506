"""The paper's Algorithm 1, and the files that its steps leave."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from apklot_tf.camera.homography import Homography, fit_points_file
from apklot_tf.camera.pose import CameraPose
from apklot_tf.outlines import Block, fill_blocks, project_blocks, trace_blocks
from apklot_tf.records.datasets import BLOCK_LABEL
from apklot_tf.satellite import Satellite, open_satellite
from apklot_tf.segmenter import Segmenter
from apklot_tf.stalls import find_stalls, lot_of, seen_by_camera
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.console import log
from parksight_core.drawing import STATE_COLOURS, outlined, tinted
from parksight_core.errors import ParksightError
from parksight_core.files import check_not_input, write_json, written_from
from parksight_core.images import read_image, read_mask_of, write_image, write_mask
from parksight_core.labelme import Shape, write_labelme
from parksight_core.litert import BUNDLED
from parksight_core.lots import SAME_SHAPE_WITHIN, Lot


def _write_blocks(path: Path, blocks: list[Block], image_file: Path, size_wh: Size) -> None:
    shapes = [Shape(BLOCK_LABEL, "polygon", b.single_ring().clip(0, size_wh)) for b in blocks]
    write_labelme(path, shapes, written_from(path, image_file), size_wh)


def check_outputs(images: Sequence[Path], out: Path) -> None:
    """Results are named after their images, and must replace neither inputs nor each other."""
    stems = Counter(image.stem.lower() for image in set(images))
    if repeated := [stem for stem, count in stems.items() if count > 1]:
        raise ParksightError(
            f"two images are called {repeated[0]}; segment them to separate folders"
        )
    check_not_input([out / f"{image.stem}.png" for image in images], images)
    for image in images:
        # Earlier results come with an overlay; a labelme file without one is a person's work.
        polygons = out / f"{image.stem}.json"
        if polygons.exists() and not (out / f"{image.stem}.overlay.jpg").exists():
            raise ParksightError(f"{polygons}: would be overwritten; choose another --out")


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
) -> tuple[Array, Homography | None]:
    """The matrix from point pairs or from camera parameters, and the pairs' fit."""
    if points and not pose_file:
        fit = fit_points_file(points)
        if fit.suspects:
            raise ParksightError(f"{points}: {fit.warning}")
        return fit.matrix, fit
    if points or not pose_file:
        raise ParksightError("give either --points or --camera-parameters")
    pose = CameraPose.load(pose_file)
    scale = geometry.scaling(pose.image_size, camera_wh)
    if abs(scale[0, 0] / scale[1, 1] - 1) > SAME_SHAPE_WITHIN:
        sizes = "{}x{}, but the camera's picture is {}x{}".format(*pose.image_size, *camera_wh)
        raise ParksightError(f"{pose_file}: image_size is {sizes}")
    return scale @ pose.matrix(satellite.resolution), None


def project(
    satellite_file: Path,
    camera_file: Path,
    out: Path,
    points: Path | None = None,
    camera_parameters: Path | None = None,
    model: str | Path = BUNDLED,
    mask: Path | None = None,
    metres_per_pixel: float | None = None,
) -> dict[str, Any]:
    """Algorithm 1: the homography, the satellite's blocks, and those blocks in the camera."""
    names = ("satellite_mask.png", "camera_mask.png", "camera_overlay.jpg", "camera_blocks.json")
    satellite_mask, camera_mask, overlay, polygons = outputs = [out / name for name in names]
    check_not_input(outputs, [satellite_file, camera_file, mask])
    satellite, camera = open_satellite(satellite_file, metres_per_pixel), read_image(camera_file)
    matrix, fit = camera_homography(satellite, size_of(camera), points, camera_parameters)
    if mask:
        found = read_mask_of(mask, satellite.image, satellite_file)
    else:
        found = Segmenter.load(model).mask(satellite.image, satellite.resolution)
    blocks = project_blocks(matrix, trace_blocks(found), size_of(camera))
    seen = fill_blocks(blocks, size_of(camera))
    write_mask(satellite_mask, found)
    write_mask(camera_mask, seen)
    write_image(overlay, tinted(camera, seen))
    _write_blocks(polygons, blocks, camera_file, size_of(camera))
    homography = fit.to_json() if fit else {"matrix": matrix.tolist()}
    return {"blocks": len(blocks), **homography, **satellite.about()}


def propose_lot(
    satellite_file: Path,
    camera_file: Path | None = None,
    points: Path | None = None,
    camera_parameters: Path | None = None,
    model: str | Path = BUNDLED,
    metres_per_pixel: float | None = None,
    overlay: Path | None = None,
) -> tuple[Lot, dict[str, Any]]:
    """A lot of the stalls found, on the satellite image or in the camera's view."""
    if not camera_file and (points or camera_parameters):
        raise ParksightError("to propose spaces in a camera's view, give its picture with --camera")
    check_not_input([overlay], [satellite_file, camera_file])
    satellite = open_satellite(satellite_file, metres_per_pixel)
    picture = read_image(camera_file) if camera_file else satellite.image
    size = size_of(picture)
    matrix, fit = None, None
    if camera_file:
        matrix, fit = camera_homography(satellite, size, points, camera_parameters)
    found, _ = find_stalls(Segmenter.load(model), satellite)
    kept = found if matrix is None else seen_by_camera(found, matrix, size)
    unsure = np.zeros(len(kept), bool)
    if fit and kept:
        unsure = fit.is_unsure(np.array([found[name] for name in kept]))
    if not kept:
        log.warning("found no spaces%s", " that the camera can see" if found else "")
    lot = lot_of(kept, camera_file or satellite_file, size)
    if overlay:
        drawn = outlined(picture, lot.outlines[~unsure])
        write_image(overlay, outlined(drawn, lot.outlines[unsure], STATE_COLOURS["unknown"]))
    return lot, {
        "spaces": len(kept),
        "left_out": len(found) - len(kept),
        "unsure": list(compress(kept, unsure)),
        "warning": fit.warning if fit else "",
        **satellite.about(),
    }
