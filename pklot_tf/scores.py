"""How good are a classifier's probabilities?"""

from typing import Any

import numpy as np

from parksight_core.arrays import Array


def accuracy(labels: Array, probabilities: Array) -> float:
    return float(np.mean((probabilities >= 0.5) == labels))


def log_loss(labels: Array, probabilities: Array) -> float:
    of_truth = np.where(labels == 1, probabilities, 1 - probabilities)
    return float(-np.log(np.maximum(of_truth, 1e-7)).mean())


def area_under_roc(labels: Array, probabilities: Array) -> float | None:
    """The chance that an occupied space scores above an empty one; ties count half."""
    empty, occupied = np.sort(probabilities[labels == 0]), probabilities[labels == 1]
    if not len(empty) or not len(occupied):
        return None
    below = np.searchsorted(empty, occupied, "left") + np.searchsorted(empty, occupied, "right")
    return float(below.mean() / 2 / len(empty))


def calibration_error(labels: Array, probabilities: Array) -> float:
    """The mean gap between stated probability and observed frequency, over ten bins."""
    bins = np.minimum((probabilities * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, probabilities - labels)).sum() / len(labels))


def score(labels: Array, probabilities: Array) -> dict[str, Any]:
    """The confusion matrix has the truth in rows, and empty before occupied."""
    confusion = np.bincount(2 * labels + (probabilities >= 0.5), minlength=4).reshape(2, 2)
    recalls = [row[label] / row.sum() for label, row in enumerate(confusion) if row.any()]
    return {
        "accuracy": accuracy(labels, probabilities),
        "balanced_accuracy": float(np.mean(recalls)),
        "auc": area_under_roc(labels, probabilities),
        "calibration_error": calibration_error(labels, probabilities),
        "samples": len(labels),
        "confusion": confusion.tolist(),
    }
