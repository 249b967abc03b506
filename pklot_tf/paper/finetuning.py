"""The paper's fine-tuning: N random samples of the target camera, for a few epochs."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest
from parksight_core.learning import devices, fitting, summaries
from parksight_core.learning.export import load_keras, save_model
from parksight_core.learning.networks import Network
from parksight_core.learning.records import Records
from parksight_core.runs import LITERT_FILE, check_destination, open_run
from pklot_tf.classifier import Classifier
from pklot_tf.evaluation import evaluate
from pklot_tf.general.augmentation import calibration_crops
from pklot_tf.paper.network import label_loss
from pklot_tf.paper.recipe import PaperRecipe
from pklot_tf.paper.training import paper_optimizer
from pklot_tf.paper.tuning import Tuner
from pklot_tf.records.pipeline import pool_batches
from pklot_tf.records.reading import Samples, pick, stream_samples
from pklot_tf.records.splits import sample_count


def load_tuner(run: Path, recipe: PaperRecipe, network: Network | None = None) -> Tuner:
    fitting.seed_everything(recipe.seed, recipe.deterministic)
    with devices.strategy().scope():
        model = load_keras(run, network)
        return Tuner(model, Classifier.load(run).card, paper_optimizer(recipe), label_loss)


def draw(available: int, count: int, seed: int) -> Array:
    return np.random.default_rng(seed).choice(available, count, replace=False)


def tune_on(tuner: Tuner, pool: Samples, recipe: PaperRecipe, seed: int) -> None:
    tuner.tune(
        (recipe.rate_at(epoch), pool_batches(pool.crops, pool.labels, recipe.batch, seed, epoch))
        for epoch in range(recipe.epochs)
    )


def finetune(
    base: Path,
    records: Records,
    camera: str,
    count: int,
    out: Path,
    recipe: PaperRecipe,
    guarded: bool = False,
    network: Network | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Give `evaluate`'s figures before and after, for the target and every other camera."""
    check_destination(out, overwrite)
    classifier, available = Classifier.load(base), sample_count(records, camera, "train")
    if count > available:
        raise ParksightError(f"{camera} has only {available:,} samples for training, not {count:,}")
    stream = stream_samples(records, camera, "train", classifier.rule)
    samples = pick(stream, draw(available, count, recipe.seed))
    tuner, sources = load_tuner(base, recipe, network), classifier.card.cameras
    settings = asdict(recipe) | {
        "base": file_digest(base / LITERT_FILE),
        "records": {camera: records.group(camera).fingerprint},
        "samples": count,
        "guard": guarded,
    }
    before = evaluate(classifier, records)
    with open_run(out, settings, overwrite) as run:
        tune_on(tuner, samples, recipe, recipe.seed)
        if guarded:
            tuner.guard()
        card = replace(classifier.card, cameras=sorted({*sources, camera}))
        save_model(run, tuner.model, card, calibration_crops(samples.crops, recipe.seed))
        after = evaluate(Classifier.load(run.folder / LITERT_FILE), records)
        run.metrics = {"target": camera, "sources": sources, "before": before, "after": after}
        for step, figures in ((0, before), (recipe.epochs, after)):
            accuracies = {f"test/{n}": c["accuracy"] for n, c in figures["cameras"].items()}
            summaries.log_scalars(run.folder, accuracies, step)
    return run.metrics
