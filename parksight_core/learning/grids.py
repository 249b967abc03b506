"""The job runner behind every experiment: cells that are seeded, saved and resumed one by one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from parksight_core.console import log, progress_bar
from parksight_core.files import atomic, exclusive, file_digest, fingerprint, read_json, write_json
from parksight_core.learning.workers import run_jobs
from parksight_core.tables import write_table

Result = dict[str, Any]


def code_digest(*modules: str) -> str:
    """For a cell's inputs: it changes whenever one of these modules is edited."""
    specs = map(find_spec, modules)
    return fingerprint([file_digest(Path(spec.origin)) for spec in specs if spec and spec.origin])


@dataclass(frozen=True)
class Cell:
    """One job. Its `settings` give its seed, and with `inputs` they give its identity.

    `inputs` is all else that the result rests on, such as the records, network and recipe.
    `places` are paths that the job needs; moving them changes nothing. `cost` is for the time left.
    """

    name: str
    settings: Mapping[str, Any]
    inputs: Mapping[str, Any]
    places: Mapping[str, Any]
    cost: int = 1

    @property
    def seed(self) -> int:
        return int(fingerprint(self.settings), 16) % 2**31

    @property
    def key(self) -> str:
        return fingerprint(self.settings, self.inputs)


@dataclass
class Grid:
    """Runs cells into `out`, and remembers how they went."""

    out: Path
    workers: int | None = None
    scheduler: str | None = None
    dry_run: bool = False
    planned: list[dict[str, str]] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    computed: int = 0

    def _file(self, cell: Cell) -> Path:
        return self.out / "cells" / f"{cell.key}.json"

    def run_folder(self, cell: Cell) -> Path:
        """Where a cell that trains a model keeps it."""
        return self.out.resolve() / "runs" / f"{cell.name.replace('/', '_')}-{cell.key[:8]}"

    def forget(self, cell: Cell) -> None:
        if not self.dry_run:
            self._file(cell).unlink(missing_ok=True)

    def run(
        self, work: Callable[[Cell], Result], cells: Sequence[Cell]
    ) -> list[tuple[Cell, Result]]:
        """Do the cells that are not done; give every finished one's result, in the order given."""
        waiting = {cell.key: cell for cell in cells if not self._file(cell).exists()}
        self.planned += [
            {"cell": cell.name, "state": "to do" if cell.key in waiting else "done"}
            for cell in cells
        ]
        if self.dry_run:
            return []
        log.info("%d cells: %d already done", len(cells), len(cells) - len(waiting))
        shape = "{l_bar}{bar}| {elapsed} gone, {remaining} left{postfix}"
        bar = progress_bar("Running", sum(c.cost for c in waiting.values()), "", bar_format=shape)
        with exclusive(self.out), bar:
            outcomes = run_jobs(work, list(waiting.values()), self.workers, self.scheduler)
            for number, (cell, outcome) in enumerate(outcomes, 1):
                if isinstance(outcome, BaseException):
                    self.failed[cell.name] = str(outcome) or type(outcome).__name__
                    log.error("%s failed: %s", cell.name, self.failed[cell.name])
                else:
                    write_json(self._file(cell), outcome)
                    self.computed += 1
                bar.set_postfix_str(f"{number}/{len(waiting)} cells", refresh=False)
                bar.update(cell.cost)
        return [(cell, read_json(self._file(cell))) for cell in cells if self._file(cell).exists()]

    def save_rows(
        self, rows: Sequence[Result], settings: Sequence[str], measures: Sequence[str]
    ) -> None:
        """Write results.csv, and the same rows for TensorBoard's HParams tab."""
        columns = [*settings, *measures]
        write_table(self.out / "results.csv", columns, [map(row.get, columns) for row in rows])
        with atomic(self.out / "hparams") as scratch:
            scratch.mkdir()
            for row in rows:
                values = {name: row[name] for name in measures if isinstance(row.get(name), float)}
                if values:
                    _log_trial(scratch, {name: row.get(name) for name in settings}, values)


def _log_trial(folder: Path, settings: Result, values: Mapping[str, float]) -> None:
    # `hparams.api` gives the same function, but imports TensorFlow for its Keras callback.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    name = fingerprint(settings)
    summary = hparams_pb({k: v for k, v in settings.items() if v is not None}, trial_id=name)
    for tag, value in values.items():
        summary.value.add(tag=tag, simple_value=value)
    (folder / name).mkdir(exist_ok=True)
    with (folder / name / "events.out.tfevents.0.parksight").open("wb") as file:
        for event in (Event(file_version="brain.Event:2"), Event(summary=summary)):
            RecordWriter(file).write(event.SerializeToString())
