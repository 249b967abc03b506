"""Train a U-Net on records."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from apklot_tf import TASK
from apklot_tf.evaluation import score_tiles
from apklot_tf.records import sampling
from apklot_tf.records.conversion import GROUP
from apklot_tf.records.pipeline import TileStream
from apklot_tf.records.tiles import Tile, read_tiles
from apklot_tf.segmenter import BlocksCard, Segmenter
from apklot_tf.training.networks import fast_unet, output_channels, paper_unet
from apklot_tf.training.presets import BlocksRecipe, recipe_for
from parksight_core.drawing import tinted
from parksight_core.errors import ParksightError
from parksight_core.images import rescale
from parksight_core.learning import (
    devices,
    fitting,
    mobilenet,
    networks,
    optimizers,
    streaming,
    summaries,
)
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.export import save_model, to_litert
from parksight_core.learning.records import Records
from parksight_core.runs import check_destination, open_run

TILE_SIZE = 384
_PLATEAU_GAIN = 0.01
_FEWEST_STEPS_TO_VALIDATE = 50  # validating takes as long as a few dozen steps
_CALIBRATION_TILES = 8


def masked_loss(targets: Any, outputs: Any, dice: bool) -> Any:
    """Cross-entropy over the pixels whose truth is known, plus a soft Dice loss if asked."""
    count = outputs.shape[-1]
    targets = tf.cast(targets, tf.float32) / 255
    truth, known = targets[..., :count], targets[..., 2 : 2 + count]
    entropy = keras.ops.binary_crossentropy(truth, outputs) * known
    losses = tf.reduce_sum(entropy, (1, 2)) / tf.maximum(tf.reduce_sum(known, (1, 2)), 1)
    if dice:
        # Over the whole batch: many single crops hold no block at all.
        shared = tf.reduce_sum(truth * outputs * known, (0, 1, 2))
        losses += 1 - (2 * shared + 1) / (tf.reduce_sum((truth + outputs) * known, (0, 1, 2)) + 1)
    return tf.reduce_sum(losses, -1)


class PlateauSchedule(keras.callbacks.ReduceLROnPlateau):  # type: ignore[misc]
    """dlib's: a tenth of the rate once the loss stops falling, and the end below the minimum."""

    def __init__(self, recipe: BlocksRecipe) -> None:
        patience = math.ceil(recipe.plateau_steps / recipe.epoch_steps)
        # Keras measures a gain in absolute terms. On the logarithm, that is a share of the loss.
        super().__init__("loss", factor=0.1, patience=patience, min_delta=_PLATEAU_GAIN)
        self._recipe = recipe

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        super().on_epoch_end(epoch, {"loss": math.log(max(logs["loss"], 1e-12))})
        recipe, optimizer = self._recipe, self.model.optimizer
        rate = float(optimizer.learning_rate.numpy())
        # A budget may end before the loss levels off; its last epochs then take the falls left.
        epochs_left = max(recipe.epochs - 2 - epoch, 0)
        highest = max(recipe.min_rate * 10.0 ** min(epochs_left, 20), logs["rate"] / 10)
        optimizer.learning_rate = min(rate, highest)
        if rate < 0.99 * recipe.min_rate:
            self.model.stop_training = True


def _preset_network(recipe: BlocksRecipe, with_stalls: bool) -> Any:
    if recipe.preset == "paper":
        return paper_unet()
    model = fast_unet(2 if with_stalls else 1)
    if recipe.pretrained:
        mobilenet.load_imagenet_weights(model)
    return model


def _optimizer(recipe: BlocksRecipe) -> tuple[Any, list[Any]]:
    """The optimiser, and the callbacks that set its rate."""
    if recipe.optimizer == "sgd":
        sgd = keras.optimizers.SGD(recipe.rate, momentum=recipe.momentum)
        return sgd, [PlateauSchedule(recipe)]
    return optimizers.warm_cosine_adamw(recipe.rate, recipe.steps, weight_decay=0.05), []


def _sampler(recipe: BlocksRecipe, side: int, metres_per_pixel: float) -> sampling.CropSampler:
    placement = sampling.free_placement if recipe.varied_crops else sampling.paper_placement
    if recipe.jitter:
        placement = sampling.jittered_placement
    return sampling.CropSampler(placement, side, metres_per_pixel, recipe.varied_crops)


def _log_masks(folder: Path, segmenter: Segmenter, tiles: list[Tile]) -> None:
    for index, tile in enumerate(tiles):
        predicted = segmenter.mask(tile.image, tile.metres_per_pixel)
        pair = np.hstack([tinted(tile.image, tile.mask), tinted(tile.image, predicted)])
        small = rescale(pair, min(1.0, 1000 / max(pair.shape)))
        summaries.log_pictures(folder, f"truth and prediction/{index}", small[None])


def train(
    records: str | Path,
    out: str | Path,
    preset: str = "fast",
    *,
    model: networks.ModelSource | None = None,
    callbacks: Sequence[Any] = (),
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train into the run folder `out`, or resume it, and give the run's metrics.

    `model` is a Keras model or a function that builds one; without it, the preset's. `callbacks`
    are Keras's, and `settings` are fields of `BlocksRecipe`.
    """
    recipe, opened, out = recipe_for(preset, **settings), Records.open(records, TASK), Path(out)
    group, stream, own_network = (
        opened.group(GROUP),
        TileStream.open(opened, "train"),
        model is not None,
    )
    check_destination(out, overwrite)
    has_stalls = group.counts["train"]["stalls"] > 0
    source = model if own_network else partial(_preset_network, recipe, has_stalls)
    fitting.seed_everything(recipe.seed, recipe.deterministic)
    with devices.strategy().scope():
        model = networks.build(source)
        optimizer, schedule = _optimizer(recipe)
        trainer = fitting.Trainer(model, optimizer, partial(masked_loss, dice=preset == "fast"))
    fixed_side = networks.input_side(model)
    crop = fixed_side or recipe.crop
    channels = output_channels(model, crop) if own_network else model.output_shape[-1]
    if channels == 2 and not has_stalls:
        raise ParksightError(f"{records}: has no stall outlines for the network's second output")
    card = BlocksCard(
        input_size=fixed_side or TILE_SIZE,
        metres_per_pixel=recipe.metres_per_pixel or group.about["metres_per_pixel"],
        outputs=["block", "stall"][:channels],
        turned_too=preset == "fast",
    )
    if own_network:
        to_litert(model, card)  # a network that cannot be exported is refused now, not hours later
    sampler, segmenter = (
        _sampler(recipe, crop, card.metres_per_pixel),
        Segmenter(fitting.predictor(model), card),
    )
    epochs = stream.epochs(sampler, recipe.batch, recipe.epoch_steps, recipe.seed)

    def batches(first: int) -> Any:
        steps_left = recipe.steps - first * recipe.epoch_steps
        return streaming.chained(epochs, first, recipe.epochs).take(steps_left)

    def validate() -> dict[str, float]:
        if "validation" not in group.counts:
            return {}
        scores = score_tiles(segmenter, read_tiles(opened, "validation"))
        return {f"validation_{m}": scores[m]["mean"] or 0.0 for m in ("iou", "accuracy")}

    def after_epoch() -> dict[str, float]:
        return validate() if recipe.epoch_steps >= _FEWEST_STEPS_TO_VALIDATE or callbacks else {}

    recorded = asdict(recipe) | {
        "network": networks.describe(source, model),
        "dataset": group.about["dataset"],
        "records": group.fingerprint,
    }
    with open_run(out, recorded, overwrite) as run:
        every_callback = [*schedule, *callbacks]
        history = fitting.fit(
            run.folder,
            trainer,
            recipe.epochs,
            batches,
            after_epoch,
            every_callback,
            recipe.epoch_steps,
        )
        run.metrics = {
            "loss": history[-1]["loss"],
            "steps": min(len(history) * recipe.epoch_steps, recipe.steps),
            "seconds": trainer.seconds,
            **validate(),
            "history": history,
        }
        shown = read_tiles(opened, "validation" if "validation" in group.counts else "train")
        _log_masks(run.folder, segmenter, list(islice(shown, 3)))
        whole_tiles = replace(sampler, side=card.input_size)
        calibration, _ = next(
            iter(stream.epochs(whole_tiles, _CALIBRATION_TILES, 1, recipe.seed)(0))
        )
        save_model(run, model, card, np.asarray(calibration))
    return run.metrics
