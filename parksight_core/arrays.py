"""Names for the array types that cross module borders."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]
"""Width, then height."""


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]
