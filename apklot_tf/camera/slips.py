"""Which point pairs were mis-clicked, and how surely that can be told."""

from collections.abc import Callable

import numpy as np

from parksight_core.arrays import Array

Misfit = Callable[[Array], float]
"""From which pairs are kept to their squared error, in pixels, under their own best fit."""

_MOST_SLIPS = 5
_PAIRS_TO_FIT = 4
# A steady hand is good to a pixel; a real lens and a hurried one leave about six.
_NOISE_PX = np.geomspace(0.7, 10, 24)
_LOG_NOISE_PRIOR = -0.5 * (np.log(_NOISE_PX / 1.5) / 0.7) ** 2
# One pair in twenty slips, and lands anywhere within some 60 px.
_LOG_SLIP_DENSITY = np.log(0.05 / (np.pi * 60**2))
_FOLLOWED_UP = 3  # explanations with one slip fewer that are tried with one more


def _log_likelihood(misfit: float, kept: int, slips: int) -> float:
    """Of good pairs with an unknown amount of noise, beside pairs that say nothing."""
    spare = 2 * (kept - _PAIRS_TO_FIT)
    by_noise = -misfit / (2 * _NOISE_PX**2) - spare * np.log(np.sqrt(2 * np.pi) * _NOISE_PX)
    return float(np.logaddexp.reduce(by_noise + _LOG_NOISE_PRIOR) + slips * _LOG_SLIP_DENSITY)


def explanations(count: int, misfit: Misfit) -> dict[frozenset[int], float]:
    """Sets of pairs that may have slipped, the empty one included, each with its probability."""

    def weigh(slipped: frozenset[int]) -> float:
        kept = ~np.isin(np.arange(count), list(slipped))
        return _log_likelihood(misfit(kept), count - len(slipped), len(slipped))

    weights = {frozenset[int](): weigh(frozenset())}
    leads = list(weights)
    for _ in range(min(count - _PAIRS_TO_FIT, max(count // 4, 1), _MOST_SLIPS)):
        trials = {lead | {pair} for lead in leads for pair in range(count) if pair not in lead}
        weights |= {trial: weigh(trial) for trial in trials}
        leads = sorted(trials, key=lambda trial: (-weights[trial], sorted(trial)))[:_FOLLOWED_UP]
    total = np.logaddexp.reduce(list(weights.values()))
    return {slipped: float(np.exp(weight - total)) for slipped, weight in weights.items()}
