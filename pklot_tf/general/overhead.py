"""Spaces and vehicles seen from straight above, from pictures with a box on each vehicle."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parksight_core import geometry, labelme
from parksight_core.arrays import Array, size_of
from parksight_core.crops import Cropper
from parksight_core.errors import ParksightError, reading
from parksight_core.files import files_under, read_json, read_text
from parksight_core.images import IMAGE_SUFFIXES, read_image
from pklot_tf.general.scenes import Scene

_CUTOUT_SIZE = 40
_LONG_VEHICLE = 3.2  # times its width


@dataclass(frozen=True, eq=False)
class Overhead:
    """One picture's spaces, and its cars and long vehicles cut out, each pointing up or down."""

    scene: Scene
    cars: Array
    long_vehicles: Array


def _sides(boxes: Array) -> Array:
    return boxes[:, 2] - boxes[:, 0]


def _straight(boxes: Array, size_wh: Array) -> Array:
    """The boxes that their vehicles fill: those that lie along an axis, and are whole."""
    long_enough = _sides(boxes).max(axis=1) > 1.9 * _sides(boxes).min(axis=1)
    return boxes[long_enough & ((boxes > 1) & (boxes < size_wh - 1)).all(axis=(1, 2))]


def _overhead(image: Array, spaces: Array, labels: Array, boxes: Array) -> Overhead:
    boxes = _straight(boxes, np.array(size_of(image)))
    width, height = _sides(boxes).T
    cutouts = Cropper(geometry.starting_at(boxes, (width > height) * 1), _CUTOUT_SIZE)(image)
    long = np.maximum(width, height) > _LONG_VEHICLE * np.minimum(width, height)
    return Overhead(Scene.of(image, spaces, labels, overhead=True), cutouts[~long], cutouts[long])


def _covered_share(spaces: Array, boxes: Array) -> Array:
    """How much of each space's bounding box lies under vehicles."""
    bounds = geometry.bounding_boxes(spaces)[:, None]
    shared = np.minimum(bounds[..., 2, :], boxes[:, 2]) - np.maximum(bounds[..., 0, :], boxes[:, 0])
    return np.maximum(shared, 0).prod(axis=-1).sum(axis=1) / _sides(bounds[:, 0]).prod(axis=1)


def _quads(path: Path) -> Array:
    return geometry.as_quads([s.outline() for s in labelme.shapes_of(read_json(path), path)])


def read_stall_tiles(folder: Path) -> Iterator[Overhead]:
    """The tiles in the `train.txt` of a Pascal dataset with labelme `stalls/` and `cars/`."""
    pascal = folder / "PASCAL_format"
    for name in read_text(pascal / "ImageSets" / "Segmentation" / "train.txt").split():
        image = read_image(pascal / "JPEGImages" / f"{name}.jpg")
        stalls = _quads(folder / "stalls" / f"{name}.json")
        cars = geometry.bounding_boxes(_quads(folder / "cars" / f"{name}.json"))
        taken = np.array([geometry.contains(stall, cars.mean(axis=1)).any() for stall in stalls])
        # The rest are in doubt. Cars that a tile's edge cuts often have no box.
        sure = taken | (_covered_share(stalls, cars) < 0.15)
        sure &= ((stalls > 3) & (stalls < np.array(size_of(image)) - 3)).all(axis=(1, 2))
        if sure.any():
            yield _overhead(image, stalls[sure], taken[sure] * 1, cars)


def _spaces_on_a_road(boxes: Array, size_wh: Array) -> tuple[Array, Array]:
    """Spaces under each vehicle (several under a bus), and on the free road before and behind."""
    taken, free = [], []
    for box in _straight(boxes, size_wh):
        sides, centre = box[2] - box[0], box.mean(axis=0)
        along = np.eye(2)[sides.argmax()]
        width, length = sides.min(), sides.max()
        half = width * (0.6 + 0.55 * along)
        reach = max(length / 2 - half.max(), 0)
        for offset in np.linspace(-reach, reach, round(length / half.max()) - 1):
            taken.append([centre + offset * along - half, centre + offset * along + half])
        for offset in np.array([-3.5, -1.3, 1.3, 3.5]) * half.max():
            middle = centre + (offset + np.sign(offset) * length / 2) * along
            free.append([middle - half, middle + half])
    corners = np.reshape(taken + free, (-1, 2, 2))
    spaces = geometry.box_corners(corners[:, 0], corners[:, 1])
    labels = (np.arange(len(spaces)) < len(taken)) * 1
    usable = (labels == 1) | (_covered_share(spaces, boxes) == 0)
    usable &= ((spaces > 0) & (spaces < size_wh)).all(axis=(1, 2))
    return spaces[usable], labels[usable]


def read_street_frames(folder: Path) -> Iterator[Overhead]:
    """Pictures of streets, each beside a text file of YOLO boxes."""
    pictures = list(files_under(folder, IMAGE_SUFFIXES))
    if not pictures:
        raise ParksightError(f"{folder}: holds no pictures")
    for picture in pictures:
        image, path = read_image(picture), picture.with_suffix(".txt")
        with reading(path, "a file of YOLO boxes"):
            rows = np.array(read_text(path).split(), float).reshape(-1, 5)
        size_wh = np.array(size_of(image))
        centres, halves = rows[:, 1:3] * size_wh, rows[:, 3:] * size_wh / 2
        boxes = geometry.box_corners(centres - halves, centres + halves)
        spaces, labels = _spaces_on_a_road(boxes, size_wh)
        if len(spaces):
            yield _overhead(image, spaces, labels, boxes)
