"""The paper's measures: accuracy and foreground IoU for each image, then summarised."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from parksight_core.arrays import Array

STATISTICS = {"mean": np.mean, "std": np.std, "min": np.min, "median": np.median, "max": np.max}


def score_mask(name: str, predicted: Array, truth: Array) -> dict[str, Any]:
    """IoU is None where both masks are empty; the paper's authors leave such images out."""
    union = np.count_nonzero(predicted | truth)
    return {
        "id": name,
        "accuracy": np.count_nonzero(predicted == truth) / truth.size,
        "iou": np.count_nonzero(predicted & truth) / union if union else None,
    }


def summarise(images: Sequence[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for measure in ("iou", "accuracy"):
        values = [image[measure] for image in images if image[measure] is not None]
        summary[measure] = {
            name: float(statistic(values)) if values else None  # type: ignore[operator]
            for name, statistic in STATISTICS.items()
        }
    return summary | {"images": list(images)}
