"""The synthetic car park, saved in PKLot's and in APKLOT's layout."""

from pathlib import Path

import numpy as np
from lxml import etree

from apklot_tf.camera.pose import CameraPose
from apklot_tf.records.datasets import fill_outlines
from parksight.demo.scenery import METRES_PER_PIXEL, PLAN_SIDE, CarPark
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.files import write_bytes
from parksight_core.images import write_image, write_mask
from parksight_core.labelme import Shape, write_labelme

CAMERAS = {
    "SYNTHETIC-A": CameraPose((960, 540), (215, 400), 19, -4, 43, 74),
    "SYNTHETIC-B": CameraPose((960, 540), (20, 30), 21, 133, 43, 76),
}
_WEATHERS = ("Sunny", "Cloudy", "Rainy")


def pklot_xml(outlines: Array, occupied: Array) -> bytes:
    parking = etree.Element("parking", id="synthetic")
    for number, (outline, state) in enumerate(zip(outlines, occupied, strict=True), 1):
        space = etree.SubElement(parking, "space", id=str(number), occupied=str(int(state)))
        contour = etree.SubElement(space, "contour")
        for x, y in outline:
            etree.SubElement(contour, "point", x=f"{x:.0f}", y=f"{y:.0f}")
    return etree.tostring(parking, pretty_print=True)


def draw_pklot(folder: Path, days: int = 6, frames_a_day: int = 8, seed: int = 0) -> None:
    park, rng = CarPark.random(seed), np.random.default_rng(seed)
    for camera, pose in CAMERAS.items():
        for day, hour in np.ndindex(days, frames_a_day):
            weather, date = _WEATHERS[day % len(_WEATHERS)], f"2024-03-{day + 1:02}"
            stem = folder / camera / weather / date / f"{date}_{8 + hour:02}_00_00"
            occupied = rng.random(len(park.stalls)) < rng.uniform(0.3, 0.75)
            write_image(stem.with_suffix(".jpg"), park.from_camera(pose, occupied, rng, weather))
            write_bytes(stem.with_suffix(".xml"), pklot_xml(park.outlines_from(pose), occupied))


def draw_apklot(folder: Path, train: int = 12, held_out: int = 2, seed: int = 0) -> None:
    rng, pascal, size = (
        np.random.default_rng(seed),
        folder / "PASCAL_format",
        (PLAN_SIDE, PLAN_SIDE),
    )
    for listing, count in (("train", train), ("trainval", held_out), ("val", held_out)):
        names = [f"synthetic {listing} {number}" for number in range(count)]
        write_bytes(pascal / f"ImageSets/Segmentation/{listing}.txt", "\r\n".join(names).encode())
        for name in names:
            park = CarPark.random(int(rng.integers(1 << 30)), rng.uniform(0, 180))
            image = park.from_above(rng.random(len(park.stalls)) < 0.5, rng)
            write_image(pascal / f"JPEGImages/{name}.jpg", image)
            write_mask(
                pascal / f"SegmentationClass/{name}.png", fill_outlines(list(park.stalls), size)
            )
            shapes = [Shape("stall", "polygon", stall) for stall in park.stalls]
            write_labelme(folder / f"stalls/{name}.json", shapes, f"{name}.jpg", size)


def matching_points(park: CarPark, pose: CameraPose) -> Array:
    """Corners of painted stalls, in the view from above and in the camera's."""
    above = park.stalls[[0, 9, 29, 20, 14, 25], [0, 1, 2, 3, 0, 3]]
    return np.hstack([above, geometry.transform(pose.matrix(METRES_PER_PIXEL), above)])
