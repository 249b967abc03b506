"""Score a classifier on records, for each camera and weather."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from parksight_core.console import progress_bar
from parksight_core.errors import ParksightError
from parksight_core.learning.records import Records
from pklot_tf.classifier import Classifier
from pklot_tf.records.reading import stream_samples
from pklot_tf.records.splits import held_out_split, sample_count
from pklot_tf.scores import score


def evaluate(
    classifier: Classifier, records: Records, cameras: Sequence[str] = (), split: str | None = None
) -> dict[str, Any]:
    """Every camera that has the split, unless `cameras` are named."""
    splits = {name: split or held_out_split(records, name) for name in cameras or records.groups}
    counts = {name: sample_count(records, name, part) for name, part in splits.items()}
    if not (all(counts.values()) if cameras else any(counts.values())):
        lacking = ", ".join(name for name, count in counts.items() if not count)
        raise ParksightError(f"{records.folder}: no {split or 'test'} samples for {lacking}")
    results, everything = {}, []
    with progress_bar("Evaluating", sum(counts.values()), "crops") as bar:
        for name in (name for name, count in counts.items() if count):
            parts = []
            for samples in stream_samples(records, name, splits[name], classifier.rule):
                parts.append((samples.labels, classifier(samples.crops), samples.weather))
                bar.update(len(samples))
            labels, probabilities, weather = map(np.concatenate, zip(*parts, strict=True))
            by_weather = {
                kind.decode(): score(labels[weather == kind], probabilities[weather == kind])
                for kind in sorted(set(weather))
            }
            results[name] = score(labels, probabilities)
            results[name] |= {"split": splits[name], "weather": by_weather}
            everything.append((labels, probabilities))
    overall = score(*map(np.concatenate, zip(*everything, strict=True)))
    return {"cameras": results, "overall": overall}
