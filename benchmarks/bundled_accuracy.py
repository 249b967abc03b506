"""Occupancy models on car parks that they have not seen, as `predict` runs them.

Give it runs of `pklot pretrain --exclude UFPR04 --exclude UFPR05`; figures are their mean.
Unknown counts as wrong.
"""

import csv
from functools import partial

import numpy as np
from common import parser
from simulated_weather import WEATHER

from parksight import Lot, Monitor
from parksight.live.readings import STATE_NAMES, UNKNOWN
from parksight_core import geometry
from parksight_core.arrays import size_of
from parksight_core.images import read_image
from parksight_core.lots import Space
from pklot_tf.classifier import Classifier
from pklot_tf.records.writing import find_cameras
from pklot_tf.scores import calibration_error

MARKS = {
    "polygon": lambda quad: quad,
    "box": lambda quad: geometry.bounding_boxes(quad)[::2].ravel(),
    "point": lambda quad: quad.mean(axis=0),
}
PARTS = ("marks", "weather", "field")


def unseen_sets(data):
    pklot = {camera.name: camera for camera in find_cameras(data / "PKLot")}
    return {
        "ACPDS valid": find_cameras(data / "ACPDS")[0].splits["valid"],
        "CNRPark-EXT": [f for c in find_cameras(data / "CNRPark-EXT") for f in c.splits["test"]],
        "UFPR test days": pklot["UFPR04"].splits["test"] + pklot["UFPR05"].splits["test"],
    }


def read_all(frames, models, mark="polygon", weather=np.asarray):
    """The true labels, and for each model its state codes and its probabilities."""
    labels, codes, probabilities = [], [], []
    for frame in frames:
        image = weather(read_image(frame.image))
        marks = frame.marks(size_of(image))
        spaces = [
            Space.marked(name, mark, MARKS[mark](quad))
            for name, quad in zip(marks.ids, marks.outlines, strict=True)
        ]
        lot, labelled = Lot(size_of(image), tuple(spaces)), marks.labels >= 0
        readings = [Monitor(lot, model).read(image) for model in models]
        labels.append(marks.labels[labelled])
        codes.append([reading.codes[labelled] for reading in readings])
        probabilities.append([reading.probabilities[labelled] for reading in readings])
    return np.hstack(labels), np.hstack(codes), np.hstack(probabilities)


def summary(truth, codes):
    each = " ".join(f"{accuracy:.1%}" for accuracy in np.mean(codes == truth, axis=1))
    return (
        f"right {np.mean(codes == truth):6.2%} ({each}), unknown {np.mean(codes == UNKNOWN):5.1%}, "
        f"cars called empty {np.mean(codes[:, truth == 1] == 0):5.2%}"
    )


def measure_marks(sets, models):
    for name, frames in sets.items():
        for mark in MARKS:
            truth, codes, probabilities = read_all(frames, models, mark)
            errors = [
                calibration_error(truth[judged], chances[judged])
                for judged, chances in zip(codes != UNKNOWN, probabilities, strict=True)
            ]
            print(f"{name:15}{mark:8}{summary(truth, codes)}, calibration {np.mean(errors):.1%}")


def measure_weather(sets, models, every):
    kinds = {"clear": np.asarray} | {
        f"{kind.__name__} {level}": partial(kind, severity=level, rng=np.random.default_rng(0))
        for kind, levels in WEATHER.items()
        for level in levels
    }
    for name, weather in kinds.items():
        parts = [read_all(frames[::every], models, weather=weather)[:2] for frames in sets.values()]
        missed = " ".join(f"{np.mean(codes[:, truth == 1] == 0):.1%}" for truth, codes in parts)
        print(f"{name:15}{summary(*map(np.hstack, zip(*parts, strict=True)))} ({missed})")


def measure_field(folder, models):
    """Each camera has `frames/`, `lot.json` and `truth.csv`."""
    totals = np.zeros((2, 2))
    for camera in sorted(path.parent for path in folder.glob("*/truth.csv")):
        with (camera / "truth.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["state"] in STATE_NAMES]
        readable, wrong = np.array([row["state"] != "unknown" for row in rows]), []
        for model in models:
            monitor, states = Monitor(camera / "lot.json", model), {}
            for frame in sorted({row["frame"] for row in rows}):
                reading = monitor.read(camera / "frames" / frame)
                states |= {(frame, space.id): space.state for space in reading.spaces}
            wrong.append([states[row["frame"], row["space"]] != row["state"] for row in rows])
        counts = [np.array(wrong)[:, kind].sum(axis=1) for kind in (readable, ~readable)]
        totals += [np.mean(counts, axis=1), [readable.sum(), (~readable).sum()]]
        print(f"{camera.name:15}readable but missed {counts[0]}, unreadable but read {counts[1]}")
    for name, (count, total) in zip(("readable", "unreadable"), totals.T, strict=True):
        print(f"{count:g} wrong of {total:g} {name} spaces")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="+")
    arguments.add_argument("--only", choices=PARTS)
    arguments.add_argument("--every", type=int, default=1, help="weather on every Nth frame")
    options = arguments.parse_args()
    models, sets = [Classifier.load(model) for model in options.models], unseen_sets(options.data)
    if options.only in (None, "marks"):
        measure_marks(sets, models)
    if options.only in (None, "weather"):
        measure_weather(sets, models, options.every)
    if options.only in (None, "field"):
        measure_field(options.data / "field", models)


if __name__ == "__main__":
    main()
