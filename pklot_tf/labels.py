"""The labels file: CSV with the columns frame, space and state."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from parksight_core.errors import ParksightError
from parksight_core.files import files_under
from parksight_core.images import IMAGE_SUFFIXES
from parksight_core.lots import Lot
from parksight_core.tables import Row, read_table, write_rows
from pklot_tf import STATES

SKIPPED = "?"
COLUMNS = ("frame", "space", "state")
Labels = dict[tuple[str, str], int]
"""From a frame's name and a space's id to 1 for occupied or 0 for empty."""

LabelRows = dict[tuple[str, str], dict[str, str]]
"""The same keys, to the rest of each row as written: its state, and any columns a person added."""
_SPELLINGS = {"empty": 0, "0": 0, "occupied": 1, "1": 1, "": None, "unknown": None, "?": None}


def find_frames(folder: Path) -> dict[str, Path]:
    """The pictures under `folder`, by the names that a labels file calls them."""
    if not folder.is_dir():
        raise ParksightError(f"{folder}: not a folder of pictures")
    frames = {p.relative_to(folder).as_posix(): p for p in files_under(folder, IMAGE_SUFFIXES)}
    if not frames:
        raise ParksightError(f"{folder}: holds no pictures ({', '.join(IMAGE_SUFFIXES)})")
    return frames


class _Names:
    """Finds a name as typed, or as a spreadsheet left it: case and leading zeros may differ."""

    def __init__(self, names: Iterable[str], missing: str) -> None:
        self._exact, self._missing = set(names), missing
        self._loose: dict[str, list[str]] = {}
        for name in self._exact:
            self._loose.setdefault(self._loosely(name), []).append(name)

    @staticmethod
    def _loosely(name: str) -> str:
        return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", unicodedata.normalize("NFC", name).casefold())

    def find(self, name: str, row: Row, keep_unknown: bool) -> str:
        matches = [name] if name in self._exact else self._loose.get(self._loosely(name), [])
        if len(matches) != 1 and not keep_unknown:
            raise ParksightError(f"{row.place}: {self._missing} {name!r}")
        return matches[0] if len(matches) == 1 else name


def label_of(cells: Mapping[str, str]) -> int | None:
    """None for a row that is still to be filled in, or that nobody could judge."""
    return _SPELLINGS[cells.get("state", "").lower()]


def answer_of(cells: Mapping[str, str]) -> str:
    """A state's name, SKIPPED if nobody could judge the crop, or nothing yet."""
    if (label := label_of(cells)) is not None:
        return STATES[label]
    return SKIPPED if cells.get("state") else ""


def read_label_rows(
    path: Path, frames: Iterable[str], lot: Lot, keep_unknown: bool = False
) -> LabelRows:
    frame_names = _Names(frames, "the frames folder has no picture")
    space_names = _Names(lot.ids, "the lot has no space")
    rows: LabelRows = {}
    for row in read_table(path, COLUMNS):
        if (state := row["state"].lower()) not in _SPELLINGS:
            raise ParksightError(f"{row.place}: the state is {state!r}, not empty or occupied")
        label, frame = _SPELLINGS[state], PurePosixPath(row["frame"].replace("\\", "/")).as_posix()
        lenient = keep_unknown or label is None
        key = frame_names.find(frame, row, lenient), space_names.find(row["space"], row, lenient)
        cells = rows.setdefault(key, {})
        earlier = label_of(cells)
        if earlier is not None and label not in (None, earlier):
            raise ParksightError(f"{row.place}: an earlier row gives this space the other state")
        cells |= row.others(COLUMNS)
        if earlier is None and (state or "state" not in cells):
            cells["state"] = row["state"]
    return rows


def labels_in(rows: LabelRows) -> Labels:
    """Only the rows that have a state."""
    return {key: label for key, cells in rows.items() if (label := label_of(cells)) is not None}


def read_labels(path: Path, frames: Iterable[str], lot: Lot) -> Labels:
    return labels_in(read_label_rows(path, frames, lot))


def write_labels(path: Path, rows: LabelRows) -> None:
    write_rows(path, COLUMNS, [{"frame": f, "space": s, **cells} for (f, s), cells in rows.items()])
