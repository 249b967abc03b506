"""Adapt a model to one camera, from a few labels and its unlabelled frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import log, progress_bar
from parksight_core.files import file_digest
from parksight_core.learning import fitting, lighting
from parksight_core.learning.export import load_keras, save_model
from parksight_core.learning.optimizers import FusedAdam
from parksight_core.runs import LITERT_FILE, open_run
from pklot_tf import scores
from pklot_tf.adapt.pool import Survey
from pklot_tf.adapt.pseudo_labels import pseudo_labels
from pklot_tf.classifier import Classifier
from pklot_tf.general import network
from pklot_tf.general.augmentation import calibration_crops, weathered
from pklot_tf.paper.tuning import GUARD_KEEPS, Tuner, blended

FOLDS = 3
STEPS = 90
RATE = 1e-4  # twice this learns a little more, and keeps less of the old sites
_BATCH, _LABELLED_IN_BATCH = 32, 12
_LEAST_AGREEMENT = 0.98
_BACKWARDS = 0.25  # even a poor model ranks true labels better than this
_LITTLE_ABOVE_CHANCE = 0.62


@dataclass
class _Lesson:
    """Batches that mix a person's labels with the model's surest guesses, both states evenly."""

    crops: Array
    labelled: tuple[Array, Array]
    guessed: tuple[Array, Array]
    seed: tuple[int, int]

    def __call__(self, step: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([*self.seed, step])
        share = min(_LABELLED_IN_BATCH, len(self.labelled[0])) if len(self.guessed[0]) else _BATCH
        draws = [
            _even_draw(*self.labelled, share, rng),
            _even_draw(*self.guessed, _BATCH - share, rng),
        ]
        rows, labels = map(np.concatenate, zip(*draws, strict=True))
        return np.stack([_varied(crop, rng) for crop in self.crops[rows]]), labels


def _even_draw(
    rows: Array, labels: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    if not count:
        return rows[:0], labels[:0]
    weights = 1 / np.bincount(labels)[labels]
    chosen = rng.choice(len(rows), count, p=weights / weights.sum())
    return rows[chosen], labels[chosen]


def _varied(crop: Array, rng: np.random.Generator) -> Array:
    side = len(crop)
    matrix: Array = cv2.getRotationMatrix2D(
        (side / 2, side / 2), rng.normal(0, 4), rng.uniform(0.95, 1.12)
    )
    matrix[:, 2] += rng.normal(0, 0.02 * side, 2)
    crop = cv2.warpAffine(crop, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.3:
        crop = cv2.flip(crop, 1)
    return (
        weathered(crop, rng) if rng.random() < 0.5 else lighting.recoloured(crop, rng, 0.05, 0.05)
    )


def _folds(labels: Array, seed: int) -> Array:
    """Each label's fold, with both states dealt out evenly."""
    order = np.lexsort([np.random.default_rng(seed).random(len(labels)), labels])
    return np.argsort(order) % FOLDS


def _evenness(probabilities: Array) -> float:
    """One when the crops are half occupied, and zero when they are all of one state."""
    occupied = float(np.mean(probabilities >= 0.5))
    return 4 * occupied * (1 - occupied)


def learn(
    tuner: Tuner,
    seen: Survey,
    rows: Array,
    labels: Array,
    seed: int,
    advance: Callable[[int], object] = lambda done: None,
) -> Array:
    """Leave the adapted weights in the tuner's model.

    One model is tuned for each fold of the labels, without that fold, and the result is their
    mean. So every label teaches, and yet each is also predicted by a model that never saw it;
    those predictions are returned.
    """
    folds, looks = _folds(labels, seed), seen.looks()
    unseen, tuned = np.zeros(len(rows)), []
    sample = np.random.default_rng(seed).permutation(len(seen.crops))[:500]

    def epochs(lesson: _Lesson, fold: int) -> Iterator[tuple[float, Any]]:
        for part, factor in enumerate((0.6, 1.0, 0.5)):
            steps = range(part * STEPS // 3, (part + 1) * STEPS // 3)
            yield RATE * factor, fitting.generated_batches(lesson, steps)
            advance(fold * STEPS + steps.stop)

    for fold in range(FOLDS):
        held = folds == fold
        taught = rows[~held], labels[~held]
        guessed = pseudo_labels(seen.spaces, looks, seen.guesses, *taught, leave_out=rows)
        if len(taught[0]) or len(guessed[0]):
            tuner.tune(epochs(_Lesson(seen.crops, taught, guessed, (seed, fold)), fold))
            # Frames of a full car park teach "in doubt, say occupied", which is wrong on the day
            # that it empties. So the rarer one state is, the less of the change is kept.
            tuner.guard(GUARD_KEEPS * _evenness(tuner.predict(seen.crops[sample])[:, 1]))
        tuned.append(tuner.model.get_weights())
        if held.any():
            unseen[held] = tuner.predict(seen.crops[rows[held]])[:, 1]
    tuner.model.set_weights(blended(tuner.base, tuned, 1.0))
    return unseen


def adam_tuner(run: Path) -> Tuner:
    with fitting.strategy().scope():
        return Tuner(load_keras(run), FusedAdam(RATE), network.smoothed_label_loss)


def _verdict(labels: Array, before: Array, after: Array, agreement: float) -> str:
    """Why the base model should be kept, or nothing if the new one may replace it."""
    if not len(labels):
        changed = agreement < _LEAST_AGREEMENT
        return "with no labels to check it, the new model changed too many sure answers" * changed
    base, new = (scores.score(labels, guesses) for guesses in (before, after))
    losses = [scores.log_loss(labels, guesses.clip(0.01, 0.99)) for guesses in (before, after)]
    gain = new["accuracy"] - base["accuracy"]
    if base["auc"] < _BACKWARDS:
        return "the labels run against the pictures; are empty and occupied swapped?"
    if gain < 0 or (gain == 0 and losses[1] > losses[0] + 0.02):
        return "the new model did worse on labels that it had not trained on"
    if new["balanced_accuracy"] < _LITTLE_ABOVE_CHANCE:
        return "the new model did little better than chance; are the labels right?"
    return ""


def adapt(
    base: Path,
    seen: Survey,
    rows: Array,
    labels: Array,
    out: Path,
    name: str,
    seed: int = 0,
    overwrite: bool = False,
    report: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """Write a run folder with the adapted model, or with the base model if that is better."""
    classifier = Classifier.load(base)
    tuner, guesses = adam_tuner(base), seen.guesses
    settings = {
        "base": file_digest(base / LITERT_FILE),
        "frames": len(seen.frame_names),
        "labels": len(labels),
        "guard_keeps": GUARD_KEEPS,
        "seed": seed,
    }
    if _evenness(guesses) < 0.5:
        log.warning(
            "%.0f%% of the crops look occupied, so the model changes only a little; add frames "
            "that show the car park both full and empty",
            100 * np.mean(guesses >= 0.5),
        )
    with open_run(out, settings, overwrite) as run:
        with progress_bar("Adapting", FOLDS * STEPS, "steps") as bar:

            def advance(done: int) -> None:
                bar.update(done - bar.n)
                report(done / (FOLDS * STEPS))

            unseen = learn(tuner, seen, rows, labels, seed, advance)
        rng = np.random.default_rng(seed)
        sure = rng.permutation(np.flatnonzero(np.abs(guesses - 0.5) > 0.45))[:1000]
        agreement = 1.0
        if len(sure):
            agreement = scores.accuracy(guesses[sure] >= 0.5, tuner.predict(seen.crops[sure])[:, 1])
        reason = _verdict(labels, guesses[rows], unseen, agreement)
        card = replace(classifier.card, cameras=sorted({*classifier.card.cameras, name}))
        calibration = calibration_crops(seen.crops, seed)
        if reason:
            tuner.model.set_weights(tuner.base)
            save_model(
                run, tuner.model, classifier.card, calibration, (base / LITERT_FILE).read_bytes()
            )
        else:
            save_model(run, tuner.model, card, calibration)
        run.metrics = {
            "kept_base": bool(reason),
            "reason": reason,
            "labels": len(labels),
            "crops": len(seen.crops),
            "agreement": agreement,
            "before": scores.score(labels, guesses[rows]) if len(labels) else None,
            "after": scores.score(labels, unseen) if len(labels) else None,
        }
    return run.metrics
