"""Look through frames exactly as they are watched, for crops to label and their samples."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from parksight.live.appearance import patterns_of
from parksight.live.monitor import Monitor
from parksight.live.readings import UNKNOWN, Reading
from parksight.live.sampling import sample_of
from parksight_core.arrays import Array
from parksight_core.console import log, progress
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest
from parksight_core.images import read_image
from parksight_core.report import Report, data_url
from pklot_tf.adapt.samples import Sample
from pklot_tf.adapt.suggestions import Pool, rank

Key = tuple[str, str]
"""A frame's name and a space's id, as in a labels file."""

MOST_CROPS = 20_000
_DECODED_AHEAD = 8


def _readable_frames(
    monitor: Monitor, frames: Mapping[str, Path], names: Sequence[str]
) -> Iterator[tuple[str, Array, Reading]]:
    """A frame that is damaged, of another shape or not the lot's is skipped with a warning."""
    with ThreadPoolExecutor(2) as pool:
        batches = (names[i : i + _DECODED_AHEAD] for i in range(0, len(names), _DECODED_AHEAD))
        decoding = chain.from_iterable(
            [(name, pool.submit(read_image, frames[name])) for name in batch] for batch in batches
        )
        for name, decoded in progress(decoding, "Looking", "frames", len(names)):
            try:
                reading = monitor.read(decoded.result(), str(frames[name]))
            except ParksightError as error:
                log.warning("skipped %s", error)
                continue
            if reading.problem:
                log.warning("skipped %s: %s", frames[name], reading.problem)
            else:
                yield name, decoded.result(), reading


def samples_by_frame(
    monitor: Monitor, frames: Mapping[str, Path], keys: Iterable[Key]
) -> Iterator[tuple[Array, dict[Key, Sample]]]:
    """Each frame with the samples wanted of it. Keys that name nothing there is are left out."""
    lot, index_of = monitor.lot, {space: index for index, space in enumerate(monitor.lot.ids)}
    wanted: dict[str, list[str]] = {}
    for name, space in keys:
        if name in frames and space in index_of:
            wanted.setdefault(name, []).append(space)
    for name, image, reading in _readable_frames(monitor, frames, sorted(wanted)):
        samples, origin = {}, file_digest(frames[name])
        for space in wanted[name]:
            try:
                sample = sample_of(lot, image, reading, index_of[space], time.time())
                samples[name, space] = replace(sample, frame=name, origin=origin)
            except ParksightError as error:
                log.warning("%s: %s", frames[name], error)
        yield image, samples


def samples_at(
    monitor: Monitor, frames: Mapping[str, Path], keys: Collection[Key]
) -> dict[Key, Sample]:
    """In the order of `keys`."""
    found: dict[Key, Sample] = {}
    for _, samples in samples_by_frame(monitor, frames, keys):
        found |= samples
    return {key: found[key] for key in keys if key in found}


def suggest(
    monitor: Monitor,
    frames: Mapping[str, Path],
    count: int,
    done: Collection[Key],
    kept: Sequence[Sample] = (),
    seed: int = 0,
) -> tuple[list[Key], list[Sample]]:
    """The crops to label next, none of them `done`: those in frames, and those among `kept`.

    Frames are taken evenly from the folder, up to MOST_CROPS crops.
    """
    lot, names = monitor.lot, list(frames)
    most = min(-(-MOST_CROPS // len(lot.ids)), len(names))
    spread = [names[i] for i in np.linspace(0, len(names) - 1, most).astype(int)]
    candidates: list[Key | Sample] = []
    columns = []
    for number, (name, _, reading) in enumerate(_readable_frames(monitor, frames, spread)):
        assert reading.appearances is not None
        for index in np.flatnonzero(reading.codes != UNKNOWN).tolist():
            candidates.append((name, lot.ids[index]))
            columns.append(
                (number, index, reading.probabilities[index], reading.appearances[index])
            )
    index_of = {identity: index for index, identity in enumerate(lot.identities)}
    for sample in (*kept, *monitor.corrections.current()):
        if sample.space in index_of:
            candidates.append(sample)
            columns.append(
                (-len(candidates), index_of[sample.space], sample.guess, sample.appearance)
            )
    if not candidates and frames:
        raise ParksightError("none of the frames shows the lot's spaces")
    if not candidates:
        return [], []
    numbers, spaces, guesses, appearances = map(np.array, zip(*columns, strict=True))
    answered = [bool(c.state) if isinstance(c, Sample) else c in done for c in candidates]
    pool = Pool(numbers, spaces, guesses, patterns_of(appearances))
    picks = [candidates[row] for row in rank(pool, count, np.flatnonzero(answered), seed)]
    return [p for p in picks if isinstance(p, tuple)], [p for p in picks if isinstance(p, Sample)]


def write_sheet(labels_file: Path, samples: Mapping[Key, Sample], rows: Iterable[Key]) -> Path:
    """A page beside the labels file that shows these samples under their rows' numbers."""
    pictures = [
        {
            "url": data_url(samples[key].cutout.portrait(), "jpeg"),
            "caption": "row {}: {}, space {}".format(line, *key),
        }
        for line, key in enumerate(rows, 2)
        if key in samples
    ]
    page = Report(labels_file.parent, labels_file.name, "Judge the outlined space in each crop.")
    page.gallery("Crops to label", pictures)
    return page.save(f"{labels_file.name}.html")
