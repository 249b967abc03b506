"""The whole of `adapt`: a model file that carries a camera's labels as corrections."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from parksight.live.monitor import Monitor
from parksight.surveying import Key, samples_by_frame
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.files import file_digest, write_bytes
from parksight_core.runs import (
    CALIBRATION_FILE,
    KERAS_FILE,
    LITERT_FILE,
    check_destination,
    open_run,
)
from pklot_tf import scores
from pklot_tf.adapt.corrections import check_correction_count, with_corrections
from pklot_tf.adapt.networks import BUNDLED_SETTING, is_bundled, network_file_of
from pklot_tf.adapt.recall import Recall
from pklot_tf.adapt.samples import Sample
from pklot_tf.classifier import Classifier
from pklot_tf.labels import SKIPPED, LabelRows, answer_of

MOST_CONFIRMATIONS = 2_000


@dataclass(frozen=True, eq=False)
class _Label:
    """`crop` is cut from the whole frame, as it would be in use."""

    sample: Sample
    space: int
    crop: Array

    @property
    def is_occupied(self) -> bool:
        return self.sample.state == "occupied"


def adapt(
    monitor: Monitor,
    frames: Mapping[str, Path],
    rows: LabelRows,
    out: Path,
    seed: int = 0,
    overwrite: bool = False,
    report: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """Write a run with the monitor's network, all its corrections, and the labels in `rows`.

    Nothing that the model in use has learnt is lost, unless a row says otherwise of the same crop.
    """
    check_destination(out, overwrite)
    states = {key: state for key, cells in rows.items() if (state := answer_of(cells))}
    answers = _answers(monitor, frames, states, report)
    labels = [answer for answer in answers if answer.sample.is_correction]
    given = sum(state != SKIPPED for state in states.values())
    if given and not labels:
        raise ParksightError("none of the labelled spaces can be seen in its frame")
    if len(labels) < given:
        log.warning("%d labels are for spaces that cannot be seen", given - len(labels))
    earlier = monitor.corrections.current()
    before = _probabilities(monitor, earlier, labels, held_out=True)
    corrections = _merged(earlier, answers, _worth_keeping(monitor, labels, seed))
    after = _probabilities(monitor, corrections, labels, held_out=True)
    truth = np.array([label.is_occupied for label in labels], int)
    holding = (_probabilities(monitor, corrections, labels, held_out=False) >= 0.5) == truth
    metrics = {
        "kept_base": not corrections,
        "reason": "" if corrections else "there are no labels or corrections to learn from",
        "labels": len(labels),
        "corrected": int(np.sum((before >= 0.5) != truth)),
        "contradicted": int(np.sum(~holding)),
        "corrections": len(corrections),
        "before": scores.score(truth, before) if labels else None,
        "after": scores.score(truth, after) if labels else None,
    }
    _write_run(out, monitor.classifier, corrections, metrics, seed, overwrite)
    return metrics


def _answers(
    monitor: Monitor,
    frames: Mapping[str, Path],
    states: Mapping[Key, str],
    report: Callable[[float], object],
) -> list[_Label]:
    answers: list[_Label] = []
    index_of = {space: index for index, space in enumerate(monitor.lot.ids)}
    for image, samples in samples_by_frame(monitor, frames, states):
        crops = monitor.crops(image)
        for key, sample in samples.items():
            space = index_of[key[1]]
            answers.append(_Label(replace(sample, state=states[key]), space, crops[space].copy()))
        report(len(answers) / len(states))
    return answers


def _worth_keeping(monitor: Monitor, labels: Sequence[_Label], seed: int) -> list[Sample]:
    """Every label that the network alone gets wrong, and a limited number of the others."""
    plain = _probabilities(monitor, [], labels, held_out=False)
    doubt = np.abs(plain - [label.is_occupied for label in labels])
    order = np.lexsort([np.random.default_rng(seed).random(len(labels)), -doubt.round(2)])
    return [labels[i].sample for i in sorted(order[: np.sum(doubt >= 0.5) + MOST_CONFIRMATIONS])]


def _merged(
    earlier: Sequence[Sample], answers: Sequence[_Label], new: list[Sample]
) -> list[Sample]:
    """An answer replaces what was said of the same crop. If it says the same, it keeps its age."""
    answered = {(answer.sample.origin, answer.sample.space) for answer in answers}
    merged = [old for old in earlier if (old.origin, old.space) not in answered]
    known = {(old.origin, old.space, old.state): old for old in earlier}
    for sample in {(sample.origin, sample.space): sample for sample in new}.values():
        old = known.get((sample.origin, sample.space, sample.state), sample)
        merged.append(replace(sample, id=old.id, time=old.time, guess=old.guess))
    check_correction_count(len(merged))
    return sorted(merged, key=lambda correction: correction.time)


def _probabilities(
    monitor: Monitor, corrections: Sequence[Sample], labels: Sequence[_Label], held_out: bool
) -> Array:
    """The answer for each label's crop; with `held_out`, as if its frame had no labels."""
    recall = Recall(monitor.classifier, monitor.lot.identities)
    recall.update(corrections if labels else [])
    probabilities: list[float] = []
    for origin, group in groupby(labels, key=lambda label: label.sample.origin):
        crops, spaces = map(
            np.array, zip(*((each.crop, each.space) for each in group), strict=True)
        )
        probabilities.extend(recall.judge(crops, spaces, origin if held_out else "")[0])
    return np.array(probabilities)


def _write_run(
    out: Path,
    base: Classifier,
    corrections: Sequence[Sample],
    metrics: dict[str, Any],
    seed: int,
    overwrite: bool,
) -> None:
    network_file = network_file_of(base)
    settings = {"base": file_digest(network_file), BUNDLED_SETTING: is_bundled(base), "seed": seed}
    with open_run(out, settings, overwrite) as run:
        write_bytes(run.folder / LITERT_FILE, with_corrections(network_file, corrections))
        if network_file.name == LITERT_FILE:  # a run's network can still be exported or tuned
            for name in (KERAS_FILE, CALIBRATION_FILE):
                if (source := network_file.with_name(name)).is_file():
                    write_bytes(run.folder / name, source.read_bytes())
        run.card, run.metrics = base.card.to_json(), metrics
