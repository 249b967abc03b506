"""The bundled model's recipe: many sites, any marks, any weather, calibrated probabilities."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import CropRule
from parksight_core.drawing import contact_sheet
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest
from parksight_core.learning import devices, fitting, mobilenet, optimizers, summaries
from parksight_core.learning.backend import keras
from parksight_core.learning.export import load_keras, save_model
from parksight_core.learning.records import Records
from parksight_core.runs import LITERT_FILE, open_run
from pklot_tf import scores
from pklot_tf.classifier import OUTPUTS, Classifier, OccupancyCard, occupied_if_seen
from pklot_tf.general import network
from pklot_tf.general.overhead import Overhead, read_stall_tiles, read_street_frames
from pklot_tf.general.sampling import Sampler
from pklot_tf.general.scenes import Scene
from pklot_tf.general.vehicles import Fleet
from pklot_tf.records.cameras import training_cameras
from pklot_tf.records.reading import Samples, StoredFrame, read_frames

_MOST_FRAMES = 300  # from each camera; they are held decoded
_BATCH = 64
_EPOCHS = 10
_STALL_TILES_SHARE, _STREETS_SHARE = 0.17, 0.04  # of the crops, against 1 for all cameras


@dataclass(frozen=True)
class Recipe:
    steps: int = 8000
    size: int = 64
    context: float = 2.25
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


def _sampler(
    sites: Sequence[_Site],
    overhead: Sequence[tuple[float, list[Overhead]]],
    rule: CropRule,
    seed: int,
) -> Sampler:
    scenes = [
        [Scene.of(frame.image(), frame.marks.outlines, frame.marks.labels) for frame in frames]
        for frames in (site.training for site in sites)
    ]
    total = sum(site.share for site in sites)
    shares = [site.share / total for site in sites] + [share for share, _ in overhead]
    scenes += [[picture.scene for picture in pictures] for _, pictures in overhead]
    everything = [picture for _, pictures in overhead for picture in pictures]
    fleet = Fleet(
        cars=[car for picture in everything for car in picture.cars],
        long_vehicles=[vehicle for picture in everything for vehicle in picture.long_vehicles],
    )
    return Sampler(scenes, shares, fleet, rule, _BATCH, seed)


def _calibrate(model: Any, checks: Sequence[tuple[float, Array, Array]]) -> float:
    """Scale the last layer by the temperature that fits the held-out samples best."""

    def loss(temperature: float) -> float:
        total = 0.0
        for share, labels, probabilities in checks:
            powers = probabilities.astype(float) ** (1 / temperature)
            total += share * scores.log_loss(labels, occupied_if_seen(powers))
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
    stall_tiles: Path | None = None,
    streets: Path | None = None,
    start: Path | None = None,
) -> dict[str, Any]:
    """Train on the training split of every camera not excluded; give the run's metrics.

    `start` is an earlier run of this recipe, whose weights take the place of ImageNet's.
    """
    cameras = training_cameras(sources, exclude)
    rule = CropRule("context", recipe.size, recipe.context, averaged=True)
    fingerprints = {name: records.group(name).fingerprint for name, records in cameras.items()}
    overhead, seen = [], set(cameras)
    if stall_tiles:
        overhead.append((_STALL_TILES_SHARE, list(read_stall_tiles(stall_tiles))))
    if streets:
        overhead.append((_STREETS_SHARE, list(read_street_frames(streets))))
    spaces = [sum(len(picture.scene.labels) for picture in pictures) for _, pictures in overhead]
    settings = asdict(recipe) | {"records": fingerprints, "overhead_spaces": spaces}
    if start:
        earlier = Classifier.load(start).card
        if earlier.crop != rule or not earlier.tells_unseen:
            raise ParksightError(
                f"{start}: not a run of this recipe, so training cannot go on from it"
            )
        seen |= set(earlier.cameras)
        settings["start"] = file_digest(start / LITERT_FILE)
    with open_run(out, settings, overwrite) as run:
        sites = [_site(records, name, recipe.hold_out_one_in) for name, records in cameras.items()]
        sampler = _sampler(sites, overhead, rule, recipe.seed)
        held = [
            (site, Samples.joined(frame.samples(rule) for frame in site.held_out))
            for site in sites
            if site.held_out
        ]
        fitting.seed_everything(recipe.seed)
        with devices.strategy().scope():
            model = network.context_net(recipe.size)
            if start:
                model.set_weights(load_keras(start).get_weights())
            elif recipe.pretrained:
                mobilenet.load_imagenet_weights(model)
            rate = recipe.rate / 2 if start else recipe.rate
            optimizer = optimizers.warm_cosine_adamw(rate, recipe.steps, weight_decay=0.05)
            trainer = fitting.Trainer(model, optimizer, network.smoothed_loss)
        predict = fitting.predictor(model)
        epochs = min(_EPOCHS, recipe.steps)

        def batches(epoch: int) -> Any:
            first, stop = (recipe.steps * end // epochs for end in (epoch, epoch + 1))
            return fitting.generated_batches(sampler, range(first, stop))

        def validate() -> dict[str, float]:
            return {
                f"held_out/{site.name}": scores.accuracy(
                    part.labels, occupied_if_seen(predict(part.crops))
                )
                for site, part in held
            }

        examples = np.concatenate([sampler(step)[0] for step in range(4)])
        summaries.log_pictures(run.folder, "sample crops", contact_sheet(examples[:64], 8)[None])
        history = fitting.fit(run.folder, trainer, epochs, batches, validate)
        temperature = _calibrate(model, [(s.share, p.labels, predict(p.crops)) for s, p in held])
        run.metrics = {"temperature": temperature, **history[-1], "history": history}
        _round_kernels(model)
        mobilenet.even_out_channels(model, examples)
        card = OccupancyCard.of(
            rule,
            sorted(seen),
            outputs=list(OUTPUTS),
            int8=True,
            features=network.DESCRIPTOR_LAYER,
            mirror_doubtful=True,
        )
        save_model(run, model, card, examples)
    return run.metrics
