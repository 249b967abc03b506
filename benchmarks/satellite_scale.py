"""Stall F1 with an estimated scale beside that with the true one, on tiles rescaled to each."""

import numpy as np
from common import parser
from stalls_accuracy import count_matches, visible_parts

from apklot_tf.records.datasets import find_dataset, read_stalls
from apklot_tf.satellite import Satellite
from apklot_tf.scale import estimate_scale
from apklot_tf.segmenter import Segmenter
from apklot_tf.stalls import find_stalls
from parksight_core.arrays import size_of
from parksight_core.images import read_image, rescale

TILES_METRES_PER_PIXEL = 0.094


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--split", default="validation")
    arguments.add_argument("--scales", type=float, nargs="+", default=[0.04, 0.08, 0.15, 0.3])
    options, segmenter = arguments.parse_args(), Segmenter.load()
    for scale in options.scales:
        totals, errors, unsure = np.zeros((2, 2)), [], 0
        for entry in find_dataset(options.data / "aerial").splits[options.split]:
            factor = TILES_METRES_PER_PIXEL / scale
            image = rescale(read_image(entry.image), factor)
            truth = visible_parts([q * factor for q in read_stalls(entry.stalls)], size_of(image))
            estimate = estimate_scale(image)
            errors.append(estimate.metres_per_pixel / scale - 1)
            unsure += bool(estimate.doubt)
            for total, used in zip(totals, (scale, estimate.metres_per_pixel), strict=True):
                stalls, _ = find_stalls(segmenter, Satellite(image, (used, used), "given"))
                proposed = visible_parts(stalls.values(), size_of(image))
                total += 2 * count_matches(proposed, truth), len(proposed) + len(truth)
        true, estimated = totals[:, 0] / totals[:, 1]
        print(
            f"{scale} m per pixel: F1 {true:.3f} given, {estimated:.3f} estimated; estimates "
            f"{min(errors):+.0%} to {max(errors):+.0%} off, {unsure} of {len(errors)} unsure",
            flush=True,
        )


if __name__ == "__main__":
    main()
