"""The paper's fine-tuning: N random samples of the target camera, for a few epochs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest
from parksight_core.learning import fitting, summaries
from parksight_core.learning.export import load_keras, save_model
from parksight_core.learning.records import Records
from parksight_core.runs import LITERT_FILE, check_destination, open_run
from pklot_tf import FINE_TUNING_EPOCHS
from pklot_tf.classifier import Classifier
from pklot_tf.evaluation import evaluate
from pklot_tf.general.augmentation import calibration_crops
from pklot_tf.paper import network
from pklot_tf.paper.training import paper_optimizer, rate_at
from pklot_tf.paper.tuning import Tuner
from pklot_tf.records.pipeline import epoch_batches
from pklot_tf.records.reading import Samples, load_samples
from pklot_tf.records.splits import sample_count


def paper_tuner(run: Path) -> Tuner:
    with fitting.strategy().scope():
        return Tuner(load_keras(run), paper_optimizer(), network.label_loss)


def draw(available: int, count: int, seed: int) -> Array:
    return np.random.default_rng(seed).choice(available, count, replace=False)


def tune_on(tuner: Tuner, samples: Samples, seed: int, epochs: int = FINE_TUNING_EPOCHS) -> None:
    plan = (
        (rate_at(epoch, epochs), epoch_batches(samples.crops, samples.labels, seed, epoch))
        for epoch in range(epochs)
    )
    tuner.tune(plan)


def finetune(
    base: Path,
    records: Records,
    camera: str,
    count: int,
    out: Path,
    guarded: bool = False,
    epochs: int = FINE_TUNING_EPOCHS,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Give `evaluate`'s figures before and after, for the target and every other camera."""
    check_destination(out, overwrite)
    classifier, available = Classifier.load(base), sample_count(records, camera, "train")
    if count > available:
        raise ParksightError(f"--samples {count:,}: {camera} has only {available:,} for training")
    samples = load_samples(records, camera, "train", classifier.rule, draw(available, count, seed))
    tuner, sources = paper_tuner(base), classifier.card.cameras
    settings = {
        "base": file_digest(base / LITERT_FILE),
        "records": {camera: records.group(camera).fingerprint},
        "samples": count,
        "epochs": epochs,
        "guard": guarded,
        "seed": seed,
    }
    before = evaluate(classifier, records)
    with open_run(out, settings, overwrite) as run:
        tune_on(tuner, samples, seed, epochs)
        if guarded:
            tuner.guard()
        card = replace(classifier.card, cameras=sorted({*sources, camera}))
        save_model(run, tuner.model, card, calibration_crops(samples.crops, seed))
        after = evaluate(Classifier.load(run.folder / LITERT_FILE), records)
        run.metrics = {"target": camera, "sources": sources, "before": before, "after": after}
        for step, figures in ((0, before), (epochs, after)):
            accuracies = {f"test/{n}": c["accuracy"] for n, c in figures["cameras"].items()}
            summaries.log_scalars(run.folder, accuracies, step)
    return run.metrics
