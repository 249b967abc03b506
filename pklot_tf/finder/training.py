"""Train the finder on the frames of camera records, and on views from overhead."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.drawing import contact_sheet
from parksight_core.files import fingerprint
from parksight_core.learning import devices, fitting, mobilenet, optimizers, summaries
from parksight_core.learning.export import save_model
from parksight_core.learning.records import Records
from parksight_core.runs import open_run
from pklot_tf.finder import maps, network
from pklot_tf.finder.card import FinderCard
from pklot_tf.finder.sampling import CropSampler, LabelledView, Labelling
from pklot_tf.records.cameras import training_cameras
from pklot_tf.records.reading import read_frames

_MOST_FRAMES = 300  # from each camera; they are held decoded
_EPOCHS = 15
_CHECKED_BATCHES = 12
_OVERHEAD_SHARE = 0.3  # against 1 for all cameras together
_TILE = 448


@dataclass(frozen=True)
class FinderRecipe:
    steps: int = 11000
    batch: int = 6
    crop: int = 224
    rate: float = 2e-3
    pretrained: bool = True
    seed: int = 0


def camera_views(records: Records, camera: str) -> tuple[list[LabelledView], list[LabelledView]]:
    """The views of a camera's training split: those to train on, and a tenth to hold out."""
    group = records.group(camera)
    every = math.ceil(group.counts["train"]["frames"] / _MOST_FRAMES)
    frames = [f for i, f in enumerate(read_frames(records, camera, "train")) if i % every == 0]
    frames.sort(key=lambda frame: (frame.day, frame.name))
    labelling = Labelling.MOST if group.about["dataset"] == "ACPDS" else Labelling.SOME
    if labelling is Labelling.SOME:
        # Records leave out a space with no state, and its gap would be taught as ground.
        usual = np.median([len(frame.marks.labels) for frame in frames])
        frames = [frame for frame in frames if len(frame.marks.labels) >= usual]
    training: list[LabelledView] = []
    held_out: list[LabelledView] = []
    for index, frame in enumerate(frames):
        view = LabelledView(frame.image(), frame.marks.outlines, frame.marks.labels, labelling)
        # Held out in stretches, since frames next to each other show the same place.
        (held_out if index // 4 % 10 == 5 else training).append(view)
    return training, held_out


def _variety(views: Sequence[LabelledView]) -> float:
    """Grows slowly with the number of different spaces; more frames of the same add nothing."""
    corners = np.concatenate([view.quads[:, 0] for view in views])
    return float(len(np.unique(corners.round(), axis=0)) ** 0.4)


def train_finder(
    sources: Sequence[Records],
    overhead: Sequence[LabelledView],
    out: Path,
    recipe: FinderRecipe,
    exclude: Sequence[str] = (),
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train on the training split of every camera not excluded; give the run's metrics."""
    cameras = training_cameras(sources, exclude)
    fingerprints = {name: records.group(name).fingerprint for name, records in cameras.items()}
    if overhead:
        fingerprints["overhead"] = fingerprint([view.quads.tolist() for view in overhead])
    with open_run(out, asdict(recipe) | {"records": fingerprints}, overwrite) as run:
        splits = [camera_views(records, camera) for camera, records in cameras.items()]
        training, held_out = zip(*splits, strict=True)
        total = sum(map(_variety, training))
        groups = [(_variety(views) / total, views) for views in training]
        if overhead:
            groups.append((_OVERHEAD_SHARE, overhead))
        sampler = CropSampler(groups, recipe.crop, recipe.batch, recipe.seed)
        checks = {
            camera: CropSampler([(1, views)], recipe.crop, recipe.batch * _CHECKED_BATCHES, 0)(0)
            for camera, views in zip(cameras, held_out, strict=True)
            if views
        }
        fitting.seed_everything(recipe.seed)
        with devices.strategy().scope():
            model = network.finder_net()
            if recipe.pretrained:
                mobilenet.load_imagenet_weights(model)
            optimizer = optimizers.warm_cosine_adamw(recipe.rate, recipe.steps, weight_decay=0.05)
            trainer = fitting.Trainer(model, optimizer, network.finder_loss)
        predict = fitting.predictor(model)
        epochs = min(_EPOCHS, recipe.steps)

        def batches(epoch: int) -> Any:
            start, stop = (recipe.steps * end // epochs for end in (epoch, epoch + 1))
            return fitting.generated_batches(sampler, range(start, stop))

        def validate() -> dict[str, float]:
            return {
                f"held_out/{camera}": float(np.mean(network.finder_loss(wanted, predict(crops))))
                for camera, (crops, wanted) in checks.items()
            }

        examples = np.concatenate([sampler(step)[0] for step in range(4)])
        summaries.log_pictures(run.folder, "sample crops", contact_sheet(examples, 6)[None])
        history = fitting.fit(run.folder, trainer, epochs, batches, validate)
        run.metrics = {**history[-1], "history": history}
        card = FinderCard(
            input_size=_TILE, outputs=list(maps.CHANNELS), trained_on=list(fingerprints)
        )
        calibration = CropSampler(groups, _TILE, 16, recipe.seed)(0)[0]
        save_model(run, model, card, calibration)
    return run.metrics
