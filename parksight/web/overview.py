"""What the set-up page is told of a workspace."""

from collections.abc import Callable
from typing import Any, TypeVar

from parksight.web.editing.draft import shown
from parksight.web.workspace import Workspace
from parksight_core.errors import ParksightError
from parksight_core.files import fingerprint
from parksight_core.names import lot_name

T = TypeVar("T")


def overview(workspace: Workspace) -> dict[str, Any]:
    """All that edits can change. A fault in one file goes in `problems`, and spares the rest."""
    problems: dict[str, str] = {}

    def attempt(part: str, read: Callable[[], T], otherwise: T) -> T:
        try:
            return read()
        except ParksightError as error:
            problems[part] = str(error)
            return otherwise

    with workspace.writing:
        lot, picture = workspace.stored_lot(), workspace.marked_picture()
        settings: dict[str, Any] = attempt("settings", workspace.settings, {})
        if picture and picture.problem:
            problems["picture"] = picture.problem
        editable = {
            "name": lot.name if lot else lot_name(workspace.lot_file),
            "revision": workspace.revision(workspace.lot_file),
            "image_size": lot.image_size if lot else None,
            "picture": picture.token if picture else None,
            "has_picture": picture is not None and picture.image is not None,
            "spaces": [shown(space) for space in lot.spaces] if lot else [],
            "identities": lot.identities if lot else [],
            "pairs": attempt("pairs", lambda: workspace.points().tolist(), []),
            "satellite": workspace.satellite_token(),
            "scale": settings.get("metres_per_pixel"),
            "left_out": settings.get("left_out") or [],
            "problems": {k: workspace.shortened(v) for k, v in problems.items()},
        }
    return editable | {"version": fingerprint(editable), "marking": settings.get("marking", {})}
