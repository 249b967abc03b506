"""What a worker does for one cell of the occupancy experiments."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import CropRule
from parksight_core.images import encode_image
from parksight_core.learning.grids import Cell, Result
from parksight_core.learning.networks import Network
from parksight_core.learning.records import Records
from parksight_core.report import data_url
from parksight_core.runs import finished_run, is_finished
from pklot_tf import STATES, TASK, scores
from pklot_tf.classifier import Classifier
from pklot_tf.paper.finetuning import draw, load_tuner, tune_on
from pklot_tf.paper.recipe import PaperRecipe
from pklot_tf.paper.training import train
from pklot_tf.paper.tuning import Tuner
from pklot_tf.records.reading import Samples, pick, stream_samples
from pklot_tf.records.splits import held_out_split, sample_count

_MISTAKES_SHOWN = 4
_MOST_CACHED_BYTES = 24 << 20


@lru_cache(maxsize=4)
def _cached(folder: str, camera: str, _identity: str, split: str, rule: CropRule) -> list[Samples]:
    return list(stream_samples(Records.open(folder, TASK), camera, split, rule))


def _stream(records: Records, camera: str, rule: CropRule, split: str = "") -> Iterable[Samples]:
    """Cells come in runs over the same cameras, so a worker keeps the splits that are small."""
    split = split or held_out_split(records, camera)
    if sample_count(records, camera, split) * 3 * rule.size**2 > _MOST_CACHED_BYTES:
        return stream_samples(records, camera, split, rule)
    return _cached(str(records.folder), camera, records.group(camera).fingerprint, split, rule)


@lru_cache(maxsize=1)
def _tuner(run: str, _identity: str, recipe: PaperRecipe, network: Network | None) -> Tuner:
    return load_tuner(Path(run), recipe, network)


def _caption(sample: Samples, wrongness: float) -> str:
    return (
        f"{STATES[sample.labels[0]]}, but {wrongness:.1%} sure it is not: "
        f"{sample.frame[0].decode()}, space {sample.space[0].decode()}"
    )


def _test(predict: Callable[[Array], Array], parts: Iterable[Samples]) -> Result:
    """The scores of a model that gives P(occupied), and pictures of its worst mistakes."""
    answers, worst = [], list[tuple[float, Samples]]()
    for part in parts:
        probabilities = predict(part.crops)
        answers.append((part.labels, probabilities))
        wrongness = np.abs(probabilities - part.labels)
        rows = np.argsort(-wrongness, kind="stable")[:_MISTAKES_SHOWN]
        worst += [(wrongness[row], part[np.array([row])]) for row in rows if wrongness[row] > 0.5]
        worst = sorted(worst, key=lambda mistake: -mistake[0])[:_MISTAKES_SHOWN]
    mistakes = [
        {"url": data_url(encode_image(sample.crops[0], ".png")), "caption": _caption(sample, by)}
        for by, sample in worst
    ]
    return scores.score(*map(np.concatenate, zip(*answers, strict=True))) | {"mistakes": mistakes}


def train_cell(cell: Cell) -> Result:
    """Train a base model, and test it on every camera."""
    records, run = Records.open(cell.places["records"], TASK), Path(cell.places["run"])
    if not is_finished(run):
        train(
            records.folder,
            run,
            [cell.settings["source"]],
            cell.settings["annotation"],
            model=cell.places["network"],
            **cell.inputs["recipe"] | {"seed": cell.seed},
        )
    classifier = Classifier.load(run, threads=1)
    tests = {
        camera: _test(classifier, _stream(records, camera, classifier.rule))
        for camera in cell.inputs["tested"]
    }
    return {"tests": tests, "seconds": finished_run(run)["metrics"]["seconds"]}


def found_cell(cell: Cell) -> Result:
    """Each polygon model's accuracy on one camera, through the spaces that the finder gives.

    A labelled space that the finder misses counts as wrong.
    """
    from pklot_tf.finder.evaluation import found_crops
    from pklot_tf.finder.scanning import Finder

    records, target = Records.open(cell.places["records"], TASK), cell.settings["target"]
    models = {name: Classifier.load(run, threads=1) for name, run in cell.places["runs"].items()}
    rule, split = next(iter(models.values())).rule, held_out_split(records, target)
    crops, labels, missed = found_crops(Finder.load(threads=1), records, target, split, rule)
    return {
        source: float(((model(crops) >= 0.5) == labels).sum() / (len(labels) + missed))
        for source, model in models.items()
    }


def tune_cell(cell: Cell) -> Result:
    """Fine-tune once, and test on the target and the source; with no samples, test the base."""
    records, recipe = (
        Records.open(cell.places["records"], TASK),
        PaperRecipe(**cell.inputs["recipe"]),
    )
    tuner = _tuner(cell.places["base"], cell.inputs["base"], recipe, cell.places["network"])
    target, count, rule = cell.settings["target"], cell.settings["samples"], tuner.card.crop

    def test() -> Result:
        on_target, *on_sources = (
            _test(lambda crops: tuner.predict(crops)[:, 1], _stream(records, camera, rule))
            for camera in (target, *cell.inputs["sources"])
        )
        right = sum(np.trace(result["confusion"]) for result in on_sources)
        tested = sum(result["samples"] for result in on_sources)
        return {
            "target_accuracy": on_target["accuracy"],
            "target_balanced_accuracy": on_target["balanced_accuracy"],
            "source_accuracy": right / tested if tested else None,
            "mistakes": [] if count else on_target["mistakes"],
        }

    if not count:
        tuner.model.set_weights(tuner.base)
        return dict.fromkeys(cell.inputs["methods"], test())
    positions = draw(sample_count(records, target, "train"), count, cell.seed)
    tune_on(tuner, pick(_stream(records, target, rule, "train"), positions), recipe, cell.seed)
    results = {"paper": test()}
    if "guarded" in cell.inputs["methods"]:
        tuner.guard()
        results["guarded"] = test()
    return results
