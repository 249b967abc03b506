"""Every space in a user's frames, cropped and judged by a model."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import log, progress
from parksight_core.errors import ParksightError
from parksight_core.images import read_image

MOST_CROPS = 20_000


class Looker(Protocol):
    """Gives a picture's crops, the model's probabilities, and which spaces can be seen."""

    def __call__(self, image: Array, name: str, /) -> tuple[Array, Array, Array]: ...


@dataclass
class Survey:
    """One row for each crop. `frames` and `spaces` index the names beside them."""

    frame_names: list[str]
    space_names: list[str]
    frames: Array
    spaces: Array
    crops: Array
    guesses: Array

    def key(self, row: int) -> tuple[str, str]:
        return self.frame_names[self.frames[row]], self.space_names[self.spaces[row]]

    def rows_of(self, keys: Collection[tuple[str, str]]) -> Array:
        return np.array([row for row in range(len(self.crops)) if self.key(row) in keys], int)

    def looks(self) -> Array:
        """A unit vector for each crop's layout of light and dark, whatever the exposure."""
        size = self.crops.shape[1]
        grey = cv2.cvtColor(self.crops.reshape(-1, size, 3), cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, (8, 8 * len(self.crops)), interpolation=cv2.INTER_AREA)
        vectors = small.reshape(-1, 64).astype(np.float32)
        vectors -= vectors.mean(axis=1, keepdims=True)
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3)


def _pictures(paths: list[Path]) -> Iterator[Array | ParksightError]:
    def read(path: Path) -> Array | ParksightError:
        try:
            return read_image(path)
        except ParksightError as error:
            return error

    with ThreadPoolExecutor(2) as pool:
        for start in range(0, len(paths), 8):
            yield from pool.map(read, paths[start : start + 8])


def survey(
    frames: Mapping[str, Path],
    space_names: list[str],
    look: Looker,
    labelled: Collection[tuple[str, str]] = (),
    most_crops: int = MOST_CROPS,
) -> Survey:
    """Frames spread evenly over the folder, up to `most_crops`, and every labelled crop besides."""
    names, most = list(frames), -(-most_crops // len(space_names))
    spread = {names[i] for i in np.linspace(0, len(names) - 1, min(most, len(names))).astype(int)}
    needed = spread | {frame for frame, _ in labelled}
    names = [name for name in names if name in needed]
    parts = []
    pictures = zip(names, _pictures([frames[name] for name in names]), strict=True)
    for index, (name, image) in enumerate(progress(pictures, "Looking", "frames", len(names))):
        if isinstance(image, ParksightError):
            log.warning("skipped %s", image)
            continue
        crops, guesses, visible = look(image, str(frames[name]))
        if name not in spread:
            visible = visible & [(name, space) in labelled for space in space_names]
        spaces = np.flatnonzero(visible)
        parts.append((np.full(len(spaces), index), spaces, crops[spaces], guesses[spaces]))
    if not parts:
        none = np.zeros(0, int)
        return Survey(names, space_names, none, none, none, none)
    return Survey(names, space_names, *map(np.concatenate, zip(*parts, strict=True)))
