"""Routes for labelling crops and adapting the model."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.surveying import suggestions, survey_frames
from parksight.web.routes.shared import Current, Revision
from parksight_core.errors import ParksightError
from parksight_core.images import encode_image
from parksight_core.report import data_url
from pklot_tf import STATES
from pklot_tf.labels import label_of, write_labels

router = APIRouter(prefix="/api")


class Wanted(BaseModel):
    count: int = Field(ge=1, le=1000)


class Label(BaseModel):
    frame: str
    space: str
    state: Literal["empty", "occupied"]


class Labels(BaseModel):
    labels: list[Label]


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
