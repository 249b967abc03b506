"""Routes for looking through a workspace's frames, and removing some."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from PIL import ExifTags, Image
from pydantic import BaseModel

from parksight.web.editing.removed import remove_frames
from parksight.web.routes.pictures import jpeg
from parksight.web.routes.shared import Current
from parksight_core.errors import ParksightError
from parksight_core.images import read_image
from parksight_core.lots import Lot
from pklot_tf.labels import labels_in

router = APIRouter(prefix="/api")
_THUMBNAIL_SIDE = 320
_FIRST_SIDEWAYS_ORIENTATION = 5


class Names(BaseModel):
    names: list[str]


def _problem(path: Path, lot: Lot | None) -> str | None:
    """From the header alone, since there may be thousands."""
    try:
        with Image.open(path) as header:
            # Asking a PNG for its EXIF would decode it.
            exif = header.getexif() if "exif" in header.info else Image.Exif()
            sideways = exif.get(ExifTags.Base.Orientation, 1) >= _FIRST_SIDEWAYS_ORIENTATION
            if lot:
                lot.to_frame(header.size[::-1] if sideways else header.size)
    except (OSError, Image.DecompressionBombError):
        return "unreadable"
    except ParksightError:
        return "another shape"
    return None


@router.get("/frames")
def list_frames(session: Current) -> list[dict[str, Any]]:
    """Each frame's name, its number of labels, and what makes it unusable, if anything."""
    workspace, labels = session.workspace, Counter[str]()
    with suppress(ParksightError):  # Label reports it
        labels.update(frame for frame, _ in labels_in(workspace.label_rows()))
    lot = workspace.lot()
    return [
        {"name": name, "labels": labels[name], "problem": _problem(path, lot)}
        for name, path in workspace.frames().items()
    ]


@router.get("/frames/thumbnail", response_class=Response)
def get_thumbnail(name: str, session: Current) -> Response:
    workspace = session.workspace
    path = workspace.frames_folder / name
    return jpeg(read_image(path) if workspace.holds(path) else None, _THUMBNAIL_SIDE)


@router.post("/frames/remove")
def remove(body: Names, session: Current) -> None:
    """Move frames, and their labels, to the workspace's `.removed` folder."""
    remove_frames(session.workspace, body.names)
