"""Routes for the camera's and the satellite's pictures."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from parksight.web.editing.edits import PictureToken
from parksight.web.editing.offers import CameraOffer, offer_camera_picture, offer_satellite
from parksight.web.editing.shelf import Shelf
from parksight.web.proposals import Proposer
from parksight.web.routes.lot import editor_of
from parksight.web.routes.shared import Current
from parksight.web.session import Session
from parksight.web.workspace import Conflict
from parksight_core.arrays import Array
from parksight_core.errors import some_of
from parksight_core.images import encode_image, read_image, rescale

router = APIRouter(prefix="/api")
_LONGEST_SHOWN_SIDE = 4096
_LONGEST_PREVIEW_SIDE = 1280


async def _body(request: Request) -> bytes:
    return await request.body()


Upload = Annotated[bytes, Depends(_body)]
WithSpaces = Annotated[
    Literal["keep", "clear"] | None,
    Query(description="What becomes of the spaces if they cannot all follow the new picture."),
]


class Snapshot(BaseModel):
    address: str | None = Field(None, description="Leave out to use the camera already given.")
    as_reference: bool = False


def jpeg(image: Array | None, longest_side: int = _LONGEST_SHOWN_SIDE) -> Response:
    if image is None:
        raise HTTPException(404, "there is no such picture yet")
    shown = rescale(image, min(longest_side / max(image.shape), 1))
    return Response(encode_image(shown, ".jpg"), media_type="image/jpeg")


def _take_picture(session: Session, address: str | None) -> tuple[str, bytes]:
    content = encode_image(session.take_picture(address), ".jpg", 95)
    return f"{datetime.now():%Y-%m-%d_%H_%M_%S}.jpg", content


def _mark_on(session: Session, name: str, content: bytes, spaces: WithSpaces) -> None:
    offer = offer_camera_picture(session.workspace, name, content)
    if spaces is None and not offer.is_safe:
        cause = "does not show the marked view"
        if offer.recognised:
            cause = f"leaves out the spaces {some_of(offer.outside)}"
        raise Conflict(f"{name}: {cause}; add spaces=keep or spaces=clear to use it even so")
    editor_of(session).make_all(offer.clear if spaces == "clear" else offer.keep)


@router.get("/pictures/{kind}", response_class=Response)
def get_picture(kind: Literal["camera", "satellite", "live"], session: Current) -> Response:
    if kind == "live":
        return jpeg(session.latest().image)
    if kind == "camera":
        return jpeg(session.workspace.reference())
    satellite = session.part(Proposer).satellite()
    return jpeg(satellite.image if satellite else None)


@router.put("/pictures/{kind}")
def put_picture(
    kind: Literal["camera", "satellite", "frame"],
    name: str,
    content: Upload,
    session: Current,
    spaces: WithSpaces = None,
) -> None:
    """The body is the picture's file. A camera picture is kept as a frame too."""
    if kind == "camera":
        _mark_on(session, name, content, spaces)
    elif kind == "satellite":
        editor_of(session).make_all(offer_satellite(session.workspace, name, content, {}))
    else:
        session.workspace.add_frame(name, content)


@router.post("/snapshot")
def take_snapshot(body: Snapshot, session: Current, spaces: WithSpaces = None) -> None:
    """Take a frame from a camera, which is watched from then on."""
    name, content = _take_picture(session, body.address)
    lot = session.workspace.lot()
    if not body.as_reference:
        session.workspace.add_frame(name, content)
    elif lot and lot.spaces and spaces is None:
        # Nobody has seen this picture, and even a black one may be recognised.
        raise Conflict("add spaces=keep or spaces=clear to replace the picture that is marked on")
    else:
        _mark_on(session, name, content, spaces)


@router.put("/pictures/offers/camera")
def offer_upload(name: str, content: Upload, session: Current) -> CameraOffer:
    """Changes nothing; the answer has the edits that would put this picture in place."""
    return offer_camera_picture(session.workspace, name, content)


@router.post("/pictures/offers/camera")
def offer_snapshot(session: Current) -> CameraOffer:
    """The same, for a picture that the camera takes now."""
    return offer_camera_picture(session.workspace, *_take_picture(session, None))


@router.get("/pictures/offers/{token}", response_class=Response)
def get_offered_picture(token: PictureToken, session: Current) -> Response:
    return jpeg(read_image(Shelf(session.workspace).files(token)[0]), _LONGEST_PREVIEW_SIDE)


@router.put("/pictures/offers/satellite")
def offer_satellite_upload(
    name: str,
    content: Upload,
    session: Current,
    world: Annotated[str, Query(max_length=1000, description="Its world file's text.")] = "",
    projection: Annotated[str, Query(max_length=8000, description="Its .prj file's text.")] = "",
) -> dict[str, Any]:
    beside = {suffix: text for suffix, text in ((".wld", world), (".prj", projection)) if text}
    return {"edits": offer_satellite(session.workspace, name, content, beside)}
