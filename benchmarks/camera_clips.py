"""A 1080p/25 clip of a real car park in which cars arrive and leave, as a camera would send it."""

from dataclasses import replace
from itertools import product

import av
import cv2
import numpy as np
from common import frames_of

from parksight.lots import import_lot
from parksight_core import geometry
from parksight_core.images import read_image, resize, write_image
from pklot_tf.datasets.pklot import read_spaces

DAY = "2012-10-26"
SIZE, RATE, KEYFRAME_S = (1920, 1080), 25, 2
# A clip's seconds, and the cars that come and go in it. Ten stays a day in each of 100 spaces
# would be a change every 43 s; these have one every 20 s and every 1.7 s.
TRAFFIC = {"busy": (40, 1), "extreme": (20, 6)}
CHANGING = 6
ENCODERS = {
    "h264": ("libx264", 6_000_000, {"x264-params": "scenecut=0"}),
    "h265": ("libx265", 4_000_000, {"x265-params": "scenecut=0:open-gop=0:log-level=none"}),
}


def _with_spaces_of(other, picture, outlines):
    mask = np.zeros(picture.shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillConvexPoly(mask, outline.round().astype(np.int32), 1)
    return cv2.copyTo(other, cv2.dilate(mask, np.ones((9, 9), np.uint8)), picture.copy())


def car_park(data, folder):
    """Writes the lot. Gives two pictures of PUCPR, and the spaces that differ between them."""
    day = [path for path in frames_of(data / "PKLot/PUCPR") if path.name.startswith(DAY)]
    lot = import_lot(day[0].with_suffix(".xml"))
    labels = {path: np.array(read_spaces(path.with_suffix(".xml"))[2]) for path in day}
    half_full = min(day, key=lambda path: abs(np.sum(labels[path] == 1) - 50))
    full = max(day, key=lambda path: np.sum(labels[path] == 1))
    arriving = np.flatnonzero((labels[half_full] == 0) & (labels[full] == 1))
    arriving = arriving[:: len(arriving) // CHANGING][:CHANGING]
    base, other = (resize(read_image(path), SIZE) for path in (half_full, full))
    write_image(folder / "reference.jpg", base)
    replace(lot, reference=folder / "reference.jpg").save(folder / "lot.json")
    outlines = geometry.transform(lot.to_frame(SIZE), lot.outlines)
    return base, other, {lot.ids[index]: outlines[index] for index in arriving}


def schedule(ids, traffic):
    """Each space's arrival and departure, in seconds, at varied places between keyframes."""
    seconds, cars = TRAFFIC[traffic]
    arrivals = {name: 0.1 + 1.56 * n for n, name in enumerate(list(ids)[:cars])}
    return {name: (arrival, arrival + seconds / 2) for name, arrival in arrivals.items()}


def write_clip(path, codec, traffic, base, other, outlines):
    encoder, bit_rate, options = ENCODERS[codec]
    stays, rng = schedule(outlines, traffic), np.random.default_rng(0)
    noise = rng.normal(0, 2, (SIZE[1] + 64, SIZE[0] + 64, 1)).repeat(3, 2).round().astype(np.int8)
    limits = {"maxrate": str(bit_rate), "bufsize": str(2 * bit_rate), "b": str(bit_rate)}
    camera_like = {"preset": "superfast", "g": str(RATE * KEYFRAME_S), "bf": "0"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(encoder, RATE, options | limits | camera_like)
        stream.width, stream.height = SIZE
        for number in range(TRAFFIC[traffic][0] * RATE):
            there = [
                outlines[n] for n, (start, end) in stays.items() if start <= number / RATE < end
            ]
            x, y = rng.integers(64, size=2)
            grain = noise[y : y + SIZE[1], x : x + SIZE[0]]
            picture = cv2.add(_with_spaces_of(other, base, there), grain, dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def prepare_clips(data, folder):
    """Writes `lot.json` and the clips that `folder` lacks. Gives the spaces that change."""
    folder.mkdir(parents=True, exist_ok=True)
    base, other, outlines = car_park(data, folder)
    for codec, traffic in product(ENCODERS, TRAFFIC):
        if not (path := folder / f"{codec}-{traffic}.mp4").exists():
            print(f"encoding {path.name}")
            write_clip(path, codec, traffic, base, other, outlines)
    return list(outlines)
