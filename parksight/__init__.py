"""Parking-lot vision. The names below are the Python API; none of them imports TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parksight.live.monitor import Monitor
    from parksight.live.readings import Reading, SpaceState
    from parksight.live.watching import Update, watch
    from parksight_core.errors import ParksightError
    from parksight_core.lots import Lot

__all__ = ["Lot", "Monitor", "ParksightError", "Reading", "SpaceState", "Update", "watch"]

_HOMES = {
    "Lot": "parksight_core.lots",
    "Monitor": "parksight.live.monitor",
    "ParksightError": "parksight_core.errors",
    "Reading": "parksight.live.readings",
    "SpaceState": "parksight.live.readings",
    "Update": "parksight.live.watching",
    "watch": "parksight.live.watching",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `parksight --help` need not wait for OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module 'parksight' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
