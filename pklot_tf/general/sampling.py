"""Training batches: spaces of many sites, marked by any habit, with any vehicle, in any weather."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.crops import CropRule
from pklot_tf.general import vehicles
from pklot_tf.general.augmentation import spoilt
from pklot_tf.general.marking_noise import HABITS, as_marked, moved_aside
from pklot_tf.general.obstructions import find_foliage, half_plane
from pklot_tf.general.scenes import Scene

# Each is a share of the crops.
_DRAWN_FROM_OVERHEAD, _DRAWN_FROM_ASIDE = 0.3, 0.05
_GROUND_MARKS, _PASSERS_BY, _CUT_BY_THE_EDGE, _BADLY_PARKED = 0.15, 0.04, 0.06, 0.15
_ECHO_AFTER = 200  # steps


def _beyond_a_frame(side: int, rng: np.random.Generator) -> Array:
    """What one edge of the frame cuts off, or all four if the camera is very near."""
    if rng.random() < 0.6:
        return half_plane(side, rng.uniform(-0.08, 0.35), rng) > 0
    outside = np.ones((side, side), bool)
    top, left, bottom, right = np.maximum(rng.uniform(-0.15, 0.33, 4) * side, 0).astype(int)
    outside[top : side - bottom, left : side - right] = False
    return outside


@dataclass
class Sampler:
    """Gives the batch of any step: sites drawn by `shares`, and in each both states evenly.

    A target is the probabilities of empty, occupied and unseen.
    """

    sites: Sequence[Sequence[Scene]]
    shares: Sequence[float]
    fleet: vehicles.Fleet
    rule: CropRule
    batch: int
    seed: int

    def __post_init__(self) -> None:
        self._scenes = [scene for site in self.sites for scene in site]
        pictures = [scene.image for scene in self._scenes]
        self._foliage = find_foliage(pictures, self.rule.size, np.random.default_rng(self.seed))
        self._scene_of = np.repeat(range(len(self._scenes)), [len(s.labels) for s in self._scenes])
        self._columns = [
            np.concatenate([getattr(scene, column) for scene in self._scenes])
            for column in ("labels", "outlines", "car_axes", "click_sides", "hidden")
        ]
        chances = []
        for site, share in zip(self.sites, self.shares, strict=True):
            labels = np.concatenate([scene.labels for scene in site])
            # Not quite evenly: a handful of one state must not fill half of a site's share.
            weights = np.bincount(labels)[labels] ** -0.75
            # These are only ever polygons. Unweighted, they teach that a car in one means empty.
            weights[np.concatenate([scene.hidden for scene in site])] *= HABITS["polygon"]
            chances.append(share * weights / weights.sum())
        self._cumulative = np.cumsum(np.concatenate(chances))
        self._remembered = lru_cache(2 * _ECHO_AFTER + 10)(self._draw)

    def __call__(self, step: int) -> tuple[Array, Array]:
        """Half new, and half an earlier step's in a mirror: drawing costs much of a step's time."""
        earlier, earlier_targets = self._remembered(step)
        crops, targets = self._remembered(step + _ECHO_AFTER)
        return np.vstack([crops, earlier[:, :, ::-1]]), np.vstack([targets, earlier_targets])

    def _draw(self, number: int) -> tuple[Array, Array]:
        rng, count = np.random.default_rng([self.seed, number]), self.batch // 2
        chosen = np.searchsorted(self._cumulative, rng.uniform(0, self._cumulative[-1], count))
        labels, outlines, axes, clicks, hidden = (column[chosen] for column in self._columns)
        scenes = [self._scenes[index] for index in self._scene_of[chosen]]
        overhead = np.array([scene.overhead for scene in scenes])
        # Only from overhead: from aside, that is just how a neighbour's car looks.
        careless = overhead & (labels == 1) & (rng.random(count) < _BADLY_PARKED)
        outlines = np.where(careless[:, None, None], moved_aside(outlines, axes, rng), outlines)
        windows = self.rule.windows(as_marked(outlines, axes, clicks, hidden | careless, rng))
        turned = overhead | (rng.random(count) < 0.2)
        windows = geometry.starting_at(windows, turned * rng.integers(4, size=count))
        mirrored = rng.random((count, 1, 1)) < 0.5
        windows = np.where(mirrored, windows[:, [1, 0, 3, 2]], windows)
        cropper, crops, targets = self.rule.cropper(windows), [], []
        for index, scene in enumerate(scenes):
            crop, label = cropper(scene.image, slice(index, index + 1))[0], labels[index]
            outside = cropper.outside(index, scene.image)
            if rng.random() < _CUT_BY_THE_EDGE:
                outside |= _beyond_a_frame(len(crop), rng)
            canvas = vehicles.Canvas.of(crop, windows[index], outlines[index], axes[index], rng)
            if rng.random() < _GROUND_MARKS and label == 0 and not hidden[index]:
                vehicles.with_ground_marks(canvas, rng)
            if rng.random() < _PASSERS_BY:
                vehicles.with_passers_by(canvas, rng)
            drawn = _DRAWN_FROM_OVERHEAD if scene.overhead else _DRAWN_FROM_ASIDE
            if rng.random() < 0.6 * drawn:
                self.fleet.park_beside(canvas, scene.overhead, rng)
            if rng.random() < (0.25 * drawn if label else drawn):
                self.fleet.park_in(canvas, scene.overhead, rng)
                label = 1
            crop, unseen = spoilt(crop, label, rng, self._foliage, scene.contrast, outside)
            crops.append(crop)
            targets.append([(1 - label) * (1 - unseen), label * (1 - unseen), unseen])
        return np.stack(crops), np.array(targets, np.float32)
