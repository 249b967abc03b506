"""The HTTP API. Each route reads its request, calls what the commands call, and answers."""

from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from apklot_tf.homography import fit_homography
from apklot_tf.outlines import project_blocks
from apklot_tf.stalls import seen_by_camera
from parksight.live.readings import SpaceState
from parksight.surveying import suggestions, survey_frames
from parksight.web.session import Session
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError
from parksight_core.images import encode_image, rescale
from parksight_core.limits import MAX_COORDINATE, MAX_POINT_PAIRS
from parksight_core.lots import Lot
from parksight_core.report import data_url
from parksight_core.rows import divide_row
from pklot_tf import STATES
from pklot_tf.labels import label_of, write_labels
from pklot_tf.published import SECONDS_TO_MARK

router = APIRouter(prefix="/api")
_LONGEST_SHOWN_SIDE = 4096


def _session(request: Request) -> Session:
    return request.app.state.session


Current = Annotated[Session, Depends(_session)]
Revision = Annotated[str | None, Header(alias="If-Match", description="The revision last read.")]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Point = tuple[Coordinate, Coordinate]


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


class Snapshot(BaseModel):
    address: str | None = Field(None, description="Leave out to use the camera already given.")
    as_reference: bool = False


class Resolution(BaseModel):
    metres_per_pixel: float | None = Field(ge=0.001, le=10)


class Pairs(BaseModel):
    pairs: list[tuple[Coordinate, Coordinate, Coordinate, Coordinate]] = Field(
        max_length=MAX_POINT_PAIRS
    )


class Wanted(BaseModel):
    count: int = Field(ge=1, le=1000)


class Label(BaseModel):
    frame: str
    space: str
    state: Literal["empty", "occupied"]


class Labels(BaseModel):
    labels: list[Label]


class States(BaseModel):
    """A line of `predict --json`, with the camera's name and the time."""

    camera: str
    time: datetime
    live: bool = Field(description="False if there is no camera, and this is the last frame.")
    frame: str
    occupied: int
    empty: int
    unknown: int
    spaces: list[SpaceState]
    alignment: list[list[float]] | None = None
    problem: str | None = None


def _jpeg(image: Array | None) -> Response:
    if image is None:
        raise HTTPException(404, "there is no such picture yet")
    shown = rescale(image, min(_LONGEST_SHOWN_SIDE / max(image.shape), 1))
    return Response(encode_image(shown, ".jpg"), media_type="image/jpeg")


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


@router.get("/labels")
def get_labels(session: Current) -> dict[str, Any]:
    """The labels file's rows, each with its crop and the model's guess."""
    workspace = session.workspace
    revision, rows, crops = workspace.revision(workspace.labels_file), workspace.label_rows(), []
    if rows:
        with session.monitor(workspace.marked_lot()) as monitor:
            seen = survey_frames(monitor, workspace.frames(), rows, most_crops=0)
        found = {seen.key(row): row for row in range(len(seen.crops))}
        crops = [
            {
                "frame": key[0],
                "space": key[1],
                "state": None if (label := label_of(cells)) is None else STATES[label],
                "guess": STATES[int(seen.guesses[found[key]] >= 0.5)],
                "picture": data_url(encode_image(seen.crops[found[key]], ".jpg"), "jpeg"),
            }
            for key, cells in rows.items()
            if key in found
        ]
    return {"revision": revision, "crops": crops}


@router.put("/labels")
def save_labels(body: Labels, session: Current, revision: Revision = None) -> dict[str, Any]:
    """Set the states of rows that the labels file already has."""
    workspace = session.workspace
    with workspace.editing(workspace.labels_file, revision):
        rows = workspace.label_rows()
        for label in body.labels:
            if (label.frame, label.space) not in rows:
                raise ParksightError("a label is for a crop that was never suggested")
            rows[label.frame, label.space]["state"] = label.state
        write_labels(workspace.labels_file, rows)
        return {"revision": workspace.revision(workspace.labels_file)}


@router.post("/suggestions")
def add_suggestions(body: Wanted, session: Current, revision: Revision = None) -> dict[str, Any]:
    """Add the crops most worth labelling to the labels file."""
    workspace = session.workspace
    with session.monitor(workspace.marked_lot()) as monitor:
        seen, picks = suggestions(monitor, workspace.frames(), body.count, workspace.label_rows())
    with workspace.editing(workspace.labels_file, revision):
        write_labels(
            workspace.labels_file, workspace.label_rows() | {seen.key(row): {} for row in picks}
        )
    return get_labels(session)


@router.post("/adapt")
def start_adapting(session: Current) -> dict[str, Any]:
    session.adaptation.start()
    return session.adaptation.status()


@router.get("/adapt")
def adaptation_status(session: Current) -> dict[str, Any]:
    return session.adaptation.status()


@router.get("/states")
def get_states(session: Current) -> States:
    """Every space's steady state now."""
    update = session.latest()
    return States(
        camera=update.camera,
        time=update.time,
        live=bool(session.source),
        **update.reading.to_json(),
    )


@router.get("/view")
def get_view(session: Current) -> dict[str, Any]:
    """The states, and where to draw them on /api/pictures/live."""
    update = session.latest()
    return {
        **update.reading.to_json(),
        "time": update.time,
        "live": bool(session.source),
        "size": None if update.image is None else size_of(update.image),
        "outlines": update.reading.outlines.round(1).tolist(),
    }
