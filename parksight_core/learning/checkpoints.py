"""An unfinished run's state, from which it goes on to the same weights."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import atomic
from parksight_core.learning.backend import keras

History = list[dict[str, float]]


def assign(variables: Sequence[Any], values: Sequence[Array]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def keras_logs(entry: dict[str, float]) -> dict[str, float]:
    """An epoch's figures under the names that Keras's callbacks look for."""
    return {name.replace("validation_", "val_"): value for name, value in entry.items()}


def _keeping_weights(callbacks: Sequence[Any]) -> list[Any]:
    return [callback for callback in callbacks if getattr(callback, "best_weights", None)]


def save(
    path: Path, variables: Sequence[Any], callbacks: Sequence[Any], history: History, seconds: float
) -> None:
    values = [variable.numpy() for variable in variables]
    best = [array for callback in _keeping_weights(callbacks) for array in callback.best_weights]
    with atomic(path) as scratch:
        np.savez(scratch, *values, *best, history=json.dumps(history), seconds=seconds)


def _replay(history: History, callbacks: Sequence[Any]) -> None:
    """Keras's callbacks do not save how long they have waited, so they see the past again."""
    for callback in callbacks:
        if isinstance(callback, keras.callbacks.EarlyStopping | keras.callbacks.ReduceLROnPlateau):
            for epoch, entry in enumerate(history):
                callback.on_epoch_end(epoch, keras_logs(entry))


def restore(
    path: Path, variables: Sequence[Any], callbacks: Sequence[Any]
) -> tuple[History, float]:
    """Give the epochs that are done, and the seconds that they took."""
    try:
        with np.load(path) as saved:
            history: History = json.loads(str(saved["history"]))
            seconds = float(saved.get("seconds", 0))
            arrays = iter([saved[name] for name in saved if name.startswith("arr_")])
        _replay(history, callbacks)
        assign(variables, [next(arrays) for _ in variables])
        for callback in _keeping_weights(callbacks):
            callback.best_weights = [next(arrays) for _ in callback.best_weights]
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, StopIteration) as error:
        raise ParksightError(f"{path}: checkpoint damaged; delete it to start again") from error
    return history, seconds
