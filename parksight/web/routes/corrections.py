"""Routes for the Watch screen: what it shows, and the corrections made on it."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from parksight.live.times import iso_time
from parksight.site.merging import places_of
from parksight.web.routes.shared import Current, CurrentSite
from parksight.web.routes.states import get_view
from parksight.web.teaching import Teaching
from parksight_core.files import fingerprint

router = APIRouter(prefix="/api")


class Correction(BaseModel):
    space: str
    state: Literal["empty", "occupied"]


@router.get("/watch")
def get_watch(session: Current, site: CurrentSite) -> dict[str, Any]:
    """/api/view, with the limit that each overstaying space has passed, in minutes."""
    view, state = get_view(session, site), site.state
    places = places_of(state, session.name) if session.source else {}
    overstays = {
        space: state.overstays[place.id].minutes
        for space, place in places.items()
        if place.id in state.overstays
    }
    corrections = [correction.id for correction in session.part(Teaching).corrections()]
    return view | {"overstays": overstays, "corrections": fingerprint(corrections)}


@router.get("/corrections")
def list_corrections(
    session: Current, site: CurrentSite, limit: Annotated[int, Query(ge=1)] = 100
) -> dict[str, Any]:
    """Newest first. `label` is true for one that came from the labels file."""
    lot = session.workspace.marked_lot()
    id_of = dict(zip(lot.identities, lot.ids, strict=True))
    own = [each for each in session.part(Teaching).corrections() if each.space in id_of]
    listed = [
        {
            "id": correction.id,
            "space": id_of[correction.space],
            "state": correction.state,
            "time": iso_time(correction.time, site.state.zone),
            "label": bool(correction.frame),
        }
        for correction in own[::-1][:limit]
    ]
    return {"total": len(own), "corrections": listed}


@router.post("/corrections")
def add_correction(body: Correction, session: Current) -> dict[str, str]:
    """Say what a space is in the latest picture. It holds for as long as the space looks so."""
    return {"id": session.part(Teaching).correct(body.space, body.state).id}


@router.delete("/corrections/{correction_id}")
def undo_correction(correction_id: str, session: Current) -> dict[str, str]:
    session.part(Teaching).undo(correction_id)
    return {"id": correction_id}


@router.get("/corrections/{correction_id}/picture")
def get_correction_picture(correction_id: str, session: Current) -> Response:
    for correction in session.part(Teaching).corrections():
        if correction.id == correction_id:
            return Response(correction.cutout.portrait(), media_type="image/jpeg")
    raise HTTPException(404, "there is no such correction")
