"""Training crops that imitate every way of marking a space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.crops import Cropper, CropRule
from parksight_core.lots import click_sides
from pklot_tf.general.augmentation import find_foliage, weathered

_HABITS = {"polygon": 0.45, "box": 0.13, "part of the car": 0.3, "click": 0.12}
_SPACE_M, _CAR_HEIGHT_M = np.array([2.5, 5.0]), 1.4


def _car_axes(outlines: Array) -> Array:
    """For each space, three vectors in the picture: across it, along it, and up by a car's height.

    Of the two ways that a 2.5 x 5 m space could lie, the one that needs less foreshortening wins.
    """
    sides = geometry.edges(outlines)
    sides = (sides[:, :2] - sides[:, 2:]) / 2
    options = np.stack([sides, sides[:, ::-1]], axis=1)
    most, least = np.moveaxis(np.linalg.svd(options / _SPACE_M[:, None], compute_uv=False), -1, 0)
    best = np.arange(len(outlines)), (least / most).argmax(axis=1)
    height = _CAR_HEIGHT_M * np.sqrt(most[best] ** 2 - least[best] ** 2)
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


def _as_marked(
    outlines: Array, axes: Array, clicks: Array, hidden: Array, rng: np.random.Generator
) -> Array:
    """Each outline as someone with a random habit, and a less than steady hand, would mark it.

    Squares and clicks go where the car would be seen. Only a polygon can say that a space is
    empty when a neighbour's car is all that shows in it.
    """
    count, side = len(outlines), np.sqrt(geometry.signed_area(outlines))

    def on_the_car(across: float, along: float) -> Array:
        place = rng.uniform([-across, -along, 0.1], [across, along, 0.7], (count, 3))
        return outlines.mean(axis=1) + (place[..., None] * axes).sum(axis=1)

    habits = np.where(hidden, 0, rng.choice(len(_HABITS), count, p=list(_HABITS.values())))
    marked = np.stack(
        [
            outlines,
            geometry.bounding_boxes(outlines),
            geometry.squares(on_the_car(0.12, 0.33), side * rng.uniform(0.45, 1.15, count)),
            geometry.squares(on_the_car(0.08, 0.15), clicks),
        ]
    )[habits, np.arange(count)]
    # Slips are measured within the true space, so that they never land on a neighbour.
    slip = np.clip(rng.normal(0, 0.07, (count, 2, 1)), -0.18, 0.18)
    shift = (slip * axes[:, :2]).sum(axis=1, keepdims=True)
    marked = geometry.grown(marked, np.exp(rng.normal(0, 0.12, (count, 1, 1)))) + shift
    shortest = np.linalg.norm(geometry.edges(marked), axis=-1).min(axis=1)[:, None, None]
    shaky = marked + shortest * rng.normal(0, 0.06, (count, 4, 2))
    return np.where(geometry.is_convex(shaky)[:, None, None], shaky, marked)


@dataclass(frozen=True, eq=False)
class Scene:
    """A decoded frame and its labelled spaces."""

    image: Array
    outlines: Array
    labels: Array
    click_sides: Array
    car_axes: Array
    hidden: Array

    @classmethod
    def of(cls, image: Array, outlines: Array, labels: Array) -> "Scene":
        clicks, axes = click_sides(outlines.mean(axis=1), size_of(image)), _car_axes(outlines)
        return cls(image, outlines, labels, clicks, axes, _hidden_by_cars(outlines, labels, axes))


@dataclass
class HabitSampler:
    """Gives the batch of any step: sites drawn by `shares`, and in each both states evenly."""

    sites: Sequence[Sequence[Scene]]
    shares: Sequence[float]
    rule: CropRule
    batch: int
    seed: int

    def __post_init__(self) -> None:
        self._scenes = [scene for site in self.sites for scene in site]
        pictures = [scene.image for scene in self._scenes]
        self._foliage = find_foliage(pictures, self.rule.size, np.random.default_rng(self.seed))
        self._scene_of = np.repeat(range(len(self._scenes)), [len(s.labels) for s in self._scenes])
        self._labels, *self._marks = (
            np.concatenate([getattr(scene, column) for scene in self._scenes])
            for column in ("labels", "outlines", "car_axes", "click_sides", "hidden")
        )
        chances = []
        for site, share in zip(self.sites, self.shares, strict=True):
            labels = np.concatenate([scene.labels for scene in site])
            # Not quite evenly: a handful of one state must not fill half of a site's share.
            weights = np.bincount(labels)[labels] ** -0.75
            chances.append(share * weights / weights.sum())
        self._cumulative = np.cumsum(np.concatenate(chances))

    def __call__(self, step: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([self.seed, step])
        chosen = np.searchsorted(self._cumulative, rng.uniform(0, self._cumulative[-1], self.batch))
        outlines, axes, clicks, hidden = (column[chosen] for column in self._marks)
        windows = self.rule.windows(_as_marked(outlines, axes, clicks, hidden, rng))
        turns = np.where(rng.random(self.batch) < 0.25, rng.integers(4, size=self.batch), 0)
        windows = geometry.starting_at(windows, turns)
        mirrored = rng.random((self.batch, 1, 1)) < 0.5
        cropper = Cropper(np.where(mirrored, windows[:, [1, 0, 3, 2]], windows), self.rule.size)
        crops = [
            weathered(
                cropper(self._scenes[scene].image, slice(index, index + 1))[0], rng, self._foliage
            )
            for index, scene in enumerate(self._scene_of[chosen])
        ]
        return np.stack(crops), self._labels[chosen]
