"""Makes changes: the page's, and those of programs."""

import secrets
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parksight.web.editing.draft import Draft
from parksight.web.editing.edits import CameraEdit, Change, Edit, Outcome, SatelliteEdit, SpaceEdit
from parksight.web.editing.removed import removed_spaces, save_lot
from parksight.web.editing.spaces import AlreadyMarked
from parksight.web.workspace import Conflict, Workspace
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError, reading
from parksight_core.lots import MARKS, Lot, Space, check_space_count

_CHANGES_REMEMBERED = 500


class Editor:
    """Remembers enough to make a repeated change once, and to follow a replaced picture."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._outcomes: OrderedDict[str, Outcome] = OrderedDict()
        self._moves: dict[str, Array] = {}

    def make(self, change: Change) -> Outcome:
        with self._workspace.writing:
            if change.id not in self._outcomes:
                self._outcomes[change.id] = self._make(change.edits)
                if len(self._outcomes) > _CHANGES_REMEMBERED:
                    self._outcomes.popitem(last=False)
            return self._outcomes[change.id]

    def make_all(self, edits: Sequence[Edit]) -> None:
        """For callers that do not retry, and want an error if an edit is refused."""
        with self._workspace.writing:
            if refusals := self._make(edits).refusals:
                raise Conflict(refusals[0])

    def _make(self, edits: Sequence[Edit]) -> Outcome:
        """Each edit stands or falls alone, unless a picture is swapped: then all do together."""
        draft, outcome = Draft(self._workspace, self._moves), Outcome(made=[], refusals=[])
        for edit in edits:
            made = None
            try:
                made = draft.make(edit)
            except AlreadyMarked:
                outcome.already_marked += 1
            except ParksightError as error:
                outcome.refusals.append(str(error))
            outcome.made.append(made)
        if outcome.refusals and any(isinstance(e, CameraEdit | SatelliteEdit) for e in edits):
            return Outcome(made=[None] * len(edits), refusals=outcome.refusals[:1])
        try:
            draft.save()
        except Conflict as error:
            return Outcome(made=[None] * len(edits), refusals=[str(error)])
        self._moves = draft.moves
        return outcome


def set_attributes(workspace: Workspace, changes: Mapping[str, Mapping[str, str | None]]) -> None:
    """Set the zone, kind or bay of spaces, given by identity. None clears one."""
    with workspace.writing:
        spaces = {space.identity: space.to_json() for space in workspace.marked_lot().spaces}
        if not changes.keys() <= spaces.keys():
            raise ParksightError("that space has been deleted")
        edits = [
            SpaceEdit(identity=key, before=spaces[key], after={**spaces[key], **attributes})
            for key, attributes in changes.items()
        ]
        Editor(workspace).make_all(edits)


def replace_spaces(workspace: Workspace, entries: Sequence[dict[str, Any]]) -> Lot:
    """Save a whole list of spaces. One that was there keeps its identity, and any keys left out."""
    with workspace.writing:
        if (lot := workspace.stored_lot()) is None:
            raise ParksightError("add a picture from the camera first")
        check_space_count(len(entries))
        with reading(workspace.lot_file, "a lot file"):
            given = [Space.from_json(entry) for entry in entries]
            earlier = _recognise(given, lot, removed_spaces(workspace).values())
            spaces = []
            for index, entry in enumerate(entries):
                if old := earlier.get(index):
                    kept = {k: v for k, v in old.to_json().items() if k not in MARKS}
                    stated = {k: v for k, v in (kept | entry).items() if v is not None}
                    spaces.append(Space.from_json(stated, old.identity))
                else:
                    spaces.append(given[index])
            lot = replace(lot, spaces=tuple(spaces))
        save_lot(workspace, lot)
        return lot


def _recognise(given: Sequence[Space], lot: Lot, removed: Iterable[Space]) -> dict[int, Space]:
    """Which known space each given one is: by name and shape, else by shape, else by name."""

    def shape(space: Space) -> bytes:
        return space.points.round(1).tobytes()

    present = {space.identity: space for space in lot.spaces}
    gone = {space.identity: space for space in removed if space.identity not in present}
    found: dict[int, Space] = {}
    for known, feature in (
        (present, lambda space: (space.id, shape(space))),
        (gone, lambda space: (space.id, shape(space))),
        (present, shape),
        (present, lambda space: space.id),
    ):
        candidates = {feature(space): space for space in known.values()}
        for index, space in enumerate(given):
            if index not in found and (old := candidates.pop(feature(space), None)):
                found[index] = known.pop(old.identity)
    for index, space in enumerate(given):
        # A new space must not take over the history and labels of the one that had its name.
        if index not in found and (space.id in gone or space.id in present):
            found[index] = replace(space, stored_identity=secrets.token_hex(8))
    return found
