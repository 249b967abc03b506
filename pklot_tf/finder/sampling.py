"""Random training crops, cut from labelled views at the scales that the network works at."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.images import rescale
from parksight_core.learning import lighting
from pklot_tf.datasets.frames import UNLABELLED
from pklot_tf.finder import maps
from pklot_tf.finder.proposals import Proposals
from pklot_tf.finder.rows import find_rows
from pklot_tf.finder.targets import target_maps

_MASK_STRIDE = 4
_FAR_BAND = 0.12  # of the picture's height
_EDGE_CELLS = 12
_MOST_ENLARGEMENT = 2.4


class Labelling(Enum):
    """How many of a view's real spaces are labelled."""

    ALL = auto()
    MOST = auto()  # ACPDS leaves out those that are far, hidden or cut by the frame
    SOME = auto()  # PKLot has a few rows of a larger car park


@dataclass(frozen=True, eq=False)
class LabelledView:
    image: Array
    quads: Array
    labels: Array
    labelling: Labelling
    overhead: bool = False

    @classmethod
    def from_overhead(cls, image: Array, stalls: Array) -> "LabelledView":
        """A satellite image, which has every stall outlined and none marked empty or occupied."""
        return cls(image, stalls, np.full(len(stalls), UNLABELLED), Labelling.ALL, overhead=True)


def _beyond_row_ends(quads: Array) -> Array:
    """Where the next few spaces would lie if each row went on."""
    spaces = Proposals.of(quads, np.ones(len(quads)), np.zeros(len(quads)))
    ends = [(r[a], r[b]) for r in find_rows(spaces) if len(r) > 1 for a, b in ((0, 1), (-1, -2))]
    beyond = [
        quads[end] + steps * (spaces.centres[end] - spaces.centres[inner])
        for end, inner in ends
        for steps in (1, 2, 3)
    ]
    return np.array(beyond).reshape(-1, 4, 2)


def _fill(mask: Array, quads: Array, value: int) -> None:
    for quad in quads / _MASK_STRIDE:
        cv2.fillConvexPoly(mask, geometry.fixed_point(quad), value, shift=4)


def _known_ground(view: LabelledView) -> Array:
    """A small mask of where there is surely no unlabelled space."""
    small = rescale(view.image, 1 / _MASK_STRIDE)
    known = np.full(small.shape[:2], view.labelling is Labelling.ALL, np.uint8)
    if view.labelling is Labelling.MOST:
        # What was left out lies at the ends of rows, or in a band about the furthest labels.
        top, far = np.percentile(view.quads[..., 1], [0, 40]) / _MASK_STRIDE
        known[: max(round(top - _FAR_BAND * len(known)), 0)] = known[max(round(far), 0) :] = 1
        _fill(known, _beyond_row_ends(view.quads), 0)
        known[:, :_EDGE_CELLS] = known[:, -_EDGE_CELLS:] = known[-_EDGE_CELLS:] = 0
    _fill(known, geometry.grown(view.quads, 1.25), 1)
    if view.labelling is Labelling.SOME:
        aisle = round(2.5 * np.median(maps.sizes_of(view.quads)) / _MASK_STRIDE) | 1
        known[:] = cv2.morphologyEx(known, cv2.MORPH_CLOSE, np.ones((aisle, aisle), np.uint8))
    red, green, blue = cv2.split(cv2.blur(small, (5, 5)).astype(np.float32))
    foliage = ((green > 1.03 * red) & (green > 1.25 * blue)).astype(np.uint8)
    return np.maximum(known, cv2.erode(foliage, np.ones((5, 5), np.uint8)))


class _PreparedView:
    def __init__(self, view: LabelledView) -> None:
        self.view, self.sizes = view, maps.working_sizes(view.quads)
        self.known = _known_ground(view)
        self.halvings = [view.image]
        for _ in range(3):
            self.halvings.append(rescale(self.halvings[-1], 0.5))

    def busy_place(self, rng: np.random.Generator) -> Array:
        """The most detailed of a few random places: windows and road markings look like stalls."""
        image = self.halvings[2]
        places = (rng.random((3, 2)) * size_of(image)).astype(int)
        patches = (image[max(y - 12, 0) : y + 12, max(x - 12, 0) : x + 12, 1] for x, y in places)
        return places[np.argmax([patch.std() for patch in patches])] * 4.0

    def _warped(self, image: Array, matrix: Array, side: int, border: Sequence[int]) -> Array:
        """Any smaller copy of the view, taken where `matrix` takes the view itself."""
        matrix = matrix @ geometry.scaling(size_of(image), size_of(self.view.image))
        # OpenCV counts from the middle of the first pixel.
        shift = matrix[:2, 2] + matrix[:2, :2].sum(axis=1) / 2 - 0.5
        affine = np.column_stack([matrix[:2, :2], shift])
        return cv2.warpAffine(image, affine, (side, side), borderValue=border)

    def crop(self, matrix: Array, side: int) -> tuple[Array, Array]:
        """The picture that an affine matrix cuts, and its targets."""
        scale = np.sqrt(abs(np.linalg.det(matrix)))
        halvings = int(np.clip(0.4 - np.log2(scale), 0, len(self.halvings) - 1))
        picture = self._warped(self.halvings[halvings], matrix, side, maps.PADDING)
        to_cells = np.diag([1 / maps.STRIDE, 1 / maps.STRIDE, 1]) @ matrix
        cells = side // maps.STRIDE
        outside = self._warped(np.zeros_like(self.known), to_cells, cells, (1,))
        known = self._warped(self.known, to_cells, cells, (1,))
        # A space that the frame cuts is seldom labelled.
        near_edge = cv2.dilate(outside, np.ones((5, 5), np.uint8))
        doubted = (known == 0) & (near_edge == 0) & (self.view.labelling is Labelling.MOST)
        quads = geometry.transform(matrix, self.view.quads)
        return picture, target_maps(quads, self.view.labels, known, doubted)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _random_cut(prepared: _PreparedView, side: int, rng: np.random.Generator) -> Array:
    """Mostly around a space at a size to learn; else too near to one, or anywhere at all."""
    view, kind = prepared.view, rng.random()
    chances = np.sqrt(prepared.sizes)  # far spaces are many, and blurred
    chosen = rng.choice(len(chances), p=chances / chances.sum())
    size = _log_uniform(56, 200, rng) if kind < 0.07 else _log_uniform(20, 48, rng)
    scale = min(size / prepared.sizes[chosen], _MOST_ENLARGEMENT)
    centre = view.quads[chosen].mean(axis=0) + rng.uniform(-0.35, 0.35, 2) * side / scale
    if kind > 0.82 and view.labelling is not Labelling.SOME:
        scale = _log_uniform(0.2, 2.6, rng)
        centre = prepared.busy_place(rng)
    half = np.array(size_of(view.image)) / 2
    leeway = np.maximum(half - 0.38 * side / scale, 0)  # so that little of the crop is padding
    centre = np.clip(centre, half - leeway, half + leeway)
    if view.overhead:
        # Squashed, the ground looks as it does from a roof. Rows often run along the frame.
        upright = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.04)
        turn = _rotation(upright if rng.random() < 0.35 else rng.uniform(0, 2 * np.pi))
        squash = rng.choice([1, rng.uniform(0.7, 1)])
    else:
        turn, squash = _rotation(rng.normal(0, 0.2)), _log_uniform(0.85, 1.15, rng)
    linear = scale * np.diag([rng.choice([-1, 1]) / squash, squash]) @ turn
    return np.vstack([np.column_stack([linear, side / 2 - linear @ centre]), [0, 0, 1]])


def _relit(picture: Array, rng: np.random.Generator) -> Array:
    if rng.random() < 0.12:
        picture = lighting.with_shadow(picture, rng)
    return lighting.degraded(lighting.recoloured(picture, rng, grey=0.08, dark=0.08), rng, 0.45)


class CropSampler:
    """Gives the batch of (pictures, targets) for a step, which depends on nothing but the step.

    Each group of views is drawn from by its share, and each of its views by the root of its
    number of spaces.
    """

    def __init__(
        self,
        groups: Sequence[tuple[float, Sequence[LabelledView]]],
        side: int,
        batch: int,
        seed: int,
    ) -> None:
        self._views = [_PreparedView(view) for _, views in groups for view in views]
        chances = []
        for share, views in groups:
            weights = np.sqrt([len(view.quads) for view in views])
            chances.extend(share * weights / weights.sum())
        self._chances = np.array(chances) / sum(chances)
        self._side, self._batch, self._seed = side, batch, seed

    def __call__(self, step: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([self._seed, step])
        pictures, targets = [], []
        for index in rng.choice(len(self._views), self._batch, p=self._chances):
            view = self._views[index]
            picture, wanted = view.crop(_random_cut(view, self._side, rng), self._side)
            pictures.append(_relit(picture, rng))
            targets.append(wanted)
        return np.stack(pictures), np.stack(targets)
