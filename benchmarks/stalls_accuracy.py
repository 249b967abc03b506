"""F1 of proposed spaces against true stalls, on upright tiles and on tiles turned by 30 degrees.

python benchmarks/stalls_accuracy.py DATA/aerial --split test
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from apklot_tf.records.datasets import find_dataset, read_stalls
from apklot_tf.satellite import Satellite
from apklot_tf.segmenter import Segmenter
from apklot_tf.stalls import find_stalls
from parksight_core import geometry
from parksight_core.arrays import size_of
from parksight_core.images import read_image


def visible_parts(quads, size_wh):
    tile = geometry.frame_corners(size_wh).astype(np.float32)
    parts = [cv2.intersectConvexConvex(quad.astype(np.float32), tile) for quad in quads]
    return [(area, outline[:, 0]) for area, outline in parts if area > 0]


def count_matches(proposed, truth):
    """One to one, at an IoU of 0.5 or more."""
    hits = np.zeros((len(proposed), len(truth)))
    for row, column in np.ndindex(hits.shape):
        (area, outline), (true_area, true_outline) = proposed[row], truth[column]
        shared = geometry.overlap_area(outline, true_outline)
        hits[row, column] = shared / (area + true_area - shared) >= 0.5
    return hits[linear_sum_assignment(-hits)].sum()


def turned(image, degrees):
    """The whole tile on a larger black canvas, and the matrix that put it there."""
    matrix = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])
    corners = geometry.transform(matrix, geometry.frame_corners(size_of(image)))
    matrix[:2, 2] -= corners.min(axis=0)
    return cv2.warpAffine(image, matrix[:2], np.ptp(corners, axis=0).round().astype(int)), matrix


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aerial", type=Path)
    parser.add_argument("--split", default="validation")
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--metres-per-pixel", type=float, default=0.094)
    options = parser.parse_args()
    segmenter, resolution = Segmenter.load(options.model), (options.metres_per_pixel,) * 2
    for degrees in (0, 30):
        totals = np.zeros(3)
        for entry in find_dataset(options.aerial).splits[options.split]:
            image = read_image(entry.image)
            picture, matrix = turned(image, degrees)
            stalls, _ = find_stalls(segmenter, Satellite(picture, resolution, "given"))
            back = [geometry.transform(np.linalg.inv(matrix), quad) for quad in stalls.values()]
            proposed = visible_parts(back, size_of(image))
            truth = visible_parts(read_stalls(entry.stalls), size_of(image))
            totals += count_matches(proposed, truth), len(proposed), len(truth)
        hits, proposed, true = totals
        print(
            f"turned {degrees:2}: F1 {2 * hits / (proposed + true):.3f}, precision "
            f"{hits / proposed:.3f}, recall {hits / true:.3f}, of {true:.0f} stalls"
        )


if __name__ == "__main__":
    main()
