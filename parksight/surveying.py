"""A user's frames for `suggest` and `adapt`, cropped exactly as they are when watched."""

from collections.abc import Collection, Mapping
from pathlib import Path

from parksight.live.monitor import Monitor
from parksight.live.readings import UNKNOWN
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError
from pklot_tf.adapt.pool import MOST_CROPS, Survey, survey
from pklot_tf.adapt.suggestions import suggest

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
