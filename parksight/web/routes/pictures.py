"""Routes for the camera's and the satellite's pictures."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from parksight.web.routes.shared import Current
from parksight_core.arrays import Array
from parksight_core.images import encode_image, rescale

router = APIRouter(prefix="/api")
_LONGEST_SHOWN_SIDE = 4096


class Snapshot(BaseModel):
    address: str | None = Field(None, description="Leave out to use the camera already given.")
    as_reference: bool = False


def _jpeg(image: Array | None) -> Response:
    if image is None:
        raise HTTPException(404, "there is no such picture yet")
    shown = rescale(image, min(_LONGEST_SHOWN_SIDE / max(image.shape), 1))
    return Response(encode_image(shown, ".jpg"), media_type="image/jpeg")


@router.get("/pictures/{kind}", response_class=Response)
def get_picture(kind: Literal["camera", "satellite", "live"], session: Current) -> Response:
    if kind == "live":
        return _jpeg(session.latest().image)
    return _jpeg(session.reference() if kind == "camera" else session.satellite().image)


@router.put("/pictures/{kind}")
async def put_picture(
    kind: Literal["camera", "satellite", "frame"], name: str, request: Request, session: Current
) -> None:
    """The body is the picture's file. A camera picture is kept as a frame too."""
    content, workspace = await request.body(), session.workspace

    def store() -> None:
        if kind == "satellite":
            workspace.set_satellite(name, content)
        else:
            workspace.add_frame(name, content, as_reference=kind == "camera")

    await run_in_threadpool(store)


@router.post("/snapshot")
def take_snapshot(body: Snapshot, session: Current) -> None:
    """Take a frame from a camera, which is watched from then on."""
    content = encode_image(session.take_picture(body.address), ".jpg", 95)
    session.workspace.add_frame(
        f"{datetime.now():%Y-%m-%d_%H_%M_%S}.jpg", content, body.as_reference
    )
