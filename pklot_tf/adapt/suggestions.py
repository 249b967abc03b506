"""Pick the crops most worth a person's label."""

from dataclasses import dataclass

import numpy as np

from parksight_core.arrays import Array

_LEAST_WORTH = 0.03
_OUT_OF_TURN = 0.4
_FEW_CROPS, _MOST_OWN_SHARE = 3, 0.7
_ODDNESS_WORTH = 0.7
_ODD_EMPTY_FACTOR = 3  # bare ground always looks alike, while every car differs from the last


@dataclass(frozen=True, eq=False)
class Pool:
    """One row for each crop: its frame's and its space's number, the probability that it is
    occupied, and a unit vector for what it looks like."""

    frames: Array
    spaces: Array
    guesses: Array
    patterns: Array


def _oddness(pool: Pool) -> Array:
    """From 0 to 1: how unlike a crop is to the usual look of its space in the guessed state.

    A vehicle that the model misses may stand for hours, so the usual look is a median; and
    where a space has few crops, the other spaces stand in for it.
    """
    oddness = np.zeros(len(pool.guesses))
    for occupied in (False, True):
        side = (pool.guesses >= 0.5) == occupied
        if not side.any():
            continue
        everywhere = np.median(pool.patterns[side], axis=0)
        for space in np.unique(pool.spaces[side]):
            rows = np.flatnonzero(side & (pool.spaces == space))
            usual = np.median(pool.patterns[rows], axis=0)
            gaps = np.linalg.norm(pool.patterns[rows, None] - [usual, everywhere], axis=2) / 2
            own_share = (len(rows) - 1) / (len(rows) - 1 + _FEW_CROPS) * _MOST_OWN_SHARE
            oddness[rows] = (gaps**2) @ [own_share, 1 - own_share]
        oddness[side] *= 1 if occupied else _ODD_EMPTY_FACTOR
    return oddness.clip(0, 1)


def rank(pool: Pool, count: int, done: Array, seed: int = 0) -> list[int]:
    """Rows of the pool, most useful first, and none of those that are `done`.

    A crop's worth is the model's doubt about it or, if that is more, its oddness. Every pick
    lowers the worth of crops that look like it or share its space or frame. The model's two
    guesses are favoured in turn, so that both states get labels where one is rare.
    """
    guesses, patterns = pool.guesses, pool.patterns
    doubt = np.sqrt(guesses * (1 - guesses))
    jitter = np.random.default_rng(seed).uniform(0.9, 1.1, len(guesses))
    worth = (_LEAST_WORTH + np.maximum(doubt, _ODDNESS_WORTH * _oddness(pool))) * jitter
    novelty, open_rows = np.ones(len(guesses)), np.ones(len(guesses), bool)

    def take(row: int) -> None:
        open_rows[row] = False
        # A label teaches only its own space, so a look-alike elsewhere is still worth asking.
        same_space = np.flatnonzero(pool.spaces == pool.spaces[row])
        unlikeness = 1.05 - patterns[same_space] @ patterns[row]
        novelty[same_space] = np.minimum(novelty[same_space], unlikeness)
        worth[same_space] *= 0.8
        worth[pool.frames == pool.frames[row]] *= 0.9
        worth[:] /= worth.max()

    for row in done:
        take(row)
    picks: list[int] = []
    while len(picks) < count and open_rows.any():
        in_turn = (guesses >= 0.5) == len(picks) % 2
        value = worth * np.sqrt(novelty) * np.where(in_turn, 1, _OUT_OF_TURN)
        picks.append(int(np.where(open_rows, value, -1).argmax()))
        take(picks[-1])
    return picks
