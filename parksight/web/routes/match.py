"""Routes for matching a satellite image to the camera."""

from typing import Any

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field

from apklot_tf.camera.homography import fit_homography
from apklot_tf.outlines import project_blocks
from apklot_tf.stalls import seen_by_camera
from parksight.web.routes.shared import Coordinate, Current, Revision
from parksight.web.session import Session
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError
from parksight_core.limits import MAX_POINT_PAIRS

router = APIRouter(prefix="/api")


class Resolution(BaseModel):
    metres_per_pixel: float | None = Field(ge=0.001, le=10)


class Pairs(BaseModel):
    pairs: list[tuple[Coordinate, Coordinate, Coordinate, Coordinate]] = Field(
        max_length=MAX_POINT_PAIRS
    )


def _match(session: Session, pairs: Array, revision: str) -> dict[str, Any]:
    answer: dict[str, Any] = {"revision": revision, "pairs": pairs.tolist(), "satellite": None}
    lot = session.workspace.lot()
    if session.workspace.satellite_file() is None:
        return answer
    satellite, (stalls, blocks) = session.satellite(), session.stalls_and_blocks()
    rings = [block.single_ring().round(1).tolist() for block in blocks]
    answer["satellite"] = {"size": size_of(satellite.image), "blocks": rings, **satellite.about()}
    if lot is None or len(pairs) < 4:
        return answer
    try:
        fit = fit_homography(pairs)
    except ParksightError as error:
        return answer | {"problem": str(error)}
    seen = project_blocks(fit.matrix, blocks, lot.image_size)
    proposals = seen_by_camera(stalls, fit.matrix, lot.image_size)
    return answer | {
        "fit": fit.to_json(),
        "blocks": [block.single_ring().round(1).tolist() for block in seen],
        "proposals": [
            {"id": name, "polygon": quad.round(1).tolist()}
            for name, quad in proposals.items()
            if not geometry.contains(geometry.grown(quad, 1.3), lot.outlines.mean(axis=1)).any()
        ],
    }


@router.get("/match")
def get_match(session: Current) -> dict[str, Any]:
    """Point pairs, their errors, the projected blocks, and proposed spaces not yet marked."""
    workspace = session.workspace
    revision = workspace.revision(workspace.points_file)
    return _match(session, workspace.points(), revision)


@router.put("/match")
def save_pairs(body: Pairs, session: Current, revision: Revision = None) -> dict[str, Any]:
    workspace, pairs = session.workspace, np.array(body.pairs).reshape(-1, 4)
    with workspace.editing(workspace.points_file, revision):
        workspace.save_points(pairs)
        revision = workspace.revision(workspace.points_file)
    return _match(session, pairs, revision)


@router.put("/resolution")
def set_resolution(body: Resolution, session: Current) -> None:
    session.workspace.change_settings(metres_per_pixel=body.metres_per_pixel)
