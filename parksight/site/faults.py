"""Word a failure that the service must survive."""

import traceback
from pathlib import Path

from parksight_core.errors import ParksightError


def described(error: Exception) -> str:
    """A library's own message is left out: it may quote an address, password and all."""
    if isinstance(error, ParksightError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
