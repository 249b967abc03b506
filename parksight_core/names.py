"""How lots and cameras get their names."""

from collections.abc import Iterable
from pathlib import Path

from parksight_core.errors import ParksightError

WORKSPACE_LOT = "lot.json"


def lot_name(lot_file: Path, stated: str = "") -> str:
    """The name stated in the file, else the file's own; a `lot.json` takes its folder's."""
    if stated:
        return stated
    if lot_file.name.lower() == WORKSPACE_LOT:
        return lot_file.resolve().parent.name or lot_file.stem
    return lot_file.stem


def check_distinct(names_and_origins: Iterable[tuple[str, object]]) -> None:
    """Refuse two things of one name. Letter case does not count, as on many disks."""
    origins: dict[str, object] = {}
    for name, origin in names_and_origins:
        if name.casefold() in origins:
            raise ParksightError(
                f"{origins[name.casefold()]} and {origin} are both named {name!r}; "
                "each needs its own name"
            )
        origins[name.casefold()] = origin
