"""Labelled pictures, with the geometry that training needs to mark spaces and to draw in them."""

from dataclasses import dataclass

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.lots import click_sides

SPACE_M = np.array([2.5, 5.0])
CAR_HEIGHT_M = 1.4


def _car_axes(outlines: Array) -> Array:
    """For each space, three vectors in the picture: across it, along it, and up by a car's height.

    Of the two ways that a 2.5 x 5 m space could lie, the one that needs less foreshortening wins.
    """
    sides = geometry.edges(outlines)
    sides = (sides[:, :2] - sides[:, 2:]) / 2
    options = np.stack([sides, sides[:, ::-1]], axis=1)
    most, least = np.moveaxis(np.linalg.svd(options / SPACE_M[:, None], compute_uv=False), -1, 0)
    best = np.arange(len(outlines)), (least / most).argmax(axis=1)
    height = CAR_HEIGHT_M * np.sqrt(most[best] ** 2 - least[best] ** 2)
    return np.concatenate([options[best], height[:, None, None] * [0, -1]], axis=1)


def _hidden_by_cars(outlines: Array, labels: Array, axes: Array) -> Array:
    """The empty spaces in whose middle the camera sees a neighbour's car."""
    middles = outlines.mean(axis=1) + 0.4 * axes[:, 2]
    hidden = np.zeros(len(outlines), bool)
    for footprint, up in zip(
        geometry.grown(outlines, 0.85)[labels == 1], axes[labels == 1, 2], strict=True
    ):
        for share in (0, 0.5, 1):
            hidden |= geometry.contains(footprint + share * up, middles)
    return hidden & (labels == 0)


@dataclass(frozen=True, eq=False)
class Scene:
    """A decoded picture and its labelled spaces. `contrast` is 1 on a clear day."""

    image: Array
    outlines: Array
    labels: Array
    click_sides: Array
    car_axes: Array
    hidden: Array
    overhead: bool
    contrast: float

    @classmethod
    def of(cls, image: Array, outlines: Array, labels: Array, overhead: bool = False) -> "Scene":
        clicks, axes = click_sides(outlines.mean(axis=1), size_of(image)), _car_axes(outlines)
        if overhead:
            axes[:, 2] = 0
            clicks = np.minimum(clicks, 1.5 * np.linalg.norm(axes[:, 0], axis=1))
        hidden = _hidden_by_cars(outlines, labels, axes)
        contrast = float(np.clip(image[::8, ::8, 1].std() / 45, 0.5, 1))
        return cls(image, outlines, labels, clicks, axes, hidden, overhead, contrast)
