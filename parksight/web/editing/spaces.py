"""Edits to a lot's spaces, in memory."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.lots import ATTRIBUTES, Lot, Space, check_space_count

SAME_PLACE_PX = 0.09  # under a click's precision, over the rounding of a move there and back
LONGEST_TEXT = 100
_TEXTS = ("id", *ATTRIBUTES)
_SAME_CLICK_PX = 3
_SAME_STALL_WITHIN = 0.25  # of a space's width


class AlreadyMarked(Exception):
    """A new space lies on one that the lot has."""


def _same_shape(a: Space, b: Space) -> bool:
    comparable = a.mark == b.mark and a.points.shape == b.points.shape
    return comparable and bool(np.abs(a.points - b.points).max() <= SAME_PLACE_PX)


def _differences(a: Space, b: Space) -> set[str]:
    texts = {key for key in _TEXTS if getattr(a, key) != getattr(b, key)}
    return texts if _same_shape(a, b) else texts | {"shape"}


def _centres_and_widths(spaces: Iterable[Space], outlines: Array) -> tuple[Array, Array]:
    """A click has no width of its own, and gets an infinite one."""
    longest = np.linalg.norm(geometry.edges(outlines), axis=-1).max(axis=-1)
    clicks = np.array([space.mark == "point" for space in spaces], bool)
    return outlines.mean(axis=1), np.where(clicks, np.inf, geometry.signed_area(outlines) / longest)


class SpaceList:
    """`added_keys` gives what people had added to a space that is coming back."""

    def __init__(self, lot: Lot, added_keys: Callable[[str], dict[str, object]]) -> None:
        self._lot, self._added_keys = lot, added_keys
        self._order = list(lot.identities)
        self._spaces = dict(zip(lot.identities, lot.spaces, strict=True))
        self._ids = set(lot.ids)

    def lot(self) -> Lot:
        spaces = tuple(self._spaces[identity] for identity in self._order)
        return self._lot if spaces == self._lot.spaces else replace(self._lot, spaces=spaces)

    def edit(
        self, identity: str, before: Space | None, after: Space | None, index: int | None, new: bool
    ) -> tuple[Space | None, Space | None, int | None]:
        """What was there, what is there now, and its place in the list."""
        found = self._spaces.get(identity)
        if before is None:
            if found is None and after:
                self._add(identity, after, index, new)
            return None, self._spaces.get(identity), index
        if after is None:
            return found or before, None, self._remove(identity, before) if found else index
        if found is None:
            raise ParksightError(f"space {before.id} has been deleted elsewhere")
        return found, self._change(found, before, after), index

    def _add(self, identity: str, space: Space, index: int | None, new: bool) -> None:
        check_space_count(len(self._order) + 1)
        outlines = self._checked_outlines(space)
        if new and self._is_marked(space, outlines):
            raise AlreadyMarked
        name = self._free_number() if space.id in self._ids else space.id
        extra = {**({} if new else self._added_keys(identity)), **space.extra}
        self._spaces[identity] = replace(space, id=name, extra=extra, stored_identity=identity)
        self._order.insert(len(self._order) if index is None else index, identity)
        self._ids.add(name)

    def _free_number(self) -> str:
        """An identity begins with its space's first name, which undoing a rename needs free."""
        taken = self._ids | {identity.partition("~")[0] for identity in self._spaces}
        return next(name for name in map(str, count(1)) if name not in taken)

    def _remove(self, identity: str, seen: Space) -> int:
        if _differences(self._spaces[identity], seen):
            raise ParksightError(f"space {seen.id} has been changed elsewhere, and stays")
        self._ids.remove(self._spaces.pop(identity).id)
        index = self._order.index(identity)
        del self._order[index]
        return index

    def _change(self, found: Space, before: Space, after: Space) -> Space:
        """Only what the edit changes is touched, so a rename and another tab's drag both hold."""
        wanted = _differences(before, after) & _differences(found, after)
        if wanted & _differences(found, before):
            raise ParksightError(f"space {found.id} has been changed elsewhere, and stays so")
        if "id" in wanted and after.id in self._ids:
            raise ParksightError(f"another space is already called {after.id}")
        texts = {key: getattr(after, key) for key in _TEXTS if key in wanted}
        if any(len(text or "") > LONGEST_TEXT for text in texts.values()):
            raise ParksightError(f"a name, zone, kind or bay has at most {LONGEST_TEXT} characters")
        changed = replace(found, **texts, stored_identity=found.identity)
        if "shape" in wanted:
            changed = replace(changed, mark=after.mark, points=after.points)
            self._checked_outlines(changed)
        self._ids.remove(found.id)
        self._ids.add(changed.id)
        self._spaces[found.identity] = changed
        return changed

    def _checked_outlines(self, space: Space) -> Array:
        return Lot(self._lot.image_size, (space,)).outlines

    @cached_property
    def _marked_before(self) -> tuple[Array, Array]:
        lot = self.lot()
        return _centres_and_widths(lot.spaces, lot.outlines)

    def _is_marked(self, space: Space, outlines: Array) -> bool:
        centres, widths = self._marked_before
        centre, width = _centres_and_widths([space], outlines)
        reach = _SAME_STALL_WITHIN * np.minimum(widths, width)
        reach = np.where(np.isinf(reach), _SAME_CLICK_PX, reach)
        return bool((np.linalg.norm(centres - centre, axis=1) < reach).any())
