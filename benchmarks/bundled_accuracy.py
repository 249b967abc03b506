"""Occupancy models on car parks that they have not seen, as `predict` runs them.

Give it runs of `pklot pretrain --exclude UFPR04 --exclude UFPR05`; figures are their mean.
Unknown counts as wrong. With --adapt it measures `suggest` and `adapt` on the UFPR cameras.
"""

import os

import cv2
import numpy as np
from common import parksight, parser, scratch

from parksight import Lot, Monitor
from parksight.live.readings import UNKNOWN
from parksight.lot_formats import import_lot
from parksight_core import geometry
from parksight_core.arrays import size_of
from parksight_core.images import read_image
from parksight_core.lots import Space
from pklot_tf.classifier import Classifier
from pklot_tf.datasets.pklot import read_spaces
from pklot_tf.labels import find_frames, read_label_rows, write_labels
from pklot_tf.records.writing import find_cameras
from pklot_tf.scores import calibration_error

LIGHT = {
    "grey": lambda image: cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB),
    "dark": lambda image: cv2.convertScaleAbs(image, alpha=0.35),
}
MARKS = {
    "polygon": lambda quad: quad,
    "box": lambda quad: geometry.bounding_boxes(quad)[::2].ravel(),
    "point": lambda quad: quad.mean(axis=0),
}


def measure(frames, models, variant="polygon"):
    """For each model: accuracy, balanced accuracy and calibration error."""
    labels, readings, mark = [], [], variant if variant in MARKS else "polygon"
    for frame in frames:
        image = LIGHT.get(variant, np.asarray)(read_image(frame.image))
        marks = frame.marks(size_of(image))
        spaces = [
            Space.marked(i, mark, MARKS[mark](q))
            for i, q in zip(marks.ids, marks.outlines, strict=True)
        ]
        lot = Lot(size_of(image), tuple(spaces))
        readings.append([Monitor(lot, model).read(image) for model in models])
        labels.append(marks.labels)
    truth, results = np.concatenate(labels), []
    for column in zip(*readings, strict=True):
        codes, chances = (
            np.concatenate([getattr(r, n) for r in column]) for n in ("codes", "probabilities")
        )
        right, judged = codes == truth, (truth >= 0) & (codes != UNKNOWN)
        balanced = np.mean([right[truth == state].mean() for state in (0, 1)])
        results.append(
            [right[truth >= 0].mean(), balanced, calibration_error(truth[judged], chances[judged])]
        )
    return 100 * np.array(results)


def show(name, results):
    each = " ".join(f"{accuracy:.1f}" for accuracy in results[:, 0])
    print(
        "{:34}{:.2f}%, balanced {:.2f}%, calibration error {:.1f} ({})".format(
            name, *results.mean(axis=0), each
        ),
        flush=True,
    )


def adapted(camera, base, work, seed, count):
    """The dataset's labels stand in for a person's."""
    (frames := work / "frames").mkdir(parents=True)
    training = camera.splits["train"]
    for frame in training:
        os.symlink(frame.image, frames / frame.image.name)
    import_lot(training[0].label_files[0]).save(work / "lot.json")
    site, labels = (
        [frames, "--lot", work / "lot.json", "--model", base, "--seed", seed],
        work / "labels.csv",
    )
    if count:
        parksight("suggest", *site, "--count", count, "--out", labels)
        spaces = {f.image.name: read_spaces(f.label_files[0]) for f in training}
        truth = {
            (n, i): s
            for n, (ids, _, states) in spaces.items()
            for i, s in zip(ids, states, strict=True)
        }
        asked = read_label_rows(labels, find_frames(frames), Lot.load(work / "lot.json"))
        write_labels(
            labels, {key: {"state": str(truth[key])} for key in asked if truth.get(key, -1) >= 0}
        )
    parksight("adapt", *site, *(["--labels", labels] if count else []), "--out", work / "run")
    return Classifier.load(work / "run")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+")
    arguments.add_argument("--adapt", type=int, metavar="LABELS")
    options = arguments.parse_args()
    models = [Classifier.load(model) for model in options.models]
    pklot = {camera.name: camera for camera in find_cameras(options.data / "PKLot")}
    valid = find_cameras(options.data / "ACPDS")[0].splits["valid"]
    if options.adapt is None:
        tests = {
            "ACPDS valid": valid,
            "CNRPark-EXT": [
                f for c in find_cameras(options.data / "CNRPark-EXT") for f in c.splits["test"]
            ],
            "UFPR test days": pklot["UFPR04"].splits["test"] + pklot["UFPR05"].splits["test"],
        }
        for name, frames in tests.items():
            for variant in (*MARKS, *LIGHT):
                show(f"{name}, {variant}", measure(frames, models, variant))
        return
    for target in ("UFPR04", "UFPR05"):
        with scratch() as work:
            tuned = [
                adapted(pklot[target], m, work / str(s), s, options.adapt)
                for s, m in enumerate(options.models)
            ]
        tests = {name: pklot[name].splits["test"] for name in (target, "PUCPR")} | {
            "ACPDS valid": valid
        }
        for name, frames in tests.items():
            before, after = np.split(measure(frames, models + tuned), 2)
            show(f"{name}, before", before)
            show(f"{name}, adapted to {target}", after)


if __name__ == "__main__":
    main()
