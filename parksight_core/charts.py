"""Charts, drawn without a screen."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from parksight_core.arrays import Array
from parksight_core.images import decode_image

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
    """Counts with the truth in rows, shaded by their share of each row."""
    figure, (panel,) = panels(1, 4, 3.6)
    panel.grid(False)
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1.6)
    for (row, column), count in np.ndenumerate(confusion):
        panel.text(column, row, f"{count:,}", ha="center", va="center")
    panel.set_xticks(range(len(names)), [f"said {name}" for name in names])
    panel.set_yticks(range(len(names)), [f"is {name}" for name in names])
    return decode_image(png(figure), "the confusion matrix")
