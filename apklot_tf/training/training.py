"""Train a U-Net on records."""

import math
import time
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from apklot_tf.evaluation import score_tiles
from apklot_tf.records import sampling
from apklot_tf.records.conversion import GROUP
from apklot_tf.records.tiles import Tile, read_tiles
from apklot_tf.segmenter import BlocksCard, Segmenter
from apklot_tf.training import networks
from apklot_tf.training.presets import Recipe
from parksight_core.drawing import tinted
from parksight_core.errors import ParksightError
from parksight_core.images import rescale
from parksight_core.learning import fitting, mobilenet, optimizers, summaries
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.export import save_model
from parksight_core.learning.records import Records
from parksight_core.runs import open_run

TILE_SIZE = 384
_PLATEAU_GAIN = 0.01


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


def plateau_rate(history: fitting.History, recipe: Recipe) -> float | None:
    """The next epoch's rate: a tenth once the loss has stopped falling, None below the minimum."""
    patience = math.ceil(recipe.plateau_steps / recipe.epoch_steps)
    falls, best, waited = 0, math.inf, 0
    for entry in history:
        if entry["loss"] < best * (1 - _PLATEAU_GAIN):
            best, waited = entry["loss"], 0
        elif (waited := waited + 1) >= patience:
            falls, waited = falls + 1, 0
    assert recipe.min_rate
    most_falls = math.floor(math.log10(recipe.rate / recipe.min_rate) + 1e-9)
    # A budget may end before the loss levels off; its last epochs then take the falls left.
    epochs_left = math.ceil(recipe.steps / recipe.epoch_steps) - 1 - len(history)
    falls = max(falls, min(most_falls - epochs_left, len(history)))
    return recipe.rate / 10**falls if falls <= most_falls else None


def _trainer(recipe: Recipe, outputs: int) -> fitting.Trainer:
    fast = recipe.preset == "fast"
    with fitting.strategy().scope():
        model = networks.fast_unet(outputs) if fast else networks.paper_unet()
        if recipe.pretrained:
            mobilenet.load_imagenet_weights(model)
        if recipe.min_rate:
            optimizer = keras.optimizers.SGD(recipe.rate, momentum=0.9)
        else:
            optimizer = optimizers.warm_cosine_adamw(recipe.rate, recipe.steps, weight_decay=0.05)
        return fitting.Trainer(model, optimizer, partial(masked_loss, dice=fast))


def _placement(recipe: Recipe) -> sampling.Placement:
    if recipe.jitter:
        return sampling.jittered_placement
    # The paper's optimiser comes with the paper's crops, so that its grid compares what it did.
    return sampling.paper_placement if recipe.min_rate else sampling.free_placement


def _log_masks(folder: Path, segmenter: Segmenter, tiles: list[Tile]) -> None:
    for index, tile in enumerate(tiles):
        predicted = segmenter.mask(tile.image, tile.metres_per_pixel)
        pair = np.hstack([tinted(tile.image, tile.mask), tinted(tile.image, predicted)])
        small = rescale(pair, min(1.0, 1000 / max(pair.shape)))
        summaries.log_pictures(folder, f"truth and prediction/{index}", small[None])


def train(records: Records, out: Path, recipe: Recipe, overwrite: bool = False) -> dict[str, Any]:
    """Train into the run folder `out`, and give the run's metrics."""
    group = records.group(GROUP)
    if "train" not in group.counts:
        raise ParksightError(f"{records.folder}: there are no training images")
    if recipe.min_rate and recipe.min_rate > recipe.rate:
        raise ParksightError(f"--min-rate {recipe.min_rate:g} is above the rate, {recipe.rate:g}")
    resolution = recipe.metres_per_pixel or group.about["metres_per_pixel"]
    with_stalls = recipe.preset == "fast" and group.counts["train"]["stalls"] > 0
    card = BlocksCard(
        input_size=TILE_SIZE,
        metres_per_pixel=resolution,
        outputs=["block", "stall"] if with_stalls else ["block"],
        turned_too=recipe.preset == "fast",
    )
    settings = asdict(recipe) | {"dataset": group.about["dataset"], "records": group.fingerprint}
    with open_run(out, settings, overwrite) as run:
        started = time.monotonic()
        fitting.seed_everything(recipe.seed)
        trainer = _trainer(recipe, len(card.outputs))
        sampler = sampling.CropSampler(
            *sampling.CropSampler.rescaled(read_tiles(records, "train"), resolution),
            _placement(recipe),
            recipe.crop,
            recipe.batch,
            vary_light=not recipe.min_rate,
            seed=recipe.seed,
        )
        segmenter = Segmenter(fitting.predictor(trainer.model), card)
        epochs = math.ceil(recipe.steps / recipe.epoch_steps)

        def batches(epoch: int) -> Any:
            start = epoch * recipe.epoch_steps
            stop = min(start + recipe.epoch_steps, recipe.steps)
            return fitting.generated_batches(sampler, range(start, stop))

        def validate() -> dict[str, float]:
            if "validation" not in group.counts:
                return {}
            scores = score_tiles(segmenter, read_tiles(records, "validation"))
            return {f"validation_{m}": scores[m]["mean"] or 0.0 for m in ("iou", "accuracy")}

        # Validating takes as long as a few dozen steps, so very short epochs go without.
        each_epoch = validate if recipe.epoch_steps >= 50 else dict
        rate = partial(plateau_rate, recipe=recipe) if recipe.min_rate else None
        history = fitting.fit(run.folder, trainer, epochs, batches, each_epoch, rate=rate)
        run.metrics = {
            "loss": history[-1]["loss"],
            "steps": min(len(history) * recipe.epoch_steps, recipe.steps),
            "seconds": time.monotonic() - started,
            **validate(),
            "history": history,
        }
        shown = read_tiles(records, "validation" if "validation" in group.counts else "train")
        _log_masks(run.folder, segmenter, list(islice(shown, 3)))
        sampler.side, sampler.batch = TILE_SIZE, 8
        save_model(run, trainer.model, card, calibration=sampler(0)[0])
    return run.metrics
