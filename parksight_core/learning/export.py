"""Keras models in and out of run folders, and out to SavedModel and LiteRT."""

import io
import logging
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.cards import Card
from parksight_core.console import native_output_hidden
from parksight_core.errors import ParksightError, some_of
from parksight_core.files import atomic, check_size, write_bytes, write_json
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.networks import Network
from parksight_core.limits import MAX_MODEL_BYTES
from parksight_core.litert import CARD_FILE, read_model, with_card
from parksight_core.runs import (
    CALIBRATION_FILE,
    KERAS_FILE,
    LITERT_FILE,
    Run,
    finished_run,
)


@contextmanager
def _quiet() -> Iterator[None]:
    logging.getLogger("absl").setLevel(logging.ERROR)
    with native_output_hidden(), redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def load_keras(run: Path, network: Network | None = None) -> Any:
    """A run's own code is never run. A network with layers of its own is built from its file."""
    finished_run(run)
    path, model = run / KERAS_FILE, network() if network else None
    try:
        check_size(path, MAX_MODEL_BYTES)
        if model is None:
            return keras.saving.load_model(path, compile=False, safe_mode=True)
        model.load_weights(path)
    except Exception as error:  # Keras, h5py and zipfile each have their own kinds
        if network:
            raise ParksightError(f"{path}: missing, damaged, or not of {network}") from error
        raise ParksightError(
            f"{path}: the model is missing, damaged or holds code",
            on_command_line="if it has layers of your own, give their file with --network",
        ) from error
    return model


def save_keras(model: Any, path: Path) -> None:
    """Compressed, which Keras reads but does not do; it keeps the bundled model small."""
    with tempfile.TemporaryDirectory() as folder, atomic(path) as scratch:
        model.save(plain := Path(folder, KERAS_FILE))
        packed = zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=9)
        with zipfile.ZipFile(plain) as source, packed:
            for name in source.namelist():
                packed.writestr(name, source.read(name))


def to_litert(model: Any, card: Card, calibration: Array | None = None) -> bytes:
    """Built-in operators only, uint8 in and float out; int8 inside if given pictures to measure."""
    side = card.input_size
    int8 = calibration is not None
    # For int8 the converter itself puts the uint8 input in place, with no cast to pay for.
    spec = tf.TensorSpec((None, side, side, 3), "float32" if int8 else "uint8", card.input_name)
    if card.features:
        model = keras.Model(model.input, [model.output, model.get_layer(card.features).output])

    @tf.function  # type: ignore[untyped-decorator]
    def forward(pictures: Any) -> dict[str, Any]:
        outputs = tf.nest.flatten(model(tf.cast(pictures, tf.float32)))
        # Outputs are stored in the order of their names, and the probabilities must stay first.
        return dict(zip(("probabilities", "visual_features"), outputs, strict=False))

    with _quiet():
        converter = tf.lite.TFLiteConverter.from_concrete_functions(
            [forward.get_concrete_function(spec)]
        )
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        if calibration is not None:
            samples = calibration.astype(np.float32)
            samples[0, 0, :2] = [[0], [255]]  # pins the input's scale to exactly one
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
            converter.inference_input_type = tf.uint8
        try:
            flatbuffer = converter.convert()
        except Exception as error:  # the converter's own class is not public
            operators = sorted(set(re.findall(r"'tf\.(\w+)' op is neither", str(error))))
            cause = f"it has no {some_of(operators)}" if operators else str(error)[:300]
            raise ParksightError(f"LiteRT cannot run this network: {cause}") from error
    return with_card(flatbuffer, replace(card, int8=int8))


def save_model(run: Run, model: Any, card: Card, calibration: Array, litert: bytes = b"") -> None:
    """Put the model into a run folder in both forms, converting it unless `litert` is given."""
    run.card = card.to_json()
    save_keras(model, run.folder / KERAS_FILE)
    with atomic(run.folder / CALIBRATION_FILE) as scratch:
        np.save(scratch, calibration)
    litert = litert or to_litert(model, card, calibration if card.int8 else None)
    write_bytes(run.folder / LITERT_FILE, litert)


def _calibration(run: Path, card: Card) -> Array:
    path, side = run / CALIBRATION_FILE, card.input_size
    try:
        return np.load(path).reshape(-1, side, side, 3)
    except (OSError, ValueError, EOFError) as error:
        raise ParksightError(f"{path}: missing or damaged, and --int8 needs it") from error


def export_litert(
    run: Path, card: Card, out: Path, int8: bool = False, network: Network | None = None
) -> None:
    if out.is_dir():
        raise ParksightError(f"{out}: is a folder; give a file name that ends in .tflite")
    if int8 == card.int8:
        content = read_model(run / LITERT_FILE)[0]
    else:
        content = to_litert(
            load_keras(run, network), card, _calibration(run, card) if int8 else None
        )
    write_bytes(out, content)


def export_saved_model(run: Path, card: Card, out: Path, network: Network | None = None) -> None:
    replaceable = out.is_dir() and ((out / "saved_model.pb").exists() or not any(out.iterdir()))
    if out.exists() and not replaceable:
        raise ParksightError(f"{out}: exists and is not a SavedModel; choose another --out")
    model = load_keras(run, network)
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serving_default",
        lambda pictures: {"probabilities": model(tf.cast(pictures, tf.float32))},
        input_signature=[tf.TensorSpec(model.input_shape, tf.uint8, card.input_name)],
    )
    with atomic(out) as scratch:
        try:
            with _quiet():
                archive.write_out(str(scratch), verbose=False)
        except tf.errors.OpError as error:
            raise ParksightError(f"{out}: cannot write: {error.message}") from error
        write_json(scratch / "assets.extra" / CARD_FILE, replace(card, int8=False).to_json())
