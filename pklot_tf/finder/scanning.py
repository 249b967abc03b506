"""Run the network over a picture at every scale that may hold spaces."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, product
from pathlib import Path

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.images import rescale
from parksight_core.litert import BUNDLED, LiteModel, model_location
from pklot_tf.finder import maps
from pklot_tf.finder.card import BUNDLED_RUN, FinderCard
from pklot_tf.finder.proposals import Proposals, gathered, without_overlaps

# A level is a copy of the picture. These are longer sides of levels, in pixels.
_SMALLEST_LEVEL = 112
_ALWAYS_SCANNED = 1300
_SCANNED_IF_NATIVE = 1800
_LARGEST_LEVEL = 5100
_MOST_ENLARGEMENT = 2.9
_SMALL_SIZE = 24  # a space this small at one level is looked for at the next too
_OVERLAP = 64
_PAPER_BRIGHTNESS = 200
_FAINTEST_CELL = 0.06


@dataclass(frozen=True, eq=False)
class _Level:
    """`boxes` are the parts that were scanned. They and the votes are in the picture's pixels."""

    scale: float
    boxes: Array
    votes: Proposals


def _in_boxes(points: Array, boxes: Array) -> Array:
    """For each point (rows), whether it lies in each box of two corners (columns)."""
    within = (points[:, None] >= boxes[:, 0]) & (points[:, None] < boxes[:, 1])
    return within[..., 0] & within[..., 1]


def _spans(length: int, side: int) -> list[tuple[int, float, float]]:
    """Along one axis: where each tile starts, and the stretch that it answers for."""
    tiles = max(int(np.ceil((length - _OVERLAP) / (side - _OVERLAP))), 1)
    starts = np.linspace(0, max(length - side, 0), tiles).astype(int)
    borders = [0, *(starts[:-1] + starts[1:] + side) / 2, length]
    return list(zip(starts.tolist(), borders[:-1], borders[1:], strict=True))


def _tiles(size_wh: Size, side: int) -> tuple[Array, Array]:
    """Each tile's top left corner, and the box that it answers for."""
    spans = np.array(list(product(*(_spans(length, side) for length in size_wh))), float)
    return spans[..., 0].astype(int), spans[..., 1:].swapaxes(1, 2)


def _sigmoid(logits: Array) -> Array:
    return 0.5 + np.tanh(logits / 2) / 2


def _is_drawn(image: Array) -> bool:
    """A page or chart is mostly one bright grey, and its lines of print would pass for rows."""
    counts = np.bincount(image[::4, ::4].min(axis=2).ravel(), minlength=256)
    return bool(counts[_PAPER_BRIGHTNESS:].max() > counts.sum() / 2)


class Finder:
    """Proposes the spaces in one picture. `network` maps a batch of tiles to their maps."""

    def __init__(self, network: Callable[[Array], Array], card: FinderCard) -> None:
        self._network, self.card = network, card

    @classmethod
    def load(cls, model: str | Path = BUNDLED, threads: int | None = None) -> "Finder":
        path = model_location(model, BUNDLED_RUN)
        network = LiteModel(path, FinderCard, batch=1, threads=threads)
        return cls(network, network.card)

    def __call__(self, image: Array) -> Proposals:
        """All that may be a space, however faint. `fusing.settled` chooses among them."""
        if _is_drawn(image):
            return Proposals.joined([])
        return without_overlaps(gathered(self.votes(image)))

    def votes(self, image: Array) -> Proposals:
        """Each cell's vote, weighted so that those for a clear space add up to one."""
        levels = list(self._levels(image))
        votes = Proposals.joined(level.votes for level in levels)
        expected = sum(
            maps.size_response(votes.working_sizes * level.scale)
            * _in_boxes(votes.centres, level.boxes).any(axis=1)
            for level in levels
        )
        return replace(votes, scores=votes.scores / np.maximum(expected, 1.5))

    def _levels(self, image: Array) -> Iterator[_Level]:
        """From coarse to fine. Costly levels are scanned only where the last had small spaces."""
        side, small, found = self.card.input_size, Proposals.joined([]), 0.0
        for step in count():
            longer = _SMALLEST_LEVEL * 2 ** (step / 2)
            scale = longer / max(size_of(image))
            if longer > _LARGEST_LEVEL or scale > _MOST_ENLARGEMENT:
                return
            native = scale < 1.2 and (longer < _SCANNED_IF_NATIVE or found < 1)
            everywhere = longer < _ALWAYS_SCANNED or native
            if not everywhere and small.scores.sum() < 0.3:
                return
            copy = rescale(image, scale)
            corners, boxes = _tiles(size_of(copy), side)
            if not everywhere:
                wanted = small.scores @ _in_boxes(small.centres * scale, boxes) >= 0.3
                corners, boxes = corners[wanted], boxes[wanted]
            # Mirroring every other level costs nothing, and makes their mistakes differ.
            votes = Proposals.joined(
                self._tile_votes(copy, corner, box, mirrored=step % 2 == 1)
                for corner, box in zip(corners, boxes, strict=True)
            )
            is_small, found = votes.working_sizes < _SMALL_SIZE, found + votes.scores.sum()
            votes = votes.moved(geometry.scaling(size_of(copy), size_of(image)))
            small = votes[is_small]
            yield _Level(scale, boxes / scale, votes)

    def _tile_votes(self, level: Array, corner: Array, box: Array, mirrored: bool) -> Proposals:
        side, (left, top) = self.card.input_size, corner
        part = level[top : top + side, left : left + side]
        tile = np.full((side, side, 3), maps.PADDING, np.uint8)
        tile[: part.shape[0], : part.shape[1]] = part
        if mirrored:
            outputs = self._network(cv2.flip(tile, 1)[None])[0, :, ::-1] * maps.MIRRORED_SIGNS
        else:
            outputs = self._network(tile[None])[0]
        cells, heat = maps.cell_centres(side) + corner, _sigmoid(outputs[..., maps.SPACE])
        chosen = (heat > _FAINTEST_CELL) & ((cells >= box[0]) & (cells < box[1])).all(axis=-1)
        outputs = outputs[chosen].astype(float)
        votes = Proposals(
            cells[chosen] + outputs[:, maps.OFFSET] * maps.OFFSET_UNIT,
            outputs[:, maps.SHAPE],
            heat[chosen],
            _sigmoid(outputs[:, maps.OCCUPIED]),
        )
        votes = votes[
            geometry.is_convex(votes.quads) & (maps.size_response(votes.working_sizes) > 0)
        ]
        cells_in_space = (votes.sizes / maps.STRIDE) ** 2
        return replace(votes, scores=votes.scores / (cells_in_space * maps.MEAN_HEAT))
