"""Run folders: where a model is trained, resumed and kept."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parksight_core.errors import ParksightError
from parksight_core.files import (
    check_version,
    exclusive,
    move_into_place,
    read_json,
    remove,
    write_json,
)

RUN_VERSION = 1
RUN_FILE = "run.json"
KERAS_FILE = "model.keras"
LITERT_FILE = "model.tflite"
CALIBRATION_FILE = "calibration.npy"
CHECKPOINT_FILE = "checkpoint.npz"


@dataclass
class Run:
    """A run being written. Whoever trains fills in `card` and `metrics`."""

    folder: Path
    card: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)


def read_run(folder: Path) -> dict[str, Any] | None:
    if not (folder / RUN_FILE).is_file():
        return None
    record: dict[str, Any] = read_json(folder / RUN_FILE)
    check_version(record, RUN_VERSION, folder / RUN_FILE)
    return record


def is_finished(folder: Path) -> bool:
    return bool((read_run(folder) or {}).get("finished"))


def finished_run(folder: Path) -> dict[str, Any]:
    if folder.is_file():
        raise ParksightError(f"{folder}: an exported model cannot be changed; give its run folder")
    record = read_run(folder)
    if record is None:
        raise ParksightError(f"{folder}: not a run folder (it has no {RUN_FILE})")
    if not record.get("finished"):
        raise ParksightError(f"{folder}: this run was interrupted; repeat its command to resume")
    if not all(isinstance(record.get(key), dict) for key in ("card", "metrics")):
        raise ParksightError(f"{folder / RUN_FILE}: damaged: it has no card or no metrics")
    return record


def check_destination(out: Path, overwrite: bool) -> None:
    """Refuse early what `open_run` would refuse."""
    if is_finished(out) and not overwrite:
        raise ParksightError(f"{out}: holds a finished run; choose another --out, or --overwrite")
    if out.exists() and read_run(out) is None and (out.is_file() or any(out.glob("[!.]*"))):
        raise ParksightError(f"{out}: exists and is not a run folder; choose another --out")


@contextmanager
def open_run(out: Path, settings: Mapping[str, Any], overwrite: bool = False) -> Iterator[Run]:
    """Start or resume a run. One that it replaces stays whole until this one has finished."""
    check_destination(out, overwrite)
    out = out.resolve()
    folder = out.with_name(f"{out.name}.new") if is_finished(out) else out
    check_destination(folder, overwrite)
    record = {
        "version": RUN_VERSION,
        "settings": json.loads(json.dumps(settings, default=str)),
        "versions": _versions(),
    }
    with exclusive(folder):
        earlier = read_run(folder)
        if earlier and not _continues(earlier.get("settings"), record["settings"]):
            if (folder / CHECKPOINT_FILE).exists() and not overwrite:
                raise ParksightError(
                    f"{folder}: holds an interrupted run with other settings or records; repeat "
                    "its command to resume it, or pass --overwrite"
                )
            remove(folder / CHECKPOINT_FILE)
            remove(folder / "logs")
        write_json(folder / RUN_FILE, record | {"finished": False})
        run = Run(folder)
        yield run
        results = {"finished": True, "card": run.card, "metrics": run.metrics}
        write_json(folder / RUN_FILE, record | results)
        for leftover in [folder / CHECKPOINT_FILE, *folder.glob(".partial-*")]:
            remove(leftover)
    if folder != out:
        move_into_place(folder, out)


def _continues(earlier: object, settings: Mapping[str, Any]) -> bool:
    """A later release may record settings that the one which began the run did not."""
    return isinstance(earlier, dict) and all(
        settings.get(name) == value for name, value in earlier.items() if value is not None
    )


def _versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"python": platform.python_version()}
    for package in ("parksight", "tensorflow", "keras", "numpy", "opencv-python-headless"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
