"""Pick the crops most worth a person's label."""

from pathlib import Path

import numpy as np

from parksight_core.arrays import Array
from parksight_core.images import encode_image
from parksight_core.report import Report, data_url
from pklot_tf.adapt.pool import Survey


def suggest(seen: Survey, count: int, done: Array, seed: int = 0) -> Array:
    """Rows of the survey, most useful first, and none of those that are `done`.

    A crop's worth is the model's doubt about it, lowered by every pick that looks like it or
    shares its space or frame. Picks alternate between the model's two guesses, so that both
    states get labels even on a camera where one is rare.
    """
    looks, probabilities, guesses = seen.looks(), seen.guesses, seen.guesses >= 0.5
    jitter = np.random.default_rng(seed).uniform(0.9, 1.1, len(looks))
    worth = (0.03 + np.sqrt(probabilities * (1 - probabilities))) * jitter
    novelty, open_rows = np.ones(len(looks)), np.ones(len(looks), bool)

    def take(row: int) -> None:
        open_rows[row] = False
        np.minimum(novelty, 1.05 - looks @ looks[row], out=novelty)
        worth[seen.spaces == seen.spaces[row]] *= 0.8
        worth[seen.frames == seen.frames[row]] *= 0.85
        worth[:] /= worth.max()

    for row in done:
        take(row)
    picks: list[int] = []
    while len(picks) < count and open_rows.any():
        side = open_rows & (guesses == len(picks) % 2)
        value = np.where(side if side.any() else open_rows, worth * np.sqrt(novelty), -1)
        picks.append(int(value.argmax()))
        take(picks[-1])
    return np.array(picks, int)


def write_sheet(labels_file: Path, seen: Survey, rows: Array, first_line: int) -> Path:
    """A page beside the labels file that shows each suggested crop under its row's number."""
    pictures = [
        {
            "url": data_url(encode_image(seen.crops[row], ".jpg"), "jpeg"),
            "caption": "row {}: {}, space {}".format(line, *seen.key(row)),
        }
        for line, row in enumerate(rows, first_line)
    ]
    page = Report(labels_file.parent, labels_file.name, "Judge the space in each crop's middle.")
    page.gallery("Crops to label", pictures)
    return page.save(f"{labels_file.name}.html")
