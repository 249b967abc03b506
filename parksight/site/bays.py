"""Link the spaces that overlapping cameras share, by giving them one bay."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count

from parksight.site.merging import usable_bays
from parksight_core.errors import ParksightError
from parksight_core.lots import Lot

Member = tuple[str, str]  # a camera's name, and the id of one of its spaces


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
