"""Routes for marking the spaces."""

from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from parksight.web.editing import Editor, replace_spaces
from parksight.web.editing.edits import Change, Point
from parksight.web.overview import overview
from parksight.web.routes.shared import Current, Revision
from parksight.web.session import Session
from parksight_core.errors import ParksightError
from parksight_core.rows import divide_row
from pklot_tf.paper.published import SECONDS_TO_MARK

router = APIRouter(prefix="/api")


class Spaces(BaseModel):
    spaces: list[dict[str, Any]] = Field(description="As in a lot file.")


class RowToDivide(BaseModel):
    corners: tuple[Point, Point, Point, Point] = Field(description="The first two run along it.")
    count: int = Field(ge=1, le=500)
    depth: int = Field(1, ge=1, le=2)
    level: bool = Field(True, description="Put a slight sideways perspective down to the clicks.")


class MarkingTime(BaseModel):
    tool: Literal["polygon", "box", "point", "row"]
    spaces: int = Field(ge=1)
    seconds: float = Field(ge=0, le=3600)


def _new_editor(session: Session) -> Editor:
    return Editor(session.workspace)


def editor_of(session: Session) -> Editor:
    return session.part(_new_editor)


def _marked_states(session: Session) -> dict[str, Any]:
    """A model that cannot read these spaces must not stop anyone from marking them."""
    with session.workspace.writing:
        lot, image = session.workspace.lot(), session.workspace.reference()
    if not lot or not lot.spaces or image is None:
        return {"states": []}
    try:
        with session.monitor(lot, follow=False) as monitor:
            return {"states": list(zip(lot.ids, monitor.read(image).states, strict=True))}
    except ParksightError as error:
        return {"states": [], "states_problem": session.workspace.shortened(error)}


@router.get("/workspace")
def describe_workspace(session: Current) -> dict[str, Any]:
    """The lot, its revision, each space's state on the marked picture, and what else is here."""
    return {
        **overview(session.workspace),
        **_marked_states(session),
        "frames": len(session.workspace.frames()),
        "has_camera": bool(session.source),
        "paper_seconds": SECONDS_TO_MARK,
    }


@router.get("/workspace/version")
def get_version(session: Current) -> dict[str, Any]:
    """Changes whenever the spaces, pictures or pairs do."""
    return {"version": overview(session.workspace)["version"]}


@router.post("/edits")
def make_edits(change: Change, session: Current) -> dict[str, Any]:
    """Make one change. After a 503 it can be sent again, once the files are in order."""
    workspace = session.workspace
    try:
        with workspace.writing:
            outcome, now = editor_of(session).make(change), overview(workspace)
    except ParksightError as error:
        raise HTTPException(503, workspace.shortened(error)) from error
    refusals = [workspace.shortened(refusal) for refusal in outcome.refusals]
    return {**outcome.model_dump(), "refusals": refusals, "now": now}


@router.put("/lot")
def save_lot(body: Spaces, session: Current, revision: Revision = None) -> dict[str, Any]:
    """Replace the lot's spaces; the answer has each one's state on the marked picture."""
    workspace = session.workspace
    with workspace.editing(workspace.lot_file, revision):
        replace_spaces(workspace, body.spaces)
        revision = workspace.revision(workspace.lot_file)
    return {"revision": revision, **_marked_states(session)}


@router.post("/row")
def divide(body: RowToDivide) -> dict[str, Any]:
    """Divide a row into equal spaces, in perspective."""
    polygons = divide_row(np.array(body.corners), body.count, body.depth, body.level)
    return {"polygons": polygons.round(1).tolist()}


@router.post("/marking-time")
def add_marking_time(body: MarkingTime, session: Current) -> dict[str, Any]:
    return session.workspace.add_marking_time(body.tool, body.spaces, body.seconds)
