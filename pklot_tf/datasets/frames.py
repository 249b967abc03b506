"""What every dataset reader gives: cameras, their frames, and each frame's labelled spaces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parksight_core.arrays import Array, Size
from parksight_core.lots import SQUARE_SIZE

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Marks:
    """Spaces in frame pixels. A label is 1 for occupied, 0 for empty, or UNLABELLED."""

    ids: Sequence[str]
    outlines: Array
    labels: Array
    square_side: float = SQUARE_SIZE


@dataclass(frozen=True)
class Frame:
    """`marks` is called with the decoded picture's size; `label_files` are what it rests on."""

    image: Path
    marks: Callable[[Size], Marks]
    label_files: tuple[Path, ...]
    time: str = ""
    weather: str = "unknown"

    @property
    def day(self) -> str:
        return self.time[:10]


@dataclass
class Camera:
    name: str
    dataset: str
    splits: dict[str, list[Frame]]
    skipped: list[str] = field(default_factory=list)
    clicks_only: bool = False


def split_by_days(frames: Sequence[Frame]) -> dict[str, list[Frame]]:
    """The first half of the days train, so that no parked car is in both halves."""
    ordered = sorted(frames, key=lambda frame: (frame.time, frame.image.name))
    days = sorted({frame.day for frame in ordered})
    training_days = set(days[: len(days) // 2])
    return {
        "train": [frame for frame in ordered if frame.day in training_days],
        "test": [frame for frame in ordered if frame.day not in training_days],
    }
