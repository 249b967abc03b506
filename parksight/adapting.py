"""`suggest` and `adapt` on a user's frames, cropped exactly as they are when watched."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parksight.live.monitor import Monitor
from parksight.live.readings import UNKNOWN
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.learning.runs import check_destination, finished_run
from parksight_core.litert import model_location
from pklot_tf import STATES
from pklot_tf.classifier import BUNDLED_RUN
from pklot_tf.labels import find_frames, read_labels
from pklot_tf.suggestions import suggest
from pklot_tf.survey import MOST_CROPS, Survey, survey

FEWEST_OF_EACH_STATE = 2
Keys = Collection[tuple[str, str]]


def survey_frames(
    monitor: Monitor, frames: Mapping[str, Path], labelled: Keys, most_crops: int = MOST_CROPS
) -> Survey:
    def look(image: Array, name: str) -> tuple[Array, Array, Array]:
        reading = monitor.read(image, name)
        if reading.problem:
            log.warning("skipped %s: %s", name, reading.problem)
        return monitor.crops(image), reading.probabilities, reading.codes != UNKNOWN

    seen = survey(frames, monitor.lot.ids, look, labelled, most_crops)
    if most_crops and not len(seen.crops):
        raise ParksightError("none of the frames shows the lot's spaces")
    return seen


def suggestions(
    monitor: Monitor, frames: Mapping[str, Path], count: int, done: Keys, seed: int = 0
) -> tuple[Survey, Array]:
    """The survey, and the rows of it to label next."""
    seen = survey_frames(monitor, frames, done)
    return seen, suggest(seen, count, seen.rows_of(done), seed)


def check_both_states(labels: Collection[int], source: object) -> None:
    counts = {state: sum(label == code for label in labels) for code, state in enumerate(STATES)}
    if not any(counts.values()):
        raise ParksightError(f"{source}: no row has a state; fill some in, or leave out --labels")
    if min(counts.values()) < FEWEST_OF_EACH_STATE:
        raise ParksightError(
            "{}: has {empty} empty and {occupied} occupied labels; one class alone teaches "
            "nothing, so label at least {} of each".format(source, FEWEST_OF_EACH_STATE, **counts)
        )


def adapt_to_frames(
    monitor: Monitor,
    model: str | Path,
    folder: Path,
    labels_file: Path | None,
    out: Path,
    seed: int = 0,
    overwrite: bool = False,
    report: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """`model` names the model that `monitor` runs. Mistakes are caught before TensorFlow loads."""
    check_destination(out, overwrite)
    base, frames = model_location(model, BUNDLED_RUN), find_frames(folder)
    finished_run(base)
    given = read_labels(labels_file, frames, monitor.lot) if labels_file else {}
    if labels_file:
        check_both_states(given.values(), labels_file)
    seen = survey_frames(monitor, frames, given)
    rows = seen.rows_of(given)
    labels = np.array([given[seen.key(row)] for row in rows], int)
    if len(labels) < len(given):
        log.warning("%d labels are for spaces that cannot be seen", len(given) - len(labels))
        check_both_states(labels, f"{labels_file}, where the spaces can be seen")
    from pklot_tf.adaptation import adapt

    return adapt(base, seen, rows, labels, out, monitor.lot.name, seed, overwrite, report)
