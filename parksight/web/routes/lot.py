"""Routes for marking the spaces."""

from typing import Any, Literal

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.web.routes.shared import Current, Point, Revision
from parksight.web.session import Session
from parksight_core.lots import Lot
from parksight_core.rows import divide_row
from pklot_tf.paper.published import SECONDS_TO_MARK

router = APIRouter(prefix="/api")


class Spaces(BaseModel):
    spaces: list[dict[str, Any]] = Field(description="As in a lot file.")


class Row(BaseModel):
    corners: tuple[Point, Point, Point, Point] = Field(description="The first two run along it.")
    count: int = Field(ge=1, le=500)
    depth: int = Field(1, ge=1, le=2)
    level: bool = Field(True, description="Put a slight sideways perspective down to the clicks.")


class MarkingTime(BaseModel):
    tool: Literal["polygon", "box", "point", "row"]
    spaces: int = Field(ge=1)
    seconds: float = Field(ge=0, le=3600)


def _marked_states(session: Session, lot: Lot | None) -> list[tuple[str, str]]:
    image = session.reference()
    if not lot or not lot.spaces or image is None:
        return []
    with session.monitor(lot, follow=False) as monitor:
        return list(zip(lot.ids, monitor.read(image).states, strict=True))


@router.get("/workspace")
def describe_workspace(session: Current) -> dict[str, Any]:
    """The lot, its revision, each space's state on the marked picture, and what else is here."""
    workspace = session.workspace
    revision, lot = workspace.revision(workspace.lot_file), workspace.lot()
    return {
        "name": lot.name if lot else workspace.folder.name,
        "revision": revision,
        "image_size": lot and lot.image_size,
        "has_picture": session.reference() is not None,
        "spaces": [space.to_json() for space in lot.spaces] if lot else [],
        "labelled_spaces": sorted({space for _, space in workspace.label_rows()}),
        "frames": len(workspace.frames()),
        "has_camera": bool(session.source),
        "marking": workspace.settings().get("marking", {}),
        "paper_seconds": SECONDS_TO_MARK,
        "states": _marked_states(session, lot),
    }


@router.put("/lot")
def save_lot(body: Spaces, session: Current, revision: Revision = None) -> dict[str, Any]:
    """Replace the lot's spaces; the answer has each one's state on the marked picture."""
    workspace = session.workspace
    with workspace.editing(workspace.lot_file, revision):
        lot = workspace.save_spaces(body.spaces)
        revision = workspace.revision(workspace.lot_file)
    return {"revision": revision, "states": _marked_states(session, lot)}


@router.post("/row")
def divide(body: Row) -> dict[str, Any]:
    """Divide a row into equal spaces, in perspective."""
    return {
        "polygons": divide_row(np.array(body.corners), body.count, body.depth, body.level)
        .round(1)
        .tolist()
    }


@router.post("/marking-time")
def add_marking_time(body: MarkingTime, session: Current) -> dict[str, Any]:
    return session.workspace.add_marking_time(body.tool, body.spaces, body.seconds)
