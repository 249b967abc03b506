"""The bundled model's recipe: many sites, every marking habit, calibrated probabilities."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import CropRule
from parksight_core.drawing import contact_sheet
from parksight_core.errors import ParksightError, some_of
from parksight_core.learning import fitting, mobilenet, optimizers, summaries
from parksight_core.learning.backend import keras
from parksight_core.learning.export import save_model
from parksight_core.learning.records import Records
from parksight_core.runs import open_run
from pklot_tf import scores
from pklot_tf.classifier import OccupancyCard
from pklot_tf.general import network
from pklot_tf.general.marking_noise import HabitSampler, Scene
from pklot_tf.records.reading import Samples, StoredFrame, read_frames
from pklot_tf.records.splits import sample_count

_MOST_FRAMES = 300  # from each camera; they are held decoded
_BATCH = 64
_EPOCHS = 10


@dataclass(frozen=True)
class Recipe:
    steps: int = 6000
    size: int = 64
    context: float = 2.0
    rate: float = 1e-3
    hold_out_one_in: int = 10
    pretrained: bool = True
    seed: int = 0


@dataclass
class _Site:
    name: str
    training: list[StoredFrame]
    held_out: list[StoredFrame]

    @property
    def share(self) -> float:
        """Grows slowly with the number of different views of a space; repeats add little."""
        corners = np.concatenate([frame.marks.outlines[:, 0] for frame in self.training])
        return float(len(np.unique(corners.round(), axis=0)) ** (1 / 3))


def _site(records: Records, camera: str, one_in: int) -> _Site:
    every = math.ceil(records.group(camera).counts["train"]["frames"] / _MOST_FRAMES)
    frames = [f for i, f in enumerate(read_frames(records, camera, "train")) if i % every == 0]
    frames.sort(key=lambda frame: (frame.day, frame.name))
    # Held out in stretches, since frames next to each other show the same cars.
    held = [index * 20 // len(frames) % one_in == one_in // 2 for index in range(len(frames))]
    training = [frame for frame, out in zip(frames, held, strict=True) if not out]
    return _Site(camera, training, [frame for frame, out in zip(frames, held, strict=True) if out])


def _cameras(sources: Sequence[Records], exclude: Sequence[str]) -> dict[str, Records]:
    known = {name for records in sources for name in records.groups}
    if unknown := set(exclude) - known:
        raise ParksightError(f"--exclude: no camera {some_of(unknown)} in {some_of(sorted(known))}")
    cameras: dict[str, Records] = {}
    for records in sources:
        for name, group in records.groups.items():
            if name in exclude or not sample_count(records, name, "train"):
                continue
            if cameras.setdefault(name, records).group(name).fingerprint != group.fingerprint:
                raise ParksightError(f"two records folders have a different camera {name}")
    if not cameras:
        raise ParksightError("no camera with training samples is left")
    return dict(sorted(cameras.items()))


def _calibrate(model: Any, checks: Sequence[tuple[float, Array, Array]]) -> float:
    """Scale the last layer by the temperature that fits the held-out samples best."""

    def loss(temperature: float) -> float:
        total = 0.0
        for share, labels, probabilities in checks:
            powers = probabilities.astype(float) ** (1 / temperature)
            total += share * scores.log_loss(labels, powers[:, 1] / powers.sum(axis=1))
        return total

    temperature = float(min(np.geomspace(0.6, 3, 40), key=loss)) if checks else 1.0
    model.layers[-1].set_weights([w / temperature for w in model.layers[-1].get_weights()])
    return temperature


def _round_kernels(model: Any) -> None:
    """To bfloat16, which is finer than the int8 that runs, and halves the compressed file."""
    for weights in model.trainable_variables:
        if weights.ndim == 4:
            weights.assign(keras.ops.cast(keras.ops.cast(weights, "bfloat16"), "float32"))


def pretrain(
    sources: Sequence[Records],
    out: Path,
    recipe: Recipe,
    exclude: Sequence[str] = (),
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train on the training split of every camera not excluded; give the run's metrics."""
    cameras = _cameras(sources, exclude)
    rule = CropRule("context", recipe.size, recipe.context)
    fingerprints = {name: records.group(name).fingerprint for name, records in cameras.items()}
    with open_run(out, asdict(recipe) | {"records": fingerprints}, overwrite) as run:
        sites = [_site(records, name, recipe.hold_out_one_in) for name, records in cameras.items()]
        scenes = [
            [Scene.of(frame.image(), frame.marks.outlines, frame.marks.labels) for frame in frames]
            for frames in (site.training for site in sites)
        ]
        sampler = HabitSampler(scenes, [site.share for site in sites], rule, _BATCH, recipe.seed)
        held = [
            (site, Samples.joined(frame.samples(rule) for frame in site.held_out))
            for site in sites
            if site.held_out
        ]
        fitting.seed_everything(recipe.seed)
        with fitting.strategy().scope():
            model = network.context_net(recipe.size)
            if recipe.pretrained:
                mobilenet.load_imagenet_weights(model)
            optimizer = optimizers.warm_cosine_adamw(recipe.rate, recipe.steps, weight_decay=0.05)
            trainer = fitting.Trainer(model, optimizer, network.smoothed_label_loss)
        predict = fitting.predictor(model)
        epochs = min(_EPOCHS, recipe.steps)

        def batches(epoch: int) -> Any:
            start, stop = (recipe.steps * end // epochs for end in (epoch, epoch + 1))
            return fitting.generated_batches(sampler, range(start, stop))

        def validate() -> dict[str, float]:
            return {
                f"held_out/{site.name}": scores.accuracy(part.labels, predict(part.crops)[:, 1])
                for site, part in held
            }

        examples = np.concatenate([sampler(step)[0] for step in range(4)])
        summaries.log_pictures(run.folder, "sample crops", contact_sheet(examples[:64], 8)[None])
        history = fitting.fit(run.folder, trainer, epochs, batches, validate)
        temperature = _calibrate(model, [(s.share, p.labels, predict(p.crops)) for s, p in held])
        run.metrics = {"temperature": temperature, **history[-1], "history": history}
        _round_kernels(model)
        mobilenet.even_out_channels(model, examples)
        save_model(
            run,
            model,
            OccupancyCard.of(rule, list(cameras), int8=True, mirror_doubtful=True),
            examples,
        )
    return run.metrics
