"""The spaces of a lot as they lie in a camera's frames, and the last judgement of each."""

import numpy as np

from parksight.live.appearance import APPEARANCE_LENGTH, APPEARANCE_RULE, CELLS
from parksight.live.unseen import Visibility
from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.lots import Lot
from pklot_tf.adapt.recall import Recall
from pklot_tf.classifier import Classifier

_SURE_WITHIN = 0.1  # of 0 or 1; for a space less sure, noise alone could change the state
_CROPS_AT_ONCE = 100


def _coarse(appearances: Array) -> Array:
    """Sums of four cells, in which a sensor's noise has mostly cancelled."""
    cells = appearances.reshape(-1, CELLS // 2, 2, CELLS // 2, 2, 3).astype(np.int16)
    rows = cells[:, :, 0] + cells[:, :, 1]
    return (rows[:, :, :, 0] + rows[:, :, :, 1]).reshape(len(appearances), -1)


class PlacedSpaces:
    """It is made anew when the camera moves, or its frames change size."""

    def __init__(self, lot: Lot, classifier: Classifier, to_frame: Array, frame_wh: Size) -> None:
        self.outlines = geometry.transform(to_frame, lot.outlines)
        self.visibility = Visibility(classifier, self.outlines, frame_wh)
        self.crop = classifier.rule.cropper(classifier.rule.lot_windows(lot, to_frame))
        self.preview = APPEARANCE_RULE.cropper(APPEARANCE_RULE.lot_windows(lot, to_frame))
        self._last = np.full((2, len(lot.ids)), 0.5)
        self._judged_as = np.zeros((len(lot.ids), APPEARANCE_LENGTH // 4), np.int16)

    def judge(self, image: Array, recall: Recall, spaces: Array | None = None) -> Array:
        """Two rows, P(occupied) and P(unseen), for the spaces with these indices or for all."""
        indices = np.arange(len(self.outlines)) if spaces is None else spaces
        results = np.empty((2, len(indices)))
        for start in range(0, len(indices), _CROPS_AT_ONCE):
            part = slice(start, start + _CROPS_AT_ONCE)
            # A slice spares copying the sampling maps.
            crops = self.crop(image, part if spaces is None else indices[part])
            results[:, part] = recall.judge(crops, indices[part])
        return results

    def judge_changed(self, image: Array, recall: Recall, appearances: Array) -> Array:
        """As `judge`, but a sure space keeps its answer while it looks as it did when judged."""
        now = _coarse(appearances)
        has_changed = np.abs(now - self._judged_as).max(axis=1) > 12 + now.mean(axis=1) / 24
        is_unsure = np.abs(self._last - 0.5).min(axis=0) < 0.5 - _SURE_WITHIN
        outdated = np.flatnonzero(has_changed | is_unsure)
        self._last[:, outdated] = self.judge(image, recall, outdated)
        self._judged_as[outdated] = now[outdated]
        return self._last.copy()

    def forget(self, spaces: list[int]) -> None:
        self._last[:, spaces] = 0.5
