"""The whole of `adapt`: check the user's files, survey the frames, and only then train."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from parksight.live.monitor import Monitor
from parksight.surveying import survey_frames
from parksight_core.console import log
from parksight_core.litert import model_location
from parksight_core.runs import check_destination, finished_run
from pklot_tf.classifier import BUNDLED_RUN
from pklot_tf.labels import check_both_states, find_frames, read_labels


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
    from pklot_tf.adapt.adaptation import adapt

    return adapt(base, seen, rows, labels, out, monitor.lot.name, seed, overwrite, report)
