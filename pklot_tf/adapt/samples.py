"""One space at one moment, with what was said of it; and a folder of such samples."""

import base64
import json
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError, reading
from parksight_core.files import check_version, read_bytes, write_bytes
from pklot_tf import STATES
from pklot_tf.adapt.cutouts import Cutout

SAMPLE_VERSION = 1
MAX_SAMPLE_BYTES = 1 << 20
SUFFIX = ".json"


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """`space` is the space's identity, and `time` is in Unix seconds.

    `guess` is the probability of being occupied that Parksight gave, and `state` a person's
    answer: a state, "?", or nothing yet. A sample with a state is a correction. One from a
    labels file names its `frame`, and has that file's digest as its `origin`.
    """

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    space: str
    time: float
    cutout: Cutout
    appearance: Array
    guess: float
    state: str = ""
    frame: str = ""
    origin: str = ""

    @property
    def is_correction(self) -> bool:
        return self.state in STATES

    def to_bytes(self) -> bytes:
        plain = ("space", "time", "guess", "state", "frame", "origin")
        document = {"version": SAMPLE_VERSION} | {key: getattr(self, key) for key in plain}
        document["appearance"] = base64.b64encode(self.appearance.tobytes()).decode()
        return json.dumps(document | self.cutout.to_json()).encode()

    @classmethod
    def from_bytes(cls, content: bytes, sample_id: str, source: object) -> Self:
        with reading(source, "a stored crop"):
            document = json.loads(content)
            check_version(document, SAMPLE_VERSION, source)
            return cls(
                id=sample_id,
                time=float(document["time"]),
                guess=float(document["guess"]),
                cutout=Cutout.from_json(document),
                appearance=np.frombuffer(base64.b64decode(document["appearance"]), np.uint8),
                **{key: str(document[key]) for key in ("space", "state", "frame", "origin")},
            )


class SampleFolder:
    """A file for each sample, so that several threads and programs need no lock to share it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def file_names(self) -> frozenset[str]:
        try:
            return frozenset(name for name in os.listdir(self.path) if name[0] != ".")
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()
        except OSError as error:
            raise ParksightError(f"{self.path}: {error.strerror}") from error

    def ids(self, suffix: str = SUFFIX) -> set[str]:
        return {name.removesuffix(suffix) for name in self.file_names() if name.endswith(suffix)}

    def file_of(self, sample_id: str, suffix: str = SUFFIX) -> Path:
        if not re.fullmatch(r"[\w-][\w ().-]{0,99}", sample_id):
            raise ParksightError(f"{sample_id!r} is not the name of a stored crop")
        return self.path / f"{sample_id}{suffix}"

    def read(self, sample_id: str) -> Sample | None:
        """None if it is gone or damaged: one bad file must not cost the others."""
        try:
            path = self.file_of(sample_id)
            if path.exists():
                return Sample.from_bytes(read_bytes(path, MAX_SAMPLE_BYTES), sample_id, path)
        except ParksightError as error:
            log.warning("skipped %s", error)
        return None

    def read_all(self) -> list[Sample]:
        """Oldest first."""
        samples = filter(None, map(self.read, sorted(self.ids())))
        return sorted(samples, key=lambda sample: sample.time)

    def write(self, sample: Sample) -> None:
        write_bytes(self.file_of(sample.id), sample.to_bytes())

    def remove(self, sample_id: str) -> None:
        self.file_of(sample_id).unlink(missing_ok=True)
