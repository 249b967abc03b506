"""Parking-lot vision. The names below are the Python API; none of them imports TensorFlow."""

from typing import TYPE_CHECKING

from parksight_core.lazy import imported_on_use

if TYPE_CHECKING:
    from parksight.finding import FoundSpaces, find_spaces
    from parksight.live.monitor import Monitor
    from parksight.live.readings import Reading, SpaceState
    from parksight.live.watching import Update, watch
    from parksight_core.errors import ParksightError
    from parksight_core.lots import Lot

__all__ = [
    "FoundSpaces",
    "Lot",
    "Monitor",
    "ParksightError",
    "Reading",
    "SpaceState",
    "Update",
    "find_spaces",
    "watch",
]

__getattr__ = imported_on_use(
    __name__,
    FoundSpaces="parksight.finding",
    Lot="parksight_core.lots",
    Monitor="parksight.live.monitor",
    ParksightError="parksight_core.errors",
    Reading="parksight.live.readings",
    SpaceState="parksight.live.readings",
    Update="parksight.live.watching",
    find_spaces="parksight.finding",
    watch="parksight.live.watching",
)
