"""Find the rows among proposals, even them out, and put the spaces in reading order."""

from dataclasses import replace

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from pklot_tf.finder import maps
from pklot_tf.finder.proposals import Proposals

_NEIGHBOURS = 7
_FURTHEST_NEIGHBOUR = 3.3  # in a space's own units, where one that touches it is at 2
_MOST_BEND = 0.42  # of a step: how far a row's next space may lie from where it is expected
_SMOOTHED_WITHIN = 3


def _continues(before: Array, middle: Array, after: Array) -> Array:
    first, second = middle - before, after - middle
    lengths = (np.linalg.norm(first, axis=-1) + np.linalg.norm(second, axis=-1)) / 2
    return np.linalg.norm(second - first, axis=-1) < _MOST_BEND * lengths


def _links(spaces: Proposals) -> list[tuple[int, int]]:
    """Pairs that may be next to each other in a row, the likeliest first.

    Spaces back to back also touch, but no third one continues their line.
    """
    centres = spaces.centres
    near = spaces.nearest(centres, _NEIGHBOURS)[:, 1:]
    touching = maps.own_distances(spaces.quads, centres[near]) < _FURTHEST_NEIGHBOUR
    touching &= np.abs(spaces.shapes[near, 0] - spaces.shapes[:, :1]) < 0.4
    straight = _continues(centres[near][:, :, None], centres[:, None, None], centres[near][:, None])
    continued = np.count_nonzero(straight & touching[:, None], axis=2) > 0
    support: dict[tuple[int, int], int] = {}
    for index, column in np.argwhere(touching).tolist():
        other = int(near[index, column])
        pair = min(index, other), max(index, other)
        support[pair] = support.get(pair, 0) + int(continued[index, column])
    return sorted(support, key=lambda p: (-support[p], np.hypot(*centres[p[0]] - centres[p[1]])))


def find_rows(spaces: Proposals) -> list[Array]:
    """The indices of each row's spaces, from one end to the other. A row may be of one."""
    centres = spaces.centres
    beside: list[list[int]] = [[] for _ in centres]

    def extends(end: int, new: int) -> bool:
        if len(beside[end]) == 1:
            return bool(_continues(centres[beside[end][0]], centres[end], centres[new]))
        return not beside[end]

    for first, second in _links(spaces) if len(spaces) > 1 else []:
        if extends(first, second) and extends(second, first):
            beside[first].append(second)
            beside[second].append(first)
    rows, left = [], set(range(len(centres)))
    # Ends first; what is then left lies on rings, which can start anywhere.
    for start in sorted(left, key=lambda index: len(beside[index])):
        row, following = [], [start]
        while following := [index for index in following if index in left][:1]:
            left.remove(following[0])
            row.append(following[0])
            following = beside[following[0]]
        if row:
            rows.append(np.array(row))
    return rows


def row_support(spaces: Proposals, rows: list[Array]) -> Array:
    """For each space, the mean score of the two places on each side of it; 0 for a missing one."""
    support = np.zeros(len(spaces))
    for row in rows:
        scores = np.minimum(spaces.scores[row], 1)
        support[row] = np.convolve(scores, [1 / 6, 1 / 3, 0, 1 / 3, 1 / 6])[2:-2]
    return support


def _smoothing(scores: Array, degree: int) -> Array:
    """The matrix that gives each of a row's values from a polynomial through its neighbours'."""
    steps = np.arange(len(scores)) - np.arange(len(scores))[:, None]
    roots = np.sqrt(np.maximum(_SMOOTHED_WITHIN + 1 - np.abs(steps), 0) * scores)
    powers = roots[..., None] * steps[..., None] ** np.arange(degree + 1)
    return np.linalg.pinv(powers)[:, 0] * roots


def evened(spaces: Proposals, rows: list[Array]) -> Proposals:
    """Each space as it follows from its neighbours in the row.

    The fit is a local one, since perspective and lenses bend a row and crowd its far end.
    """
    centres, shapes = spaces.centres.copy(), spaces.shapes.copy()
    for row in (row for row in rows if len(row) > 2):
        centres[row] = _smoothing(spaces.scores[row], degree=2) @ centres[row]
        shapes[row] = _smoothing(spaces.scores[row], degree=1) @ shapes[row]
    return replace(spaces, centres=centres, shapes=shapes)


def _along(spaces: Proposals, rows: list[Array]) -> Array:
    """The way that most rows run, as a unit vector that points right, or down if they are steep."""
    spans = np.array([complex(*spaces.centres[r[-1]] - spaces.centres[r[0]]) for r in rows])
    angle = np.angle((np.abs(spans) * np.exp(2j * np.angle(spans))).sum()) / 2
    if angle < -np.pi / 4:
        angle += np.pi
    return np.array([np.cos(angle), np.sin(angle)])


def reading_order(spaces: Proposals) -> Array:
    """Rows from the top and each from the left; steep rows from the left and each from the top."""
    if not len(spaces):
        return np.zeros(0, int)
    rows, centres = find_rows(spaces), spaces.centres
    along = _along(spaces, rows)
    rows = [row if (centres[row[-1]] - centres[row[0]]) @ along >= 0 else row[::-1] for row in rows]
    lines: list[list[int]] = []
    # A row that a tree or a lane breaks is still read as one.
    for row in sorted(rows, key=lambda row: centres[row[0]] @ along):
        for line in lines:
            heading = centres[line[-1]] - centres[line[-4:][0]] if len(line) > 2 else along
            gap = centres[row[0]] - centres[line[-1]]
            depth = np.ptp(geometry.cross(heading, spaces.quads[line[-1]]))
            if gap @ heading > 0 and abs(geometry.cross(heading, gap)) < depth / 2:
                line.extend(row)
                break
        else:
            lines.append(row.tolist())
    across = np.array([-along[1], along[0]]) * (1 if along[0] >= abs(along[1]) else -1)
    return np.concatenate(sorted(lines, key=lambda line: centres[line].mean(axis=0) @ across))
