"""Routes that propose spaces from the camera's own pictures. None of them changes the lot."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.outputs.offers import OFFERED_AFTER_MINUTES, clear_of, read_spots
from parksight.web.editing.edits import Point
from parksight.web.routes.shared import Current
from parksight.web.session import Session
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps
from parksight_core.limits import MAX_SPACES

if TYPE_CHECKING:
    from pklot_tf.finder.proposals import Proposals

router = APIRouter(prefix="/api/finder")
_DECLINED = "declined_spaces"
_finding = threading.Lock()  # one search at a time leaves a core to the cameras


class Polygons(BaseModel):
    polygons: list[tuple[Point, Point, Point, Point]] = Field(max_length=MAX_SPACES)

    @property
    def quads(self) -> Array:
        return _quads(self.polygons)


def _quads(polygons: Any) -> Array:
    return np.array(polygons, float).reshape(-1, 4, 2)


def _found(session: Session) -> "Proposals":
    """The spaces in the marked picture's pixels, found in it and in the workspace's frames."""
    from parksight.finding import spaces_on

    marked, frames = session.workspace.marked_picture(), list(session.workspace.frames().values())
    if marked is None or (picture := marked.image) is None:
        raise ParksightError("add a picture from the camera first")
    key = marked.token, file_stamps(frames)
    with _finding:
        return session.cached("found spaces", key, lambda: spaces_on(picture, frames))


@router.get("/proposals")
def propose(session: Current) -> dict[str, Any]:
    """The spaces found in the camera's pictures, in reading order, but for those marked already."""
    found, lot = _found(session), session.workspace.lot()
    new = found[clear_of(found.quads, lot.outlines)] if lot else found
    return {
        "found": len(found),
        "proposals": [
            {"polygon": quad.round(1).tolist(), "doubtful": bool(doubtful)}
            for quad, doubtful in zip(new.quads, new.doubtful, strict=True)
        ],
    }


@router.post("/nudged")
def nudge(body: Polygons, session: Current) -> dict[str, Any]:
    """Projected spaces, each moved onto what the camera sees."""
    from pklot_tf.finder.nudging import nudges

    moves = nudges(geometry.clockwise(body.quads), _found(session))
    return {
        "polygons": (body.quads + moves[:, None]).round(1).tolist(),
        "moved": int(moves.any(axis=1).sum()),
    }


@router.get("/offers")
def offer(session: Current) -> dict[str, Any]:
    """Where cars keep parking outside any space, and for how many minutes they have so far."""
    workspace = session.workspace
    lot = workspace.lot()
    if lot is None:
        return {"offers": []}
    spots = [s for s in read_spots(workspace.folder, lot) if s.minutes >= OFFERED_AFTER_MINUTES]
    unwanted = np.concatenate([lot.outlines, _quads(workspace.settings().get(_DECLINED, []))])
    wanted = clear_of(_quads([spot.polygon for spot in spots]), unwanted)
    return {
        "offers": [
            {"polygon": spot.polygon.tolist(), "minutes": spot.minutes}
            for spot, is_wanted in zip(spots, wanted, strict=True)
            if is_wanted
        ]
    }


@router.post("/declined")
def decline(body: Polygons, session: Current) -> None:
    """Never offer these places, as they are a neighbour's or the street's."""
    workspace, quads = session.workspace, geometry.clockwise(body.quads)
    with workspace.writing:
        declined = _quads(workspace.settings().get(_DECLINED, []))
        declined = np.concatenate([declined, quads[clear_of(quads, declined)]])[-MAX_SPACES:]
        workspace.change_settings(**{_DECLINED: declined.round(1).tolist()})
