"""Routes for a camera's present states."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.live.readings import SpaceState
from parksight.web.routes.shared import Current
from parksight_core.arrays import size_of

router = APIRouter(prefix="/api")


class States(BaseModel):
    """A line of `predict --json`, with the camera's name and the time."""

    camera: str
    time: datetime
    live: bool = Field(description="False if there is no camera, and this is the last frame.")
    frame: str
    occupied: int
    empty: int
    unknown: int
    spaces: list[SpaceState]
    alignment: list[list[float]] | None = None
    problem: str | None = None


@router.get("/states")
def get_states(session: Current) -> States:
    """Every space's steady state now."""
    update = session.latest()
    return States(
        camera=update.camera,
        time=update.time,
        live=bool(session.source),
        **update.reading.to_json(),
    )


@router.get("/view")
def get_view(session: Current) -> dict[str, Any]:
    """The states, and where to draw them on /api/pictures/live."""
    update = session.latest()
    return {
        **update.reading.to_json(),
        "time": update.time,
        "live": bool(session.source),
        "size": None if update.image is None else size_of(update.image),
        "outlines": update.reading.outlines.round(1).tolist(),
    }
