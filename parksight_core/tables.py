"""CSV as spreadsheets save it, and CSV that is safe to open in one."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

from parksight_core.errors import ParksightError
from parksight_core.files import atomic, read_text
from parksight_core.limits import MAX_TEXT_BYTES

_HEADER_WITHIN_LINES = 20
_ROWS_IN_A_CHUNK = 2000
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """One row's cells by column name. `place` names the file and line, for errors."""

    place: str
    cells: dict[str, str]
    decimal_mark: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def others(self, columns: Sequence[str]) -> dict[str, str]:
        """What a person wrote outside `columns`, which a rewrite of the file must keep."""
        return {name: cell for name, cell in self.cells.items() if cell and name not in columns}

    def number(self, column: str, small: bool = False) -> float:
        """`small` says that the value cannot be in the thousands, so any mark is a decimal one."""
        text = self[column].replace("\u2212", "-")
        if not _NUMBER.fullmatch(text) or not math.isfinite(float(text.replace(",", "."))):
            raise ParksightError(f"{self.place}: {column} is {text!r}, not a plain number")
        if not small and self.decimal_mark not in text and _MAYBE_THOUSANDS.fullmatch(text):
            raise ParksightError(
                f"{self.place}: {column} is {text!r}, which could be thousands or decimals; "
                "save the numbers without thousands separators"
            )
        return float(text.replace(",", "."))


def read_table(path: Path, required: Sequence[str], limit: int = MAX_TEXT_BYTES) -> list[Row]:
    """Read the rows under the header that has the `required` columns."""
    text = read_text(path, limit)
    try:
        for delimiter in ",;\t":
            reader = csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
            )
            for cells in reader:
                header = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
                if set(required) <= set(header):
                    lines = ((reader.line_num, cells) for cells in reader)
                    return _rows(path, header, lines, delimiter)
                if reader.line_num > _HEADER_WITHIN_LINES:
                    break
    except csv.Error as error:
        raise ParksightError(f"{path}: not a CSV file: {error}") from error
    raise ParksightError(f"{path}: found no header row with the columns {','.join(required)}")


def _rows(
    path: Path, header: list[str], lines: Iterable[tuple[int, list[str]]], delimiter: str
) -> list[Row]:
    repeated = {name for name in header if name and header.count(name) > 1}
    if repeated:
        raise ParksightError(f"{path}: the column {min(repeated)} appears twice")
    header = [name or f"column_{number}" for number, name in enumerate(header, 1)]
    rows = {}
    for line, cells in lines:
        place = f"{path}, line {line}"
        values = [_unescape(cell.strip()) for cell in cells]
        if any(values[len(header) :]):
            raise ParksightError(f"{place}: {len(values)} cells under {len(header)} columns")
        if any(values):
            rows[place] = dict(zip(header, values, strict=False))
    mark = _decimal_mark((cell for cells in rows.values() for cell in cells.values()), delimiter)
    return [Row(place, cells, mark) for place, cells in rows.items()]


def _decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """As the numbers that cannot be thousands show it, or else as the delimiter suggests."""
    plain = (c for c in cells if _NUMBER.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c))
    shown = {mark for cell in plain for mark in ".," if mark in cell}
    return shown.pop() if len(shown) == 1 else "," if delimiter == ";" else "."


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class RowWriter(Protocol):
    def __call__(self, rows: Iterable[Iterable[object]], /) -> None: ...


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[RowWriter]:
    """Write rows as they come. Text that a spreadsheet would run gets a leading apostrophe."""
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        yield lambda rows: writer.writerows(map(_escape, row) for row in rows)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with table_writer(path, columns) as write:
        write(rows)


def csv_chunks(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The text that `write_table` would write, in pieces, for sending."""
    batch: list[Iterable[object]] = [columns]
    remaining = iter(rows)
    while batch:
        text = io.StringIO()
        csv.writer(text).writerows(map(_escape, row) for row in batch)
        yield text.getvalue()
        batch = list(islice(remaining, _ROWS_IN_A_CHUNK))


def write_rows(path: Path, first: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """The columns are `first`, and then whichever others the rows have."""
    columns = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    write_table(path, columns, (map(row.get, columns) for row in rows))
