"""Routes to add, change, remove and preview a site's cameras."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.site import editing
from parksight.site.merging import places_of
from parksight.site.settings import TUNING
from parksight.web.routes.shared import Current, CurrentSite
from parksight_core.arrays import size_of
from parksight_core.errors import ParksightError, some_of
from parksight_core.images import encode_image, rescale
from parksight_core.report import data_url

router = APIRouter(prefix="/api")
_PREVIEW_WIDTH = 720


class CameraChange(BaseModel):
    address: str = Field("", max_length=2000, description="Empty keeps the camera's own.")
    settings: dict[str, bool | int | float | str | None] = Field(
        {}, description="As in site.toml; null restores a default."
    )


class NewCamera(CameraChange):
    name: str


def _checked(change: CameraChange) -> tuple[str, dict[str, Any]]:
    """The page must not name files or variables, and so reach beyond the site."""
    if others := change.settings.keys() - TUNING:
        raise ParksightError(f"the page cannot set {some_of(sorted(others))}")
    return change.address.strip(), change.settings


@router.post("/cameras")
def add_camera(body: NewCamera, site: CurrentSite) -> None:
    """Its workspace is a folder of its name, and its page is /cameras/NAME/."""
    if not body.name.strip():
        raise ParksightError("give the camera a name")
    editing.add_camera(site.file, body.name.strip(), *_checked(body))


@router.get("/camera")
def get_camera(session: Current) -> dict[str, Any]:
    """The camera's settings. Of its address, only the host is given."""
    settings = session.settings.model_dump(include=TUNING)
    return {"name": session.name, "address": session.source, "settings": settings}


@router.put("/camera")
def change_camera(body: CameraChange, session: Current, site: CurrentSite) -> None:
    """Save and apply an address or settings. The lot and its picture are not touched."""
    editing.change_camera(site.file, session.name, *_checked(body))


@router.delete("/camera")
def remove_camera(session: Current, site: CurrentSite) -> None:
    """Stop watching the camera, and forget its address. Its folder stays."""
    editing.remove_camera(site.file, session.name)


@router.get("/preview")
def get_preview(session: Current, site: CurrentSite) -> dict[str, Any]:
    """A small picture with the spaces on it: the newest frame, or else the marked picture."""
    state = site.state
    update, spaces = state.cameras[session.name].update, []
    image = update.image if update else None
    if update and image is not None:
        places, reading = places_of(state, session.name), update.reading
        spaces = [
            {"place": places[name].id, "state": seen, "outline": outline}
            for name, seen, outline in zip(
                reading.ids, reading.states, reading.outlines.round().tolist(), strict=True
            )
        ]
    else:
        with suppress(ParksightError):  # the camera's own problem is shown in its place
            image = session.workspace.reference()
    if image is None:
        return {"picture": None}
    small = rescale(image, min(_PREVIEW_WIDTH / image.shape[1], 1))
    picture = data_url(encode_image(small, ".jpg", 75), "jpeg")
    return {"picture": picture, "size": size_of(image), "spaces": spaces}
