"""What leaves a workspace waits in `.removed`: spaces, their labels, and frames."""

from collections.abc import Callable, Collection
from pathlib import Path

from parksight.web.workspace import Conflict, Workspace, vacant_name
from parksight_core.errors import ParksightError, reading
from parksight_core.files import check_version, read_json, write_json
from parksight_core.limits import MAX_SPACES
from parksight_core.lots import Lot, Space
from parksight_core.tables import read_table, write_rows
from pklot_tf.labels import COLUMNS, LabelRows, write_labels

REMOVED_VERSION = 1
_IDENTITY = "space_identity"
_Rows = list[dict[str, str]]


def removed_spaces(workspace: Workspace) -> dict[str, Space]:
    """By identity, the latest last."""
    path = workspace.removed_folder / "spaces.json"
    if not workspace.holds(path):
        return {}
    document = read_json(path)
    check_version(document, REMOVED_VERSION, path)
    with reading(path, "a list of removed spaces"):
        return {key: Space.from_json(entry, key) for key, entry in document["spaces"].items()}


def save_lot(workspace: Workspace, lot: Lot) -> None:
    """Labels follow a renamed space, leave with a deleted one, and come back with it."""
    earlier = workspace.stored_lot() or Lot(lot.image_size, ())
    move_labels = _plan_labels(workspace, earlier, lot)
    staying = set(lot.identities)
    if leaving := {s.identity: s for s in earlier.spaces if s.identity not in staying}:
        older = [item for item in removed_spaces(workspace).items() if item[0] not in leaving]
        spaces = {key: s.to_json() for key, s in [*older, *leaving.items()][-2 * MAX_SPACES :]}
        document = {"version": REMOVED_VERSION, "spaces": spaces}
        write_json(workspace.inside(workspace.removed_folder / "spaces.json"), document)
    lot.save(workspace.lot_file)
    move_labels()


def _plan_labels(workspace: Workspace, earlier: Lot, lot: Lot) -> Callable[[], None]:
    """Reads all that it needs now, so that a refusal comes before anything is written."""
    identity_of = dict(zip(earlier.ids, earlier.identities, strict=True))
    id_of = dict(zip(lot.identities, lot.ids, strict=True))
    if identity_of == dict(zip(lot.ids, lot.identities, strict=True)):
        return lambda: None
    try:
        rows = workspace.label_rows()
    except ParksightError as error:
        if any(id_of.get(identity, name) != name for name, identity in identity_of.items()):
            raise Conflict(f"the labels cannot follow a new name: {error}") from error
        return lambda: None  # a typo there must not stop the marking
    taken, returning = set(lot.ids), id_of.keys() - set(earlier.identities)
    kept: LabelRows = {}
    waiting = _waiting_labels(workspace)
    aside = [row for row in waiting if row.get(_IDENTITY) not in returning]
    for row in waiting:
        if row.get(_IDENTITY) in returning:
            cells = {k: v for k, v in row.items() if k not in (_IDENTITY, "frame", "space")}
            kept[row["frame"], id_of[row[_IDENTITY]]] = cells
    for (frame, name), cells in rows.items():
        # A row may name a space that was deleted by hand; its id was its identity.
        identity = identity_of.get(name, name if name in returning else None)
        if identity in id_of:
            kept[frame, id_of[identity]] = cells
        elif identity is None and name not in taken:
            kept[frame, name] = cells
        else:
            aside.append({"frame": frame, "space": name, **cells, _IDENTITY: identity or name})

    def write() -> None:
        if aside != waiting:
            _write_waiting_labels(workspace, aside)
        if kept != rows:
            write_labels(workspace.labels_file, kept)

    return write


def _waiting_labels(workspace: Workspace) -> _Rows:
    path = workspace.removed_folder / "labels.csv"
    return [row.cells for row in read_table(path, COLUMNS)] if workspace.holds(path) else []


def _write_waiting_labels(workspace: Workspace, rows: _Rows) -> None:
    write_rows(workspace.inside(workspace.removed_folder / "labels.csv"), COLUMNS, rows)


def remove_frames(workspace: Workspace, names: Collection[str]) -> None:
    """Their labels go with them."""
    with workspace.writing:
        frames, lot, rows = workspace.frames(), workspace.lot(), workspace.label_rows()
        paths = {name: frames[name] for name in names if name in frames}
        for name, path in paths.items():
            if lot and lot.reference and lot.reference.resolve() == path.resolve():
                raise ParksightError(f"{name}: the spaces are marked on this picture")
        if gone := [{"frame": f, "space": s, **c} for (f, s), c in rows.items() if f in paths]:
            _write_waiting_labels(workspace, _waiting_labels(workspace) + gone)
            write_labels(
                workspace.labels_file, {k: c for k, c in rows.items() if k[0] not in paths}
            )
        for name, path in paths.items():
            folder = workspace.removed_frames_folder
            target = workspace.inside(folder / vacant_name(Path(name), path.read_bytes(), folder))
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
