"""Train the paper's network, or a researcher's own, with the paper's recipe."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core import charts
from parksight_core.arrays import Array
from parksight_core.crops import Annotation, CropRule
from parksight_core.drawing import contact_sheet
from parksight_core.learning import devices, fitting, networks, streaming, summaries
from parksight_core.learning.backend import keras
from parksight_core.learning.export import save_model, to_litert
from parksight_core.learning.records import Records
from parksight_core.runs import check_destination, open_run
from pklot_tf import STATES, TASK, scores
from pklot_tf.classifier import OccupancyCard
from pklot_tf.general.augmentation import calibration_crops
from pklot_tf.paper.network import crop_size, label_loss, three_conv
from pklot_tf.paper.recipe import PaperRecipe
from pklot_tf.records.pipeline import CropStream
from pklot_tf.records.splits import cameras_with

_LANES = 2  # for the paper's network alone: they would split another's batch statistics
_VALIDATION_BATCH, _CROPS_SHOWN = 1024, 256


def paper_optimizer(recipe: PaperRecipe) -> Any:
    return keras.optimizers.SGD(recipe.first_rate, momentum=recipe.momentum)


def _schedule(recipe: PaperRecipe) -> list[Any]:
    return [
        keras.callbacks.LearningRateScheduler(lambda epoch, _: recipe.rate_at(epoch)),
        keras.callbacks.EarlyStopping(patience=recipe.patience, restore_best_weights=True),
    ]


def _validator(
    predict: Callable[[Array], Array], crops: CropStream
) -> Callable[[], tuple[Array, Array]]:
    """Each call gives every crop's label, and its probability of being occupied."""
    batches = crops.in_order(_VALIDATION_BATCH).repeat().prefetch(1).as_numpy_iterator()

    def answers() -> tuple[Array, Array]:
        one_round = islice(batches, math.ceil(len(crops) / _VALIDATION_BATCH))
        labels, probabilities = zip(*((y, predict(x)[:, 1]) for x, y in one_round), strict=True)
        return np.concatenate(labels), np.concatenate(probabilities)

    return answers


def train(
    records: str | Path,
    out: str | Path,
    cameras: Sequence[str] | None = None,
    annotation: Annotation = "polygon",
    *,
    model: networks.ModelSource | None = None,
    callbacks: Sequence[Any] = (),
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train into the run folder `out`, or resume it, and give the run's metrics.

    `model` is a Keras model or a function that builds one; without it, the paper's. `callbacks`
    are Keras's, and `settings` are fields of `PaperRecipe`.
    """
    recipe, opened, out = PaperRecipe(**settings), Records.open(records, TASK), Path(out)
    cameras = cameras_with(opened, "train", cameras)
    check_destination(out, overwrite)
    lanes = devices.share_cores(_LANES) if model is None else 1
    source = three_conv if model is None else model
    fitting.seed_everything(recipe.seed, recipe.deterministic)
    with devices.strategy().scope():
        model = networks.build(source)
        trainer = fitting.Trainer(model, paper_optimizer(recipe), label_loss, lanes=lanes)
    card = OccupancyCard.of(CropRule(annotation, crop_size(model)), cameras)
    if source is not three_conv:
        to_litert(model, card)  # a network that cannot be exported is refused now, not hours later
    stream = CropStream.open(opened, cameras, "train", card.crop)
    training, validation = stream.balanced_split(recipe.seed)
    epochs = training.epochs(recipe.batch, recipe.seed, recipe.augment)
    validator = _validator(fitting.predictor(model, lanes), validation)

    def validate() -> dict[str, float]:
        answers = validator()
        return {
            "validation_loss": scores.log_loss(*answers),
            "validation_accuracy": scores.accuracy(*answers),
        }

    recorded = asdict(recipe) | {
        "annotation": annotation,
        "network": networks.describe(source, model),
        "records": {camera: opened.group(camera).fingerprint for camera in cameras},
    }
    with open_run(out, recorded, overwrite) as run:
        history = fitting.fit(
            run.folder,
            trainer,
            recipe.epochs,
            lambda first: streaming.chained(epochs, first, recipe.epochs),
            validate,
            [*_schedule(recipe), *callbacks],
            steps_per_epoch=math.ceil(len(training) / recipe.batch),
        )
        result = scores.score(*validator())
        run.metrics = {
            "training_samples": len(training),
            "validation": result,
            "seconds": trainer.seconds,
            "history": history,
        }
        crops = np.asarray(next(iter(epochs(0).rebatch(_CROPS_SHOWN)))[0], np.uint8)
        summaries.log_pictures(run.folder, "sample crops", contact_sheet(crops[:64], 8)[None])
        matrix = charts.confusion_picture(np.array(result["confusion"]), STATES)
        summaries.log_pictures(run.folder, "confusion matrix", matrix[None], len(history))
        save_model(run, model, card, calibration_crops(crops, recipe.seed))
    return run.metrics
