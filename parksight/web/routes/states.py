"""Routes for a camera's present states."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.live.readings import SpaceState
from parksight.live.times import iso_time
from parksight.live.watching import Update
from parksight.site.merging import places_of
from parksight.site.state import SiteState
from parksight.web.routes.shared import Current, CurrentSite
from parksight.web.session import Session
from parksight_core.arrays import size_of

router = APIRouter(prefix="/api")


class States(BaseModel):
    """A line of `predict --json`, with the camera's name and the time."""

    camera: str
    time: datetime
    live: bool = Field(description="False if this is the last frame of a folder or a recording.")
    since: dict[str, str] = Field(description="When each space took its state, by its id.")
    frame: str
    occupied: int
    empty: int
    unknown: int
    spaces: list[SpaceState]
    alignment: list[list[float]] | None = None
    problem: str | None = None


def _about(session: Session, site: SiteState, update: Update) -> dict[str, Any]:
    camera = session.settings
    places = places_of(site, camera.name) if camera.source else {}
    return {
        **update.reading.to_json(),
        "time": update.time,
        "live": camera.source is not None and not camera.is_recording,
        "since": {space: iso_time(place.since, site.zone) for space, place in places.items()},
    }


@router.get("/states")
def get_states(session: Current, site: CurrentSite) -> States:
    """Every space's steady state now."""
    update = session.latest()
    return States(camera=update.camera, **_about(session, site.state, update))


@router.get("/view")
def get_view(session: Current, site: CurrentSite) -> dict[str, Any]:
    """The states, and where to draw them on /api/pictures/live."""
    update = session.latest()
    return {
        **_about(session, site.state, update),
        "size": None if update.image is None else size_of(update.image),
        "outlines": update.reading.outlines.round(1).tolist(),
    }
