"""Routes for matching a satellite image to the camera."""

from typing import Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.web.editing.draft import check_scale
from parksight.web.editing.edits import Pair
from parksight.web.proposals import Proposer
from parksight.web.routes.shared import Current, Revision
from parksight_core.limits import MAX_POINT_PAIRS

router = APIRouter(prefix="/api")


class Resolution(BaseModel):
    metres_per_pixel: float | None = Field(description="Null to use the image's own.")


class Pairs(BaseModel):
    pairs: list[Pair] = Field(max_length=MAX_POINT_PAIRS)


@router.get("/match")
def get_match(session: Current) -> dict[str, Any]:
    """Point pairs, their errors, the projected blocks, and proposed spaces not yet marked."""
    workspace = session.workspace
    with workspace.writing:
        revision, pairs = workspace.revision(workspace.points_file), workspace.points()
    return {"revision": revision, "pairs": pairs.tolist(), **session.part(Proposer).describe(pairs)}


@router.put("/match")
def save_pairs(body: Pairs, session: Current, revision: Revision = None) -> dict[str, Any]:
    """Replace all the pairs."""
    with session.workspace.editing(session.workspace.points_file, revision):
        session.workspace.save_points(np.array(body.pairs).reshape(-1, 4))
    return get_match(session)


@router.put("/resolution")
def set_resolution(body: Resolution, session: Current) -> None:
    check_scale(body.metres_per_pixel)
    session.workspace.change_settings(metres_per_pixel=body.metres_per_pixel)
