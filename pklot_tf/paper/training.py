"""Train the paper's network with the paper's recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core import charts
from parksight_core.arrays import Array
from parksight_core.crops import Annotation, CropRule
from parksight_core.drawing import contact_sheet
from parksight_core.errors import ParksightError
from parksight_core.learning import fitting, summaries
from parksight_core.learning.backend import keras
from parksight_core.learning.export import save_model
from parksight_core.learning.records import Records
from parksight_core.runs import open_run
from pklot_tf import MAX_EPOCHS, STATES, scores
from pklot_tf.classifier import OccupancyCard
from pklot_tf.general.augmentation import calibration_crops
from pklot_tf.paper import network
from pklot_tf.records.pipeline import epoch_batches
from pklot_tf.records.reading import Samples, load_samples

FIRST_RATE, LAST_RATE = 1e-3, 5e-4
PATIENCE = 5
_LANES = 2


def paper_optimizer() -> Any:
    return keras.optimizers.SGD(FIRST_RATE, momentum=0.9)


def rate_at(epoch: int, epochs: int) -> float:
    return float(np.interp(epoch, [0, max(epochs - 1, 1)], [FIRST_RATE, LAST_RATE]))


def balanced_split(labels: Array, seed: int) -> tuple[Array, Array]:
    """Positions to train and to validate on: equally many of each state, a fifth held out."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(labels, minlength=2)
    if counts.min() < 5:
        raise ParksightError(
            "training needs at least 5 samples of each state, but there are "
            f"{counts[0]} empty and {counts[1]} occupied"
        )
    kept = np.stack([rng.permutation(np.flatnonzero(labels == s))[: counts.min()] for s in (0, 1)])
    held = counts.min() // 5
    return kept[:, held:].T.ravel(), kept[:, :held].T.ravel()


def train(
    records: Records,
    cameras: Sequence[str],
    annotation: Annotation,
    out: Path,
    augment: bool = False,
    epochs: int = MAX_EPOCHS,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train into the run folder `out`, and give the run's metrics."""
    fitting.share_cores(_LANES)
    cameras, rule = sorted(set(cameras)), CropRule(annotation)
    settings = {
        "annotation": annotation,
        "augment": augment,
        "epochs": epochs,
        "seed": seed,
        "records": {camera: records.group(camera).fingerprint for camera in cameras},
    }
    samples = Samples.joined(load_samples(records, camera, "train", rule) for camera in cameras)
    training, validation = (samples[part] for part in balanced_split(samples.labels, seed))
    del samples
    with open_run(out, settings, overwrite) as run:
        fitting.seed_everything(seed)
        with fitting.strategy().scope():
            model = network.three_conv()
            trainer = fitting.Trainer(model, paper_optimizer(), network.label_loss, lanes=_LANES)
        predict = fitting.predictor(model, _LANES)

        def validate() -> dict[str, float]:
            probabilities = predict(validation.crops)[:, 1]
            return {
                "validation_loss": scores.log_loss(validation.labels, probabilities),
                "validation_accuracy": scores.accuracy(validation.labels, probabilities),
            }

        history = fitting.fit(
            run.folder,
            trainer,
            epochs,
            lambda epoch: epoch_batches(training.crops, training.labels, seed, epoch, augment),
            validate,
            badness=lambda entry: entry["validation_loss"],
            patience=PATIENCE,
            rate=lambda history: rate_at(len(history), epochs),
        )
        result = scores.score(validation.labels, predict(validation.crops)[:, 1])
        run.metrics = {"training_samples": len(training), "validation": result, "history": history}
        sheet = contact_sheet(training.crops[:64], 8)
        summaries.log_pictures(run.folder, "sample crops", sheet[None])
        matrix = charts.confusion_picture(np.array(result["confusion"]), STATES)
        summaries.log_pictures(run.folder, "confusion matrix", matrix[None], len(history))
        save_model(
            run, model, OccupancyCard.of(rule, cameras), calibration_crops(training.crops, seed)
        )
    return run.metrics
