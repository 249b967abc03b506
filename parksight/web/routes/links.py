"""Routes for linking the spaces that two cameras share."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.site.bays import Member, bays_after_linking, shared_spaces
from parksight.site.overlaps import likely_links
from parksight.web.editing import set_attributes
from parksight.web.routes.shared import CurrentSite
from parksight.web.served_site import ServedSite
from parksight_core.errors import ParksightError, reading
from parksight_core.limits import MAX_SPACES
from parksight_core.lots import Lot

router = APIRouter(prefix="/api")
_linking = threading.Lock()


class Links(BaseModel):
    first: str = Field(description="A camera's name.")
    second: str
    pairs: list[tuple[str, str]] = Field(max_length=MAX_SPACES, description="Ids of spaces.")


def _marked_lot(site: ServedSite, camera: str) -> Lot:
    with reading(camera, "a camera"):
        return site.session(camera).workspace.marked_lot()


def _store(site: ServedSite, bays: Mapping[Member, str | None]) -> None:
    for camera in {camera for camera, _ in bays}:
        changes = {
            space.identity: {"bay": bays[camera, space.id]}
            for space in _marked_lot(site, camera).spaces
            if (camera, space.id) in bays
        }
        set_attributes(site.session(camera).workspace, changes)
        site.session(camera).refresh()


@router.get("/links")
def get_links(first: str, second: str, site: CurrentSite) -> dict[str, Any]:
    """Two cameras' spaces, the pairs that are linked, and more that probably should be."""
    lots = _marked_lot(site, first), _marked_lot(site, second)
    return {
        "lots": [
            {"size": lot.image_size, "ids": lot.ids, "outlines": lot.outlines.round(1).tolist()}
            for lot in lots
        ],
        "pairs": shared_spaces(*lots),
        "likely": likely_links(*lots),
        "places": len(site.state.places),
    }


@router.post("/links")
def add_links(body: Links, site: CurrentSite) -> dict[str, Any]:
    """Make one place of each pair."""
    with _linking:
        lots = {camera: _marked_lot(site, camera) for camera in (body.first, body.second)}
        for camera in site.state.cameras:
            with suppress(ParksightError):
                lots[camera] = _marked_lot(site, camera)
        pairs = [((body.first, ours), (body.second, theirs)) for ours, theirs in body.pairs]
        _store(site, bays_after_linking(lots, pairs))
    return get_links(body.first, body.second, site)


@router.delete("/links")
def remove_links(body: Links, site: CurrentSite) -> dict[str, Any]:
    """The second camera's spaces leave their bays."""
    with _linking:
        linked = shared_spaces(_marked_lot(site, body.first), _marked_lot(site, body.second))
        _store(site, {(body.second, pair[1]): None for pair in body.pairs if pair in linked})
    return get_links(body.first, body.second, site)
