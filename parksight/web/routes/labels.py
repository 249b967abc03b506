"""Routes for labelling crops and adapting the model."""

from contextlib import AbstractContextManager
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from parksight.surveying import samples_at, suggest
from parksight.web.adapt_job import AdaptJob
from parksight.web.routes.shared import Current, Revision
from parksight.web.teaching import Teaching
from parksight.web.workspace import Workspace
from parksight_core.errors import ParksightError
from parksight_core.report import data_url
from pklot_tf import STATES
from pklot_tf.adapt.samples import Sample
from pklot_tf.labels import SKIPPED, answer_of, write_labels

router = APIRouter(prefix="/api")


class Wanted(BaseModel):
    count: int = Field(ge=1, le=1000)


class Label(BaseModel):
    frame: str
    space: str
    state: Literal["empty", "occupied", "?"]
    kept: str | None = Field(None, description="The id of a crop that the service kept.")


class Labels(BaseModel):
    labels: list[Label]


def _editing(workspace: Workspace, revision: str | None) -> AbstractContextManager[object]:
    """Each change sets single rows, so a revision is checked only if the caller gives one."""
    return workspace.editing(workspace.labels_file, revision) if revision else workspace.writing


def _question(sample: Sample, space: str, answer: str) -> dict[str, Any]:
    return {
        "frame": sample.frame,
        "space": space,
        "state": answer if answer in STATES else None,
        "skipped": answer == SKIPPED,
        "guess": STATES[sample.guess >= 0.5],
        "picture": data_url(sample.cutout.portrait(), "jpeg"),
    }


@router.get("/labels")
def get_labels(session: Current) -> dict[str, Any]:
    """The crops to label, each with the model's guess: the labels file's rows, then kept crops."""
    workspace, teaching = session.workspace, session.part(Teaching)
    with workspace.writing:
        lot, rows = workspace.lot(), workspace.label_rows()
        revision = workspace.revision(workspace.labels_file)
    crops = []
    if lot and lot.spaces and rows:
        with session.monitor(lot) as monitor:
            samples = samples_at(monitor, workspace.frames(), rows)
        crops = [_question(sample, key[1], answer_of(rows[key])) for key, sample in samples.items()]
    id_of = dict(zip(lot.identities, lot.ids, strict=True)) if lot else {}
    for sample in teaching.asked.read_all():
        if sample.space in id_of:
            question = _question(sample, id_of[sample.space], sample.state)
            crops.append(question | {"kept": sample.id, "time": sample.time})
    return {"revision": revision, "crops": crops, "kept": len(teaching.kept.ids())}


@router.put("/labels")
def save_labels(body: Labels, session: Current, revision: Revision = None) -> dict[str, Any]:
    """Set the states of crops that have been suggested."""
    workspace = session.workspace
    with _editing(workspace, revision):
        if in_frames := [label for label in body.labels if not label.kept]:
            rows = workspace.label_rows()
            for label in in_frames:
                if (label.frame, label.space) not in rows:
                    raise ParksightError("a label is for a crop that was never suggested")
                rows[label.frame, label.space]["state"] = label.state
            write_labels(workspace.labels_file, rows)
        for label in body.labels:
            if label.kept:
                session.part(Teaching).answer(label.kept, label.state)
        return {"revision": workspace.revision(workspace.labels_file)}


@router.post("/suggestions")
def add_suggestions(body: Wanted, session: Current) -> dict[str, Any]:
    """Ask about the crops most worth labelling. Labels saved meanwhile are kept."""
    workspace, teaching = session.workspace, session.part(Teaching)
    with session.monitor(workspace.marked_lot()) as monitor:
        done, kept = workspace.label_rows(), teaching.kept.read_all()
        keys, samples = suggest(monitor, workspace.frames(), body.count, done, kept)
    with workspace.writing:
        if keys:
            rows = workspace.label_rows()
            write_labels(workspace.labels_file, rows | {key: rows.get(key, {}) for key in keys})
        for sample in samples:
            teaching.ask(sample)
    return get_labels(session)


@router.post("/adapt")
def start_adapting(session: Current) -> dict[str, Any]:
    session.part(AdaptJob).start()
    return adaptation_status(session)


@router.get("/adapt")
def adaptation_status(session: Current) -> dict[str, Any]:
    return session.part(AdaptJob).status()
