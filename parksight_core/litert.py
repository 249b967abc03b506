"""Run exported models without TensorFlow.

A model file is an ordinary `.tflite` with a small ZIP archive appended, which is how LiteRT
models carry associated files. The archive holds the card: what the model needs and gives.
"""

import hashlib
import io
import json
import queue
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from parksight_core.arrays import Array
from parksight_core.cards import MODEL_VERSION, Card
from parksight_core.console import core_count, native_output_hidden
from parksight_core.errors import ParksightError, reading
from parksight_core.files import check_version, read_bytes
from parksight_core.limits import MAX_MODEL_BYTES
from parksight_core.runs import LITERT_FILE, finished_run

CARD_FILE = "parksight.json"
BUNDLED = "bundled"
TaskCard = TypeVar("TaskCard", bound=Card)
_MOST_THREADS = 4  # these networks are too small to gain from more


def with_card(flatbuffer: bytes, card: Card) -> bytes:
    checked = {"bytes": len(flatbuffer), "sha256": hashlib.sha256(flatbuffer).hexdigest()}
    buffer = io.BytesIO(flatbuffer)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(zipfile.ZipInfo(CARD_FILE), json.dumps(card.to_json() | checked))
    return buffer.getvalue()


def model_location(model: str | Path, bundled: Path) -> Path:
    """The run folder or file that a user means by `model`."""
    path = bundled if str(model) == BUNDLED else Path(model)
    if not path.exists():
        raise ParksightError(f"{model}: no such model; give a run folder, a .tflite or 'bundled'")
    return path


def read_model(path: Path) -> tuple[bytes, dict[str, Any]]:
    content = read_bytes(path, MAX_MODEL_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(CARD_FILE) as file:
            card = json.loads(file.read(1 << 20))
    except (zipfile.BadZipFile, KeyError, ValueError, NotImplementedError) as error:
        raise ParksightError(f"{path}: damaged, or not a model that Parksight exported") from error
    check_version(card, MODEL_VERSION, path)
    if hashlib.sha256(content[: card.get("bytes")]).hexdigest() != card.get("sha256"):
        raise ParksightError(f"{path}: the model is damaged (its checksum does not match)")
    return content, card


class _Lane:
    """An interpreter at one fixed batch size: resizing is slow, and a small batch stays cached."""

    def __init__(self, content: bytes, batch: int, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        with native_output_hidden():
            self._interpreter = Interpreter(model_content=content, num_threads=threads)
            details = self._interpreter.get_input_details()[0]
            self._input = details["index"]
            self._batch = np.zeros((batch, *details["shape"][1:]), np.uint8)
            self._interpreter.resize_tensor_input(self._input, self._batch.shape)
            self._interpreter.allocate_tensors()
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def __call__(self, pictures: Array, count: int) -> list[Array]:
        outputs = []
        for start in range(0, max(len(pictures), 1), len(self._batch)):
            part = pictures[start : start + len(self._batch)]
            self._batch[: len(part)] = part
            self._interpreter.set_tensor(self._input, self._batch)
            self._interpreter.invoke()
            wanted = map(self._interpreter.get_tensor, self._outputs[:count])
            outputs.append([output[: len(part)] for output in wanted])
        return _joined(outputs)


def _joined(parts: list[list[Array]]) -> list[Array]:
    return [np.concatenate(output) for output in zip(*parts, strict=True)]


class LiteModel(Generic[TaskCard]):
    """A model and its card. Threads may share it.

    Large pictures (`batch` 1) share the cores within each layer. Small crops cannot keep them
    busy that way, so each core takes a share of the crops instead.
    """

    def __init__(
        self, path: Path, kind: type[TaskCard], batch: int, threads: int | None = None
    ) -> None:
        if path.is_dir():
            finished_run(path)
            path = path / LITERT_FILE
        content, card = read_model(path)
        if card.get("task") != kind.task:
            raise ParksightError(f"{path}: this model is for {card.get('task')}, not {kind.task}")
        with reading(path, "a model that Parksight exported"):
            self.card = kind.from_json(card)
        threads = threads or min(core_count(), _MOST_THREADS)
        lanes = 1 if batch == 1 else threads
        self._batch, self._helpers = batch, ThreadPoolExecutor(lanes)
        self._free_lanes: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        for _ in range(lanes):
            self._free_lanes.put(_Lane(content, batch, threads // lanes))

    def _run(self, pictures: Array, count: int) -> list[Array]:
        lane = self._free_lanes.get()
        try:
            return lane(pictures, count)
        finally:
            self._free_lanes.put(lane)

    def __call__(self, pictures: Array) -> Array:
        return self.run(pictures, 1)[0]

    def run(self, pictures: Array, count: int) -> list[Array]:
        """The model's first `count` outputs."""
        busy = max(min(self._free_lanes.qsize(), -(-len(pictures) // self._batch)), 1)
        own, *others = np.array_split(pictures, busy)
        pending = [self._helpers.submit(self._run, share, count) for share in others]
        return _joined([self._run(own, count), *(future.result() for future in pending)])
