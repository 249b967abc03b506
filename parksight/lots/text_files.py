"""Text with a space on each line: YOLO's labels, rows of numbers, and CSV with a header."""

import ast
import re
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from parksight.lots import entries
from parksight.lots.datasets import read_cnrpark
from parksight.lots.documents import read_document
from parksight.lots.found import Found, Shape, with_label_categories
from parksight.lots.layouts import settled_spaces
from parksight.lots.questions import Answers
from parksight_core.errors import ParksightError
from parksight_core.files import read_text
from parksight_core.limits import MAX_LIST_BYTES
from parksight_core.lots import check_space_count
from parksight_core.tables import read_table

_COLUMN_PAIRS = list(dict.fromkeys(keys[:2] for keys in entries.BOX_KEYS))
_NUMBER_COLUMN = re.compile(r"[xy]\d*|angle|rotation")
_PICTURE_COLUMNS = ("filename", "file_name", "image")
_SEPARATORS = r"[\s,;:|()\[\]\"']+"
_HEADER_WITHIN_LINES = 20


def _header_columns(text: str) -> list[str]:
    """The x and y columns of a header row, with CNRPark-EXT's id column if that is there too."""
    for line in text.lower().splitlines()[:_HEADER_WITHIN_LINES]:
        words = set(re.split(_SEPARATORS, line))
        for pair in _COLUMN_PAIRS:
            if words >= set(pair) and not any(map(entries.is_number, words)):
                return [*pair, *words & {"slotid"}]
    return []


def _read_table(path: Path, columns: list[str], answers: Answers) -> Found:
    rows = read_table(path, columns, MAX_LIST_BYTES)
    if rows and (column := next((c for c in _PICTURE_COLUMNS if rows[0][c]), None)):
        pictures = list(dict.fromkeys(row[column] for row in rows))
        wanted = pictures[answers.pick_picture(pictures)]
        rows = [row for row in rows if row[column] == wanted]
    numeric = {key for keys in entries.BOX_KEYS for key in keys}
    records: list[dict[str, Any]] = [
        {
            name: row.number(name) if name in numeric or _NUMBER_COLUMN.fullmatch(name) else cell
            for name, cell in row.cells.items()
            if cell or name in numeric
        }
        for row in rows
    ]
    by_name = [(name, list(group)) for name, group in groupby(records, entries.name_of)]
    if columns == ["x", "y"] and all(name and len(group) > 2 for name, group in by_name):
        # A row for each corner.
        records = [{"id": n, "points": [[r["x"], r["y"]] for r in group]} for n, group in by_name]
    return read_document(records, answers)


def _words(line: str) -> list[str]:
    cells = re.split(r"[;\t]|(?<!,) +", line.strip().rstrip(";"))
    commas = [bool(re.fullmatch(r"-?\d+,\d+", cell)) for cell in cells[1:] if cell]
    # In "40,200;120,200" commas part x from y. In "40,5;200;120,5" they must be decimal marks.
    if any(commas) and not all(commas):
        line = line.replace(",", ".")
    return [word for word in re.split(_SEPARATORS, line) if word]


def _rows(text: str) -> tuple[list[str], list[list[float]], list[str]]:
    """For each line with coordinates, the words before them and the numbers; and other lines."""
    rows: list[list[float]] = []
    names, skipped = [], []
    for number, line in enumerate(text.splitlines(), 1):
        words = _words(line.partition("#")[0])
        places = [index for index, word in enumerate(words) if entries.is_number(word)]
        if len(places) < 2 or (not rows and len(places) < len(words) / 2):
            if words:
                skipped.append(f"line {number}, which has no coordinates")
        elif places[-1] - places[0] >= len(places):
            raise ParksightError(f"line {number}: a word stands among the numbers: {line[:80]}")
        else:
            names.append(" ".join(words[: places[0]] or words[places[-1] + 1 :]))
            rows.append([float(words[index]) for index in places])
            check_space_count(len(rows))
    return names, rows, skipped


def _shapes(names: list[str], rows: list[list[float]]) -> list[Shape]:
    are_fractions = all(max(row[1:]) <= 1.5 for row in rows)
    if not are_fractions and all(row[-1] in (0, 1) and len(row) > 2 for row in rows):
        rows = [row[:-1] for row in rows]  # whether the space was taken
    odd = [len(row) % 2 for row in rows]
    if any(odd) and not all(odd):
        unusual = rows[odd.index(int(np.mean(odd) <= 0.5))]
        raise ParksightError(f"a number is missing or extra in the row {unusual}")
    if not any(odd):
        shapes = [Shape(None, row, name) for name, row in zip(names, rows, strict=True)]
        return with_label_categories(shapes) if all(names) else shapes
    firsts = [row[0] for row in rows]
    counts_up = (np.diff(firsts) == 1).all()
    if any(first % 1 for first in firsts) or (len(rows[0]) == 3 and not counts_up):
        raise ParksightError(
            "its rows have an odd count of numbers, and the first is no id; "
            "save it as CSV with a header such as id,x,y,w,h"
        )
    labels = [f"{first:.0f}" for first in firsts]
    # YOLO's first number is a class, even where no two are the same.
    if len(set(labels)) < len(labels) or (are_fractions and len(rows) <= 3):
        return [Shape(None, row[1:], None, label) for label, row in zip(labels, rows, strict=True)]
    return [Shape(None, row[1:], label) for label, row in zip(labels, rows, strict=True)]


def read_text_file(path: Path, answers: Answers) -> Found:
    text = read_text(path, MAX_LIST_BYTES)
    if text.lstrip().startswith(("[", "{")):
        with suppress(SyntaxError, ValueError, MemoryError, RecursionError):
            return read_document(ast.literal_eval(text.strip()), answers)  # a printed list
    if columns := _header_columns(text):
        return read_cnrpark(path) if "slotid" in columns else _read_table(path, columns, answers)
    names, rows, skipped = _rows(text)
    return Found(settled_spaces(_shapes(names, rows), answers) if rows else [], skipped=skipped)
