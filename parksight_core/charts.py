"""Charts, drawn without a screen."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from parksight_core.arrays import Array

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")


def plain(text: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def panels(count: int, width: float, height: float, columns: int = 3) -> tuple[Any, list[Any]]:
    """A figure of `count` panels that share a y axis; sizes are each panel's, in inches."""
    from matplotlib.figure import Figure

    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows), dpi=100, layout="constrained")
    axes = list(figure.subplots(rows, columns, sharey=True, squeeze=False).ravel())
    for spare in axes[count:]:
        spare.remove()
    for panel in axes[:count]:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes[:count]


def png(figure: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def box_plots(measures: Mapping[str, Mapping[str, Sequence[float]]]) -> bytes:
    """A panel for each measure, with a box for each named list of values."""
    names = [plain(name) for name in next(iter(measures.values()))]
    figure, axes = panels(len(measures), 5.2, 1.2 + 0.3 * len(names))
    for panel, (measure, rows) in zip(axes, measures.items(), strict=True):
        panel.boxplot(
            list(rows.values()),
            orientation="horizontal",
            widths=0.6,
            medianprops={"color": COLOURS[1]},
            flierprops={"markersize": 3},
            manage_ticks=False,
        )
        panel.set_xlabel(measure)
    axes[0].set_yticks(range(1, len(names) + 1), names)
    axes[0].set_ylim(len(names) + 0.7, 0.3)
    return png(figure)


def confusion_picture(confusion: Array, names: Sequence[str]) -> Array:
    """Drawn with OpenCV: importing Matplotlib would take longer than a small training run."""
    cell, font = 130, cv2.FONT_HERSHEY_SIMPLEX
    picture = np.full(((len(names) + 1) * cell,) * 2 + (3,), 255, np.uint8)
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    texts = {}
    for (row, column), count in np.ndenumerate(confusion):
        top, left = (row + 1) * cell, (column + 1) * cell
        picture[top : top + cell, left : left + cell] = (
            255 - shares[row, column] * np.r_[150, 70, 20]
        )
        texts[row + 1, column + 1] = str(count)
        texts[row + 1, 0], texts[0, column + 1] = f"is {names[row]}", f"said {names[column]}"
    for (row, column), text in texts.items():
        origin = (column * cell + 8, row * cell + cell // 2)
        cv2.putText(picture, text, origin, font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return picture
