"""Training crops that imitate every way of marking a space, and every kind of day."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.crops import Cropper, CropRule
from parksight_core.learning import lighting
from parksight_core.lots import click_sides

_HABITS = {"polygon": 0.5, "box": 0.17, "tight box": 0.18, "click": 0.15}


def _as_marked(outlines: Array, clicks: Array, rng: np.random.Generator) -> Array:
    """Each outline as someone with a random habit, and a less than steady hand, would mark it."""
    count, centres = len(outlines), outlines.mean(axis=1)
    side = np.sqrt(geometry.signed_area(outlines))
    marked = np.stack(
        [
            outlines,
            geometry.bounding_boxes(outlines),
            geometry.squares(centres, side * rng.uniform(0.55, 1.1, count)),
            geometry.squares(centres, clicks),
        ]
    )[rng.choice(len(_HABITS), count, p=list(_HABITS.values())), np.arange(count)]
    # Slips are measured within the true space, so that they never land on a neighbour.
    slip = np.clip(rng.normal(0, 0.08, (count, 2, 1)), -0.2, 0.2)
    shift = (slip * geometry.edges(outlines)[:, :2]).sum(axis=1, keepdims=True)
    marked = geometry.grown(marked, np.exp(rng.normal(0, 0.12, (count, 1, 1)))) + shift
    shortest = np.linalg.norm(geometry.edges(marked), axis=-1).min(axis=1)[:, None, None]
    shaky = marked + shortest * rng.normal(0, 0.06, (count, 4, 2))
    return np.where(geometry.is_convex(shaky)[:, None, None], shaky, marked)


def _with_branches(crop: Array, rng: np.random.Generator) -> Array:
    """Twigs, poles or foliage between the camera and the space."""
    side, picture = len(crop), crop.copy()
    if rng.random() < 0.5:
        bark = tuple(float(v) for v in rng.uniform(15, 120) * np.array([1.1, 1, 0.85]))
        for number in range(rng.integers(1, 14)):
            path = rng.uniform(0, side, 2) + np.cumsum(rng.normal(0, side / 3.5, (3, 2)), axis=0)
            width = int(rng.integers(1, side // 10)) if number < 2 else 1
            cv2.polylines(picture, [path.astype(np.int32)], False, bark, width, cv2.LINE_AA)
        return picture
    clumps = lighting.blotches(side, int(rng.integers(2, 5)), rng)
    leaves = lighting.blotches(side, int(rng.integers(side // 5, side // 2)), rng)
    density = clumps + rng.uniform(0.2, 1) * leaves
    hidden = np.quantile(density[::4, ::4], rng.uniform(0.45, 0.9))
    cover = np.clip((density - hidden) * 4, 0, 1).astype(np.float32)
    green = rng.uniform(30, 140) * np.array([rng.uniform(0.65, 1.2), 1, rng.uniform(0.4, 0.85)])
    texture = 1 + rng.uniform(0.15, 0.45) * lighting.blotches(side, side // 2, rng)
    foliage = np.clip(texture[..., None] * green.astype(np.float32), 0, 255).astype(np.uint8)
    return cv2.blendLinear(foliage, picture, cover, 1 - cover)


def weathered(crop: Array, rng: np.random.Generator) -> Array:
    if rng.random() < 0.3:
        crop = lighting.with_shadow(crop, rng)
    if rng.random() < 0.25:
        crop = _with_branches(crop, rng)
    return lighting.degraded(lighting.recoloured(crop, rng, grey=0.15, dark=0.15), rng, 0.3)


@dataclass(frozen=True, eq=False)
class Scene:
    """A decoded frame and its labelled spaces."""

    image: Array
    outlines: Array
    labels: Array
    click_sides: Array

    @classmethod
    def of(cls, image: Array, outlines: Array, labels: Array) -> "Scene":
        return cls(image, outlines, labels, click_sides(outlines.mean(axis=1), size_of(image)))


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
        self._scene_of = np.repeat(range(len(self._scenes)), [len(s.labels) for s in self._scenes])
        self._outlines, self._labels, self._clicks = (
            np.concatenate([getattr(scene, column) for scene in self._scenes])
            for column in ("outlines", "labels", "click_sides")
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
        windows = self.rule.windows(_as_marked(self._outlines[chosen], self._clicks[chosen], rng))
        turns = np.where(rng.random(self.batch) < 0.25, rng.integers(4, size=self.batch), 0)
        windows = geometry.starting_at(windows, turns)
        mirrored = rng.random((self.batch, 1, 1)) < 0.5
        cropper = Cropper(np.where(mirrored, windows[:, [1, 0, 3, 2]], windows), self.rule.size)
        crops = [
            weathered(cropper(self._scenes[scene].image, slice(index, index + 1))[0], rng)
            for index, scene in enumerate(self._scene_of[chosen])
        ]
        return np.stack(crops), self._labels[chosen]
