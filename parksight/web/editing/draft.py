"""A workspace with some edits made in memory, and then saved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from parksight.web.editing.edits import (
    CameraEdit,
    Edit,
    LeftOutEdit,
    PairEdit,
    SatelliteEdit,
    ScaleEdit,
    SpaceEdit,
)
from parksight.web.editing.removed import removed_spaces, save_lot
from parksight.web.editing.shelf import Shelf
from parksight.web.editing.spaces import SAME_PLACE_PX, SpaceList
from parksight.web.workspace import Workspace, picture_token, size_in
from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, reading
from parksight_core.limits import MAX_POINT_PAIRS
from parksight_core.lots import Lot, Space

FINEST_SCALE, COARSEST_SCALE = 0.01, 1.0
_ListEdit = TypeVar("_ListEdit", PairEdit, LeftOutEdit)


def check_scale(metres_per_pixel: float | None) -> None:
    if metres_per_pixel is not None and not FINEST_SCALE <= metres_per_pixel <= COARSEST_SCALE:
        raise ParksightError(
            f"at {metres_per_pixel:g} m per pixel no space could be made out; a map's picture "
            f"has {FINEST_SCALE:g} to {COARSEST_SCALE:g}"
        )


def shown(space: Space) -> dict[str, Any]:
    """A space for the page. Added keys stay here, since a browser would round large numbers."""
    return replace(space, extra={}).to_json()


def moved_pairs(pairs: Sequence[Sequence[float]], matrix: Array) -> list[list[float]]:
    moved = np.array(pairs, float).reshape(-1, 4)
    moved[:, 2:] = geometry.transform(matrix, moved[:, 2:])
    return moved.round(2).tolist()


class Draft:
    """Use it under the workspace's lock. A file is read only if an edit needs it.

    `moves` takes the pixels of earlier pictures, by their tokens, to those of the present one.
    """

    def __init__(self, workspace: Workspace, moves: Mapping[str, Array]) -> None:
        self._workspace, self._shelf, self.moves = workspace, Shelf(workspace), dict(moves)
        self._removed = cache(lambda: removed_spaces(workspace))
        self._stored, picture = workspace.stored_lot(), workspace.marked_picture()
        self._spaces = self._list_of(self._stored) if self._stored else None
        self._picture = self._first_picture = picture.token if picture else None
        self._satellite = self._first_satellite = workspace.satellite_token()
        self._pairs_changed = False
        self._setting_changes: dict[str, Any] = {}

    def _list_of(self, lot: Lot) -> SpaceList:
        def added_keys(identity: str) -> dict[str, object]:
            space = self._removed().get(identity)
            return dict(space.extra) if space else {}

        return SpaceList(lot, added_keys)

    @cached_property
    def _pairs(self) -> list[list[float]]:
        return self._workspace.points().tolist()

    def _setting(self, key: str) -> Any:
        return (self._workspace.settings() | self._setting_changes).get(key)

    def make(self, edit: Edit) -> Edit:
        """The edit as it was made: in the present picture's pixels, and with the names given."""
        match edit:
            case SpaceEdit():
                return self._edit_space(edit)
            case CameraEdit():
                return self._swap_picture(edit)
            case SatelliteEdit():
                return self._swap_satellite(edit)
        if edit.satellite not in (None, self._satellite):
            raise ParksightError("the satellite image has been replaced since")
        match edit:
            case PairEdit():
                return self._edit_pair(edit)
            case LeftOutEdit():
                spots = self._setting("left_out") or []
                made = _edit_list(spots, edit)
                self._setting_changes["left_out"] = spots
                return made
            case ScaleEdit():
                check_scale(edit.after)
                if self._setting("metres_per_pixel") not in (edit.before, edit.after):
                    raise ParksightError("the scale has been changed elsewhere, and stays so")
                self._setting_changes["metres_per_pixel"] = edit.after
                return edit

    def _move_from(self, token: str | None) -> Array | None:
        if token is None or token == self._picture:
            return None
        if token not in self.moves:
            raise ParksightError("the camera's picture has been replaced since")
        return self.moves[token]

    def _edit_space(self, edit: SpaceEdit) -> SpaceEdit:
        if self._spaces is None:
            raise ParksightError("add a picture from the camera first")
        matrix = self._move_from(edit.picture)

        def parsed(entry: dict[str, Any] | None) -> Space | None:
            if entry is None:
                return None
            space = Space.from_json({"id": None} | entry)
            return space if matrix is None else space.moved(matrix)

        before, after, index = self._spaces.edit(
            edit.identity, parsed(edit.before), parsed(edit.after), edit.index, edit.new
        )
        sides = {"before": before and shown(before), "after": after and shown(after)}
        return edit.model_copy(update={**sides, "picture": self._picture, "index": index})

    def _edit_pair(self, edit: PairEdit) -> PairEdit:
        if (matrix := self._move_from(edit.picture)) is not None:
            before, after = (
                p and tuple(*moved_pairs([p], matrix)) for p in (edit.before, edit.after)
            )
            sides = {"before": before, "after": after, "picture": self._picture}
            edit = edit.model_copy(update=sides)
        if edit.before is None and len(self._pairs) >= MAX_POINT_PAIRS:
            raise ParksightError(f"there can be at most {MAX_POINT_PAIRS} pairs")
        made = _edit_list(self._pairs, edit)
        self._pairs_changed = True
        return made

    def _swap_picture(self, edit: CameraEdit) -> CameraEdit:
        before, after = edit.before, edit.after
        if (before and before.token) != self._picture:
            raise ParksightError("the camera's picture has been replaced since")
        size = size_in(after.token)
        lot = self._spaces.lot() if self._spaces else Lot(size, ())
        if before and before.matrix and after.matrix:
            with reading("the picture's move", "a homography"):
                matrix = np.array(after.matrix) @ np.linalg.inv(before.matrix)
            self.moves = {token: matrix @ move for token, move in self.moves.items()}
            self.moves[before.token] = matrix
        elif lot.spaces or self._pairs:
            raise ParksightError("spaces or pairs have been marked on this picture since")
        else:
            matrix, self.moves = geometry.scaling(lot.image_size, size), {}
        if self._pairs:
            self._pairs, self._pairs_changed = moved_pairs(self._pairs, matrix), True
        self._spaces, self._picture = self._list_of(_moved_lot(lot, matrix, size)), after.token
        return edit

    def _swap_satellite(self, edit: SatelliteEdit) -> SatelliteEdit:
        if edit.before != self._satellite:
            raise ParksightError("the satellite image has been replaced since")
        if edit.before and (
            self._pairs or self._setting("left_out") or self._setting("metres_per_pixel")
        ):
            raise ParksightError("this satellite image has been worked on since")
        self._satellite = edit.after
        return edit

    def save(self) -> None:
        workspace, lot = self._workspace, self._spaces and self._spaces.lot()
        if lot and self._picture and self._picture != self._first_picture:
            self._save_with_picture(lot, self._picture)
        elif lot and lot is not self._stored:
            save_lot(workspace, lot)
        if self._satellite != self._first_satellite:
            self._shelf.swap_satellite(self._satellite)
        if self._pairs_changed:
            workspace.save_points(np.array(self._pairs, float).reshape(-1, 4))
        if self._setting_changes:
            workspace.change_settings(**self._setting_changes)

    def _save_with_picture(self, lot: Lot, token: str) -> None:
        blank = token == picture_token(None, lot.image_size)
        coming = None if blank else self._shelf.files(token)[0]
        leaving = self._shelf.keep_camera_picture()
        if coming:
            self._shelf.write_reference(coming)
        reference = self._workspace.reference_file if coming else None
        save_lot(self._workspace, replace(lot, reference=reference))
        self._shelf.swap_frames(leaving, coming)


def _moved_lot(lot: Lot, matrix: Array, size_wh: Size) -> Lot:
    side = lot.square_size
    if side:
        square = geometry.transform(matrix, geometry.squares(np.array(lot.image_size) / 2, side))
        side = max(round(float(np.sqrt(abs(geometry.signed_area(square)))), 2), 1)
    spaces = tuple(space.moved(matrix) for space in lot.spaces)
    return replace(lot, image_size=size_wh, spaces=spaces, square_size=side)


def _edit_list(items: list[list[float]], edit: _ListEdit) -> _ListEdit:
    """Pairs and spots have no names; each is known by its coordinates."""

    def position(sought: Sequence[float] | None) -> int | None:
        gaps = [np.abs(np.subtract(item, sought)).max() for item in items] if sought else []
        return next((index for index, gap in enumerate(gaps) if gap <= SAME_PLACE_PX), None)

    old, present = position(edit.before), position(edit.after)
    after = [] if edit.after is None else [[round(value, 2) for value in edit.after]]
    if old is not None:
        items[old : old + 1] = after
        return edit.model_copy(update={"index": old})
    if present is None:
        if edit.before:
            raise ParksightError("that point has been moved or removed elsewhere")
        index = len(items) if edit.index is None else edit.index
        items[index:index] = after
    return edit
