"""Results on standard output: JSON for programs, tables for people."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click


def print_json(document: object) -> None:
    click.echo(json.dumps(document))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> Any:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    # `Text`, because rich would take a name like "[north]" for markup.
    result = Table(box=box.SIMPLE_HEAD, title=Text(title) if title else None, title_justify="left")
    for index, column in enumerate(columns):
        result.add_column(Text(column), justify="right" if index else "left", overflow="fold")
    for row in rows:
        result.add_row(*(Text("-" if cell is None else str(cell)) for cell in row))
    return result


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 200).print(table(columns, rows, title))


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def print_summaries(summaries: Mapping[str, Any]) -> None:
    """Segmentation scores, laid out as in the block paper's Table 3."""
    rows = [
        [name, title, *map(percent, summary[measure].values())]
        for name, summary in summaries.items()
        for measure, title in (("accuracy", "accuracy"), ("iou", "IoU"))
    ]
    print_table(["", "measure", "mean", "std", "min", "median", "max"], rows)


def by_state(reading: Any) -> dict[str, str]:
    names: dict[str, list[str]] = {}
    for name, state in zip(reading.ids, reading.states, strict=True):
        names.setdefault(state, []).append(name)
    return {state: " ".join(names[state]) for state in sorted(names)}
