"""A 1080p/25 clip of a real car park in which cars arrive and leave, as a camera would send it."""

import json
from dataclasses import replace

import av
import cv2
import numpy as np
from common import frames_of

from parksight import Monitor
from parksight.lots import import_lot
from parksight_core.images import read_image, write_image

DAY = "2012-10-26"
SIZE, RATE, KEYFRAME_S, CLIP_S = (1920, 1080), 25, 2, 20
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
    pictures = [cv2.resize(read_image(path), SIZE, interpolation=cv2.INTER_CUBIC) for path in day]
    readings = [Monitor(lot).read(picture) for picture in pictures]
    base = min(range(len(day)), key=lambda n: abs(readings[n].counts["occupied"] - 50))
    other = max(range(len(day)), key=lambda n: readings[n].counts["occupied"])
    arriving = np.flatnonzero(readings[other].codes > readings[base].codes)
    arriving = arriving[:: len(arriving) // CHANGING][:CHANGING]
    write_image(folder / "reference.jpg", pictures[base])
    replace(lot, reference=folder / "reference.jpg").save(folder / "lot.json")
    outlines = dict(zip(arriving, readings[base].outlines[arriving], strict=True))
    return pictures[base], pictures[other], {lot.ids[n]: o for n, o in outlines.items()}


def schedule(ids):
    """Each space's arrival and departure, in seconds, at varied places between keyframes."""
    return {name: (0.1 + 1.56 * n, 0.1 + 1.56 * n + CLIP_S / 2) for n, name in enumerate(ids)}


def write_clip(path, codec, base, other, outlines):
    encoder, bit_rate, options = ENCODERS[codec]
    stays, rng = schedule(outlines), np.random.default_rng(0)
    noise = rng.normal(0, 2, (SIZE[1] + 64, SIZE[0] + 64, 1)).repeat(3, 2).round().astype(np.int8)
    limits = {"maxrate": str(bit_rate), "bufsize": str(2 * bit_rate), "b": str(bit_rate)}
    camera_like = {"preset": "superfast", "g": str(RATE * KEYFRAME_S), "bf": "0"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(encoder, RATE, options | limits | camera_like)
        stream.width, stream.height = SIZE
        for number in range(CLIP_S * RATE):
            there = [
                outlines[n] for n, (start, end) in stays.items() if start <= number / RATE < end
            ]
            x, y = rng.integers(64, size=2)
            grain = noise[y : y + SIZE[1], x : x + SIZE[0]]
            picture = cv2.add(_with_spaces_of(other, base, there), grain, dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def prepare_clips(data, folder):
    """Writes `lot.json` and a clip for each codec, unless they are there. Gives the schedule."""
    if not (folder / "stays.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        base, other, outlines = car_park(data, folder)
        for codec in ENCODERS:
            write_clip(folder / f"{codec}.mp4", codec, base, other, outlines)
        (folder / "stays.json").write_text(json.dumps(schedule(outlines)))
    return json.loads((folder / "stays.json").read_text())
