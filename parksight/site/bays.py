"""Link the spaces that overlapping cameras share, by giving them one bay."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count

import cv2
import numpy as np

from parksight.site.merging import usable_bays
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.lots import Lot

Member = tuple[str, str]  # a camera's name, and the id of one of its spaces
_FEWEST_LINKS = 4
# Shares of the way from a space to its nearest neighbour.
_SAME_PLACE_WITHIN, _SLIP = 0.45, 0.12
_TRIALS, _MOST_ROUNDS = 12, 10


def bays_after_linking(
    lots: Mapping[str, Lot], pairs: Iterable[tuple[Member, Member]]
) -> dict[Member, str]:
    """The spaces whose bay must change, so that each pair is one place."""
    before = {
        (camera, space): bay for camera in lots for space, bay in usable_bays(lots[camera]).items()
    }
    bays, taken = dict(before), {space.bay for lot in lots.values() for space in lot.spaces}
    for pair in pairs:
        for camera, space_id in pair:
            _check_linkable(lots, camera, space_id)
        joined = [bays[member] for member in pair if member in bays]
        members = {*pair, *(member for member, bay in bays.items() if bay in joined)}
        camera, uses = Counter(camera for camera, _ in members).most_common(1)[0]
        if uses > 1 or len(members) < 2:
            twice = " and ".join(sorted(space for name, space in members if name == camera))
            raise ParksightError(
                f"that would make one place of {camera}'s spaces {twice}; unlink one of them first"
            )
        stem = "-".join(pair[0])
        names = (stem if number == 1 else f"{stem} ({number})" for number in count(1))
        bay = joined[0] if joined else next(name for name in names if name not in taken)
        taken.add(bay)
        bays |= dict.fromkeys(members, bay)
    return {member: bay for member, bay in bays.items() if before.get(member) != bay}


def _check_linkable(lots: Mapping[str, Lot], camera: str, space_id: str) -> None:
    if camera not in lots or space_id not in lots[camera].ids:
        raise ParksightError(f"{camera} has no space {space_id}; reload the page")
    lot = lots[camera]
    space = lot.spaces[lot.ids.index(space_id)]
    if "bay" in space.extra or (space.bay and space_id not in usable_bays(lot)):
        raise ParksightError(
            f"{camera}'s lot uses 'bay' for something else; clear it on space {space_id} first"
        )


def shared_spaces(first: Lot, second: Lot) -> list[tuple[str, str]]:
    """The ids of the spaces that are linked already."""
    in_second = {bay: space for space, bay in usable_bays(second).items()}
    return [(s, in_second[bay]) for s, bay in usable_bays(first).items() if bay in in_second]


def _centres(lot: Lot) -> Array:
    """Where the diagonals cross, which unlike the corners' mean is one spot in every view."""
    a, b, c, d = np.moveaxis(
        np.pad(lot.outlines, ((0, 0), (0, 0), (0, 1)), constant_values=1), 1, 0
    )
    crossings = np.cross(np.cross(a, c), np.cross(b, d))
    return crossings[:, :2] / crossings[:, 2:]


def _landings(ours: Array, theirs: Array, known: Array, slips: Array | float = 0.0) -> Array:
    """Where our centres fall in their picture, by the plane through the `known` pairs."""
    matrix, _ = cv2.findHomography(ours[known[:, 0]], theirs[known[:, 1]] + slips)
    if matrix is None:
        return np.full_like(ours, np.inf)
    return cv2.perspectiveTransform(ours[None], matrix)[0]


def _sure_matches(ours: Array, theirs: Array, spacing: Array, known: Array) -> Array:
    """The pairs that survive slips in the marking, which links along one row would magnify."""
    landed = _landings(ours, theirs, known)
    nearest = np.array([np.abs(theirs - point).sum(axis=1).argmin() for point in landed])
    slips = np.random.default_rng(0).normal(0, _SLIP, (_TRIALS, len(known), 2))
    trials = [_landings(ours, theirs, known, slip * spacing[known[:, 1:]]) for slip in slips]
    misses = np.linalg.norm(np.array([landed, *trials]) - theirs[nearest], axis=2).max(axis=0)
    rows = np.flatnonzero(misses < _SAME_PLACE_WITHIN * spacing[nearest])
    rows = rows[np.bincount(nearest[rows], minlength=len(theirs))[nearest[rows]] == 1]
    rows = rows[~np.isin(rows, known[:, 0]) & ~np.isin(nearest[rows], known[:, 1])]
    return np.column_stack([rows, nearest[rows]])


def likely_links(first: Lot, second: Lot) -> list[tuple[str, str]]:
    """More pairs, from the ground plane that the linked ones give. None while that is unsure."""
    linked = shared_spaces(first, second)
    if len(linked) < _FEWEST_LINKS:
        return []
    ours, theirs = _centres(first), _centres(second)
    spacing = geometry.nearest_distances(theirs)
    known = np.array([(first.ids.index(a), second.ids.index(b)) for a, b in linked])
    # Each round's matches steady the plane, so that the next can reach further from the links.
    for _ in range(_MOST_ROUNDS):
        if not len(more := _sure_matches(ours, theirs, spacing, known)):
            break
        known = np.concatenate([known, more])
    rows, columns = known.T
    misses = np.linalg.norm(_landings(ours, theirs, known)[rows] - theirs[columns], axis=1)
    if (misses > _SAME_PLACE_WITHIN * spacing[columns])[: len(linked)].any():
        return []  # one of the links is wrong, or the ground is no plane
    found = sorted(known[len(linked) :].tolist())
    return [(first.ids[row], second.ids[column]) for row, column in found]
