"""What a worker does for one cell of the occupancy experiments."""

import time
from functools import lru_cache
from pathlib import Path

import numpy as np

from parksight_core.crops import CropRule
from parksight_core.images import encode_image
from parksight_core.learning.grids import Cell, Row
from parksight_core.learning.records import Records
from parksight_core.report import data_url
from parksight_core.runs import is_finished
from pklot_tf import STATES, TASK, scores
from pklot_tf.classifier import Classifier
from pklot_tf.paper.finetuning import draw, paper_tuner, tune_on
from pklot_tf.paper.training import train
from pklot_tf.paper.tuning import Tuner
from pklot_tf.records.reading import Samples, load_samples
from pklot_tf.records.splits import held_out_split

_MISTAKES_SHOWN = 4


@lru_cache(maxsize=4)
def _parsed(folder: str, camera: str, _fingerprint: str, split: str, rule: CropRule) -> Samples:
    records = Records.open(folder, TASK)
    return load_samples(records, camera, split or held_out_split(records, camera), rule)


def _samples(cell: Cell, camera: str, rule: CropRule, split: str = "") -> Samples:
    """Cells come in runs over the same cameras, so a worker parses each split once."""
    return _parsed(cell.places["records"], camera, cell.inputs["records"][camera], split, rule)


@lru_cache(maxsize=1)
def _tuner(run: str, _identity: str) -> Tuner:
    return paper_tuner(Path(run))


def _worst_mistakes(samples: Samples, probabilities: np.ndarray) -> list[dict[str, str]]:
    wrongness = np.abs(probabilities - samples.labels)
    return [
        {
            "url": data_url(encode_image(samples.crops[row], ".png")),
            "caption": f"{STATES[samples.labels[row]]}, but {wrongness[row]:.1%} sure it is not: "
            f"{samples.frame[row].decode()}, space {samples.space[row].decode()}",
        }
        for row in np.argsort(-wrongness, kind="stable")[:_MISTAKES_SHOWN]
        if wrongness[row] > 0.5
    ]


def train_cell(cell: Cell) -> Row:
    """Train a base model, and test it on every camera."""
    settings, run, started = cell.settings, Path(cell.places["run"]), time.monotonic()
    if not is_finished(run):
        records = Records.open(cell.places["records"], TASK)
        options = {key: settings[key] for key in ("augment", "epochs")}
        train(records, [settings["source"]], settings["annotation"], run, seed=cell.seed, **options)
    classifier, tests = Classifier.load(run, threads=1), {}
    for camera in cell.inputs["tested"]:
        samples = _samples(cell, camera, classifier.rule)
        probabilities = classifier(samples.crops)
        tests[camera] = scores.score(samples.labels, probabilities)
        tests[camera]["mistakes"] = _worst_mistakes(samples, probabilities)
    return {"tests": tests, "seconds": time.monotonic() - started}


def tune_cell(cell: Cell) -> Row:
    """Fine-tune once, and test on the target and the source; with no samples, test the base."""
    settings, rule = cell.settings, CropRule(**cell.inputs["crop"])
    tuner = _tuner(cell.places["base"], cell.inputs["base"])
    target = _samples(cell, settings["target"], rule)
    sources = [_samples(cell, camera, rule) for camera in cell.inputs["sources"]]

    def test() -> Row:
        probabilities = tuner.predict(target.crops)[:, 1]
        result = scores.score(target.labels, probabilities)
        right = [scores.accuracy(s.labels, tuner.predict(s.crops)[:, 1]) * len(s) for s in sources]
        return {
            "target_accuracy": result["accuracy"],
            "target_balanced_accuracy": result["balanced_accuracy"],
            "source_accuracy": sum(right) / sum(map(len, sources)) if sources else None,
            "mistakes": [] if settings["samples"] else _worst_mistakes(target, probabilities),
        }

    if not settings["samples"]:
        tuner.model.set_weights(tuner.base)
        return dict.fromkeys(cell.inputs["methods"], test())
    pool = _samples(cell, settings["target"], rule, "train")
    tune_on(tuner, pool[draw(len(pool), settings["samples"], cell.seed)], cell.seed)
    results = {"paper": test()}
    if "guarded" in cell.inputs["methods"]:
        tuner.guard()
        results["guarded"] = test()
    return results
