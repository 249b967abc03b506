"""Which spaces cannot be seen? A covered lens must not pass for an empty car park."""

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from pklot_tf.classifier import Classifier, bundled_classifier

_LEAST_IN_VIEW = 0.25
_BLIND_LOT = 0.8
_SPOT_CHECKS = 10


class Visibility:
    """Turns the network's P(unseen) into a verdict on each space, and on the picture.

    The bundled model answers for a model that has no such output, such as the paper's.
    """

    def __init__(self, classifier: Classifier, outlines: Array, frame_wh: Size) -> None:
        self._out_of_view = geometry.visible_share(outlines, frame_wh) < _LEAST_IN_VIEW
        self._stand_in = None if classifier.card.tells_unseen else bundled_classifier()
        if self._stand_in:
            rule = self._stand_in.rule
            self._crop = rule.cropper(rule.windows(geometry.clockwise(outlines)))
            self._spot_checks = _spread_out(outlines.mean(axis=1), _SPOT_CHECKS)

    def __call__(self, image: Array, unseen: Array) -> tuple[Array, str]:
        """Which spaces cannot be judged, and why if that is all of them."""
        if self._out_of_view.all():
            return self._out_of_view, "the spaces are out of view"
        if self._stand_in:
            unseen = self._ask(self._stand_in, image)
        in_view = unseen[~self._out_of_view]
        # Spaces share a lens: the more of them it hides, the less doubt it takes to lose the next.
        limit = 0.5 * (1 - float(in_view.mean()))
        if np.mean(in_view >= limit) > _BLIND_LOT:
            return np.ones(len(unseen), bool), _name_the_fault(image)
        return (unseen >= limit) | self._out_of_view, ""

    def _ask(self, stand_in: Classifier, image: Array) -> Array:
        """About a few spaces, and about all only if one of those is in doubt."""
        unseen = np.zeros(len(self._out_of_view))
        unseen[self._spot_checks] = stand_in.judge(self._crop(image, self._spot_checks)).unseen
        if unseen.max() > 0.2 and len(unseen) > _SPOT_CHECKS:
            return stand_in.judge(self._crop(image)).unseen
        return unseen


def _spread_out(points: Array, count: int) -> Array:
    """Indices of up to `count` points, each as far as can be from those before it."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distances.argmax()))
    return np.array(chosen)


def _name_the_fault(image: Array) -> str:
    brightness = np.median(image[::16, ::16])
    if brightness < 20:
        return "the picture is black"
    if brightness > 235:
        return "the picture is blown out"
    return "the picture is blank, smeared or covered"
