"""The route that reads another tool's mark file."""

import tempfile
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Query

from parksight.lots import Question, import_marks, parse_size
from parksight.web.routes.pictures import Upload
from parksight.web.routes.shared import Current
from parksight_core.errors import ParksightError

router = APIRouter(prefix="/api")


@router.put("/imports")
def read_marks(
    name: str,
    content: Upload,
    session: Current,
    categories: Annotated[tuple[str, ...], Query()] = (),
    box_wh: str | None = None,
    size_wh: str | None = None,
    layout: str | None = None,
    picture_name: str | None = None,
) -> dict[str, Any]:
    """The body is the file. Saves nothing: gives its spaces, or the `question` that it leaves."""
    with session.workspace.writing:
        lot, picture = session.workspace.lot(), session.workspace.marked_picture()
    if lot is None or picture is None or picture.path is None:
        raise ParksightError("add the picture that the file was marked on first")
    suffix = PureWindowsPath(name).suffix
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "marks" + (suffix if suffix[1:].isalnum() else "")[:16])
        path.write_bytes(content)
        try:
            imported = import_marks(
                path,
                picture.path,
                size_wh=parse_size(size_wh) if size_wh else None,
                categories=categories,
                box_wh=parse_size(box_wh) if box_wh else None,
                layout=layout,
                picture_name=picture_name,
            )
        except ParksightError as error:
            message = str(error).replace(str(path), name)
            if isinstance(error, Question):
                asked = {"parameter": error.parameter, "choices": error.choices}
                return {"question": {**asked, "message": message}}
            raise ParksightError(message) from error
    matrix = imported.lot.to_frame(lot.image_size, "stretch")
    spaces = [space.moved(matrix).to_json() for space in imported.lot.spaces]
    return {"spaces": spaces, "skipped": imported.skipped, "picture": picture.token}
