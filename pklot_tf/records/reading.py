"""Crops and frames as they are read from the records."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import Cropper, CropRule
from parksight_core.errors import ParksightError
from parksight_core.images import decode_image
from parksight_core.learning import shards
from parksight_core.learning.records import Records
from pklot_tf.datasets.frames import Marks
from pklot_tf.records.splits import sample_count
from pklot_tf.records.writing import FRAMES_VIEW

_ABOUT = dict.fromkeys(("camera", "frame", "time", "weather"), shards.TEXT)
CROP_SCHEMA = _ABOUT | {"space": shards.TEXT, "label": shards.INTEGER, "pixels": shards.TEXT}
FRAME_SCHEMA = _ABOUT | {
    "image": shards.TEXT,
    "spaces": shards.TEXTS,
    "labels": shards.INTEGERS,
    "outlines": shards.FLOATS,
    "square_side": shards.FLOAT,
}


@dataclass
class Samples:
    """Labelled crops, and where each came from. The text columns hold UTF-8 bytes."""

    crops: Array
    labels: Array
    weather: Array
    frame: Array
    space: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: Array | slice) -> "Samples":
        return Samples(*(getattr(self, column.name)[which] for column in fields(self)))

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> "Samples":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(p, c.name) for p in parts]) for c in fields(cls)))


@dataclass(eq=False)
class StoredFrame:
    camera: str
    name: str
    day: str
    weather: str
    content: bytes
    marks: Marks

    def image(self) -> Array:
        return decode_image(self.content, self.name)

    def samples(self, rule: CropRule, image: Array | None = None) -> Samples:
        windows = rule.windows(self.marks.outlines, self.marks.square_side)
        crops = Cropper(windows, rule.size)(self.image() if image is None else image)
        weather, frame = (
            np.full(len(crops), t.encode(), object) for t in (self.weather, self.name)
        )
        spaces = np.array([name.encode() for name in self.marks.ids], object)
        return Samples(crops, self.marks.labels, weather, frame, spaces)


def read_frames(records: Records, camera: str, split: str) -> Iterator[StoredFrame]:
    for example in shards.read_examples(records.shards(camera, FRAMES_VIEW, split), FRAME_SCHEMA):
        if len(example["labels"]):
            ids = [name.decode() for name in example["spaces"]]
            outlines = example["outlines"].reshape(-1, 4, 2).astype(float)
            marks = Marks(ids, outlines, example["labels"], float(example["square_side"]))
            name, time, weather = (example[key].decode() for key in ("frame", "time", "weather"))
            yield StoredFrame(camera, name, time[:10], weather, example["image"], marks)


def _from_columns(columns: Mapping[str, Any], size: int) -> Samples:
    crops = np.frombuffer(b"".join(columns["pixels"]), np.uint8).reshape(-1, size, size, 3)
    return Samples(crops, columns["label"], columns["weather"], columns["frame"], columns["space"])


def stream_samples(records: Records, camera: str, split: str, rule: CropRule) -> Iterator[Samples]:
    """The paper's crops are stored ready; any other rule cuts its own from the stored frames."""
    if rule.annotation == "context":
        yield from (frame.samples(rule) for frame in read_frames(records, camera, split))
    else:
        files = records.shards(camera, rule.annotation, split)
        yield from (_from_columns(c, rule.size) for c in shards.read_batches(files, CROP_SCHEMA))


def load_samples(
    records: Records, camera: str, split: str, rule: CropRule, which: Array | None = None
) -> Samples:
    """All of a split, or only the samples at the positions `which`, in that order."""
    if not sample_count(records, camera, split):
        raise ParksightError(f"{records.folder}: {camera} has no labelled {split} samples")
    parts = stream_samples(records, camera, split, rule)
    if which is None:
        return Samples.joined(parts)
    wanted, kept, start = np.sort(which), [], 0
    for part in parts:
        kept.append(part[wanted[(wanted >= start) & (wanted < start + len(part))] - start])
        start += len(part)
    return Samples.joined(kept)[np.searchsorted(wanted, which)]
