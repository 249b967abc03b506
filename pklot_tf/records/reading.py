"""Crops and frames as they are read from the records, in their stored order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path

import numpy as np

from parksight_core.arrays import Array
from parksight_core.crops import CropRule
from parksight_core.errors import ParksightError
from parksight_core.images import decode_image
from parksight_core.learning.records import Records
from parksight_core.learning.shards import Example, read_examples
from pklot_tf import ANNOTATIONS
from pklot_tf.datasets.frames import Marks
from pklot_tf.records.splits import sample_count

FRAMES_VIEW = "frames"
_STORED_RULES = {CropRule(name): name for name in ANNOTATIONS}  # type: ignore[arg-type]
_CROPS_AT_ONCE = 1024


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

    @classmethod
    def of(cls, example: Example) -> "StoredFrame":
        marks = Marks(
            [name.decode() for name in example.strings("spaces")],
            np.reshape(example.floats("outlines"), (-1, 4, 2)),
            np.array(example.integers("labels"), np.int64),
            example.floats("square_side")[0],
        )
        camera, name, time, weather = map(example.text, ("camera", "frame", "time", "weather"))
        return cls(camera, name, time[:10], weather, example.string("image"), marks)

    def image(self) -> Array:
        return decode_image(self.content, self.name)

    def samples(self, rule: CropRule, image: Array | None = None) -> Samples:
        windows = rule.windows(self.marks.outlines, self.marks.square_side)
        crops = rule.cropper(windows)(self.image() if image is None else image)
        weather, frame = (
            np.full(len(crops), t.encode(), object) for t in (self.weather, self.name)
        )
        spaces = np.array([name.encode() for name in self.marks.ids], object)
        return Samples(crops, self.marks.labels, weather, frame, spaces)


def view_for(rule: CropRule) -> str:
    """The paper's 32 px crops are stored ready; any other rule cuts its own from the frames."""
    return _STORED_RULES.get(rule, FRAMES_VIEW)


def shards_for(records: Records, camera: str, split: str, rule: CropRule) -> list[Path]:
    if not sample_count(records, camera, split):
        raise ParksightError(f"{records.folder}: {camera} has no labelled {split} samples")
    return records.shards(camera, view_for(rule), split)


def read_frames(records: Records, camera: str, split: str) -> Iterator[StoredFrame]:
    frames = map(StoredFrame.of, read_examples(records.shards(camera, FRAMES_VIEW, split)))
    return (frame for frame in frames if len(frame.marks.labels))


def _stored_crops(examples: Sequence[Example], size: int) -> Samples:
    pixels, *texts = (
        [example.string(name) for example in examples]
        for name in ("pixels", "weather", "frame", "space")
    )
    crops = np.frombuffer(b"".join(pixels), np.uint8).reshape(-1, size, size, 3)
    labels = np.array([example.integers("label")[0] for example in examples])
    return Samples(crops, labels, *(np.array(column, object) for column in texts))


def stream_samples(records: Records, camera: str, split: str, rule: CropRule) -> Iterator[Samples]:
    examples = read_examples(shards_for(records, camera, split, rule))
    if view_for(rule) == FRAMES_VIEW:
        yield from (frame.samples(rule) for frame in read_frames(records, camera, split))
    else:
        while part := list(islice(examples, _CROPS_AT_ONCE)):
            yield _stored_crops(part, rule.size)


def pick(parts: Iterable[Samples], positions: Array) -> Samples:
    """The samples at `positions` of a stream, in that order."""
    wanted, kept, start = np.sort(positions), [], 0
    for part in parts:
        kept.append(part[wanted[(wanted >= start) & (wanted < start + len(part))] - start])
        start += len(part)
    return Samples.joined(kept)[np.searchsorted(wanted, positions)]


def load_samples(records: Records, camera: str, split: str, rule: CropRule) -> Samples:
    """A whole split in memory."""
    return Samples.joined(stream_samples(records, camera, split, rule))
