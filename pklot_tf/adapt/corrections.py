"""Where corrections are kept: in a folder beside the lot, and inside an adapted model's file."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from parksight_core.errors import ParksightError
from parksight_core.files import write_bytes
from parksight_core.litert import CARD_FILE, read_model
from pklot_tf.adapt.samples import MAX_SAMPLE_BYTES, SUFFIX, Sample, SampleFolder

MAX_CORRECTIONS = 10_000
_IN_MODEL = "corrections/"
_UNDONE = ".undone"


def check_correction_count(count: int) -> None:
    if count > MAX_CORRECTIONS:
        raise ParksightError(f"{count:,} corrections is over the limit of {MAX_CORRECTIONS:,}")


def carried_by(model_file: Path | None) -> list[Sample]:
    """The corrections in the ZIP archive that ends a model file."""
    if model_file is None:
        return []
    corrections = []
    try:
        with zipfile.ZipFile(model_file) as archive:
            names = [name for name in archive.namelist() if name.startswith(_IN_MODEL)]
            check_correction_count(len(names))
            for name in names:
                with archive.open(name) as file:
                    content = file.read(MAX_SAMPLE_BYTES)
                corrections.append(Sample.from_bytes(content, PurePosixPath(name).stem, model_file))
    except (zipfile.BadZipFile, OSError) as error:
        raise ParksightError(f"{model_file}: its corrections are damaged ({error})") from error
    return corrections


def with_corrections(model_file: Path, corrections: Iterable[Sample]) -> bytes:
    """The model's network and card, carrying these corrections in place of its own."""
    content, card = read_model(model_file)
    buffer = io.BytesIO(content[: card["bytes"]])
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "a") as new:
        new.writestr(zipfile.ZipInfo(CARD_FILE), old.read(CARD_FILE))
        for correction in corrections:
            name = f"{_IN_MODEL}{correction.id}{SUFFIX}"
            new.writestr(zipfile.ZipInfo(name), correction.to_bytes())
    return buffer.getvalue()


class Corrections:
    """Those that a model carries and those in a folder. With no folder, additions are not saved."""

    def __init__(self, model_file: Path | None, folder: Path | None) -> None:
        self._fixed = {correction.id: correction for correction in carried_by(model_file)}
        self._folder = SampleFolder(folder) if folder else None
        self._saved: dict[str, Sample | None] = {}
        self._file_names: frozenset[str] | None = None
        self._current: list[Sample] = []

    def current(self) -> list[Sample]:
        """Oldest first. It is the same list until something changes, here or on the disk."""
        names = self._folder.file_names() if self._folder else frozenset()
        if names != self._file_names:
            self._file_names, undone = names, set()
            if folder := self._folder:
                self._saved = {i: self._saved.get(i) or folder.read(i) for i in folder.ids()}
                undone = folder.ids(_UNDONE)
            merged = filter(None, (self._saved | self._fixed).values())
            kept = (sample for sample in merged if sample.is_correction and sample.id not in undone)
            self._current = sorted(kept, key=lambda sample: sample.time)
        return self._current

    def add(self, correction: Sample) -> None:
        check_correction_count(len(self.current()) + 1)
        if self._folder:
            self._folder.write(correction)
        else:
            self._fixed[correction.id], self._file_names = correction, None

    def undo(self, correction_id: str) -> None:
        """Leaves a mark, since a model that was adapted earlier may carry the correction too."""
        if self._folder:
            write_bytes(self._folder.file_of(correction_id, _UNDONE), b"")
            self._folder.remove(correction_id)
        else:
            self._fixed.pop(correction_id, None)
            self._file_names = None
