"""A researcher's own network, named as FILE.py:FUNCTION."""

import runpy
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest, fingerprint


@dataclass(frozen=True)
class Network:
    """Calling it runs the file and gives a new Keras model. Only a user may name the file."""

    file: Path
    function: str

    @classmethod
    def parse(cls, text: str) -> Self:
        file, _, function = text.rpartition(":")
        if not file or not function.isidentifier():
            raise ParksightError(f"{text}: name a network as FILE.py:FUNCTION")
        if not Path(file).is_file():
            raise ParksightError(f"{file}: no such file")
        return cls(Path(file).resolve(), function)

    def __str__(self) -> str:
        return f"{self.file.name}:{self.function}"

    def __call__(self) -> Any:
        from parksight_core.learning.backend import keras

        sys.path.insert(0, str(self.file.parent))  # as for a script, so it can import its siblings
        try:
            names = runpy.run_path(str(self.file), run_name=self.file.stem)
            model = names[self.function]() if self.function in names else None
        except Exception as error:  # the user's code may raise anything
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {f.lineno}" for f in frames if f.filename == str(self.file)]
            place = f"{self.file}{lines[-1] if lines else ''}"
            raise ParksightError(f"{place}: {type(error).__name__}: {error}") from error
        finally:
            sys.path.remove(str(self.file.parent))
        if self.function not in names:
            raise ParksightError(f"{self.file}: has no function {self.function}")
        if not isinstance(model, keras.Model):
            raise ParksightError(f"{self}: gives {type(model).__name__}, not a Keras model")
        return model

    def identity(self) -> str:
        """Changes with the file, and with the modules beside it that a call has imported."""
        siblings = sorted(
            p for p in self.file.parent.glob("*.py") if p.stem in sys.modules and p != self.file
        )
        return fingerprint(self.function, [file_digest(p) for p in (self.file, *siblings)])


ModelSource = Callable[[], Any] | Any
"""A Keras model, or a function that builds one. Only the second is seeded by the run."""


def build(source: ModelSource) -> Any:
    from parksight_core.learning.backend import keras

    return source if isinstance(source, keras.Model) else source()


def describe(source: ModelSource, model: Any) -> dict[str, str]:
    """What a run records of its network, so that another cannot resume it."""
    if isinstance(source, Network):
        return {"name": str(source), "identity": source.identity()}
    shapes = [tuple(weight.shape) for weight in model.weights]
    return {"name": type(model).__name__, "identity": fingerprint(shapes)}


def input_side(model: Any) -> int | None:
    """The side of the square RGB pictures that a model takes, or None if it takes any."""
    shape = getattr(model, "input_shape", None)
    if not isinstance(shape, tuple) or shape != (None, shape[1], shape[1], 3):
        raise ParksightError(
            f"the network must start with keras.Input((side, side, 3)), but its input is {shape}"
        )
    return shape[1]


def trial_outputs(model: Any, side: int) -> Array:
    """What the untrained model gives for noise, which must already be probabilities."""
    pictures = np.random.default_rng(0).uniform(0, 255, (4, side, side, 3)).astype(np.float32)
    outputs = model(pictures)
    if isinstance(outputs, list | tuple | dict):
        raise ParksightError("the network must have a single output")
    values = np.asarray(outputs)
    if not ((values >= 0) & (values <= 1)).all():
        raise ParksightError("the network must give probabilities; end it in a softmax or sigmoid")
    return values
