"""Pictures for people. Colours are Okabe and Ito's, which the colour-blind can tell apart."""

from collections.abc import Sequence

import cv2
import numpy as np

from parksight_core.arrays import Array
from parksight_core.geometry import fixed_point

BLUE, ORANGE = (0, 114, 178), (213, 94, 0)
STATE_COLOURS = {"empty": (86, 180, 233), "occupied": (230, 159, 0), "unknown": (170, 170, 170)}


def tinted(image: Array, mask: Array, colour: tuple[int, int, int] = BLUE) -> Array:
    """A copy with the mask coloured in and outlined."""
    tint = np.column_stack([0.6 * np.eye(3), 0.4 * np.array(colour)])
    picture, flags = image.copy(), mask.astype(np.uint8)
    for top in range(0, len(image), 512):  # in bands, to spare a second full-size copy
        band = slice(top, top + 512)
        cv2.copyTo(cv2.transform(image[band], tint), flags[band], picture[band])
    contours, _ = cv2.findContours(flags, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(picture, contours, -1, (255, 255, 255), 1)


def outlined(image: Array, outlines: Array, colour: Sequence[int] = ORANGE) -> Array:
    shapes = [fixed_point(outline) for outline in outlines]
    return cv2.polylines(image.copy(), shapes, True, colour, 2, cv2.LINE_AA, 4)


def with_states(frame: Array, outlines: Array, states: Sequence[str]) -> Array:
    """A copy with each space outlined; empty ones are also filled, and the counts are on top."""
    scale = max(frame.shape[1] / 1280, 0.5)
    shapes = {
        state: [fixed_point(o) for o, s in zip(outlines, states, strict=True) if s == state]
        for state in STATE_COLOURS
    }
    picture = frame.copy()
    for shape in shapes["empty"]:
        cv2.fillConvexPoly(picture, shape, STATE_COLOURS["empty"], shift=4)
    picture = cv2.addWeighted(picture, 0.35, frame, 0.65, 0)
    for state, colour in STATE_COLOURS.items():
        cv2.polylines(picture, shapes[state], True, colour, round(2 * scale), cv2.LINE_AA, 4)
    left, font, height = 0, cv2.FONT_HERSHEY_SIMPLEX, round(32 * scale)
    for state, colour in STATE_COLOURS.items():
        if shapes[state] or state != "unknown":
            text = f" {len(shapes[state])} {state} "
            width = cv2.getTextSize(text, font, 0.7 * scale, 1)[0][0]
            cv2.rectangle(picture, (left, 0), (left + width, height), colour, cv2.FILLED)
            origin = (left, round(0.72 * height))
            cv2.putText(picture, text, origin, font, 0.7 * scale, (0, 0, 0), 1, cv2.LINE_AA)
            left += width
    return picture


def contact_sheet(crops: Array, columns: int) -> Array:
    """Crops side by side, with white lines between."""
    blank = -len(crops) % columns
    padded = np.pad(crops, ((0, blank), (1, 1), (1, 1), (0, 0)), constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in np.split(padded, len(padded) // columns)])
