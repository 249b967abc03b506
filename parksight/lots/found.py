"""What a file of marks holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from parksight_core.arrays import Size
from parksight_core.errors import ParksightError, some_of
from parksight_core.lots import Mark, Space, check_space_count


@dataclass
class Found:
    """What a file holds. `size` is that of the spaces' pixels, if the file says."""

    spaces: list[Space]
    size: Size | None = None
    picture: Path | None = None


def numbered(mark: Mark, coordinates: Iterable[Any]) -> list[Space]:
    listed = list(coordinates)
    check_space_count(len(listed))
    return [Space.marked(number, mark, points) for number, points in enumerate(listed, 1)]


def pick(names: list[str], image: Path | None) -> int:
    """Which of a dataset's pictures is meant."""
    if len(names) == 1:
        return 0
    plain = [PureWindowsPath(name).name.lower() for name in names]
    if image is None or plain.count(image.name.lower()) != 1:
        raise ParksightError(
            f"it covers {len(names)} pictures; pick with --image: {some_of(names, 3)}"
        )
    return plain.index(image.name.lower())
