"""From a decoded frame to states, picture checks included, beside YOLO11n's network alone."""

import subprocess
import threading
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil
from common import frames_of, parksight, parser, scratch, seconds_of

from parksight import Lot, Monitor
from parksight.live.frames import Frame
from parksight.live.watching import Camera, watch_camera
from parksight.lots import import_lot
from parksight_core.images import read_image, write_image
from parksight_core.lots import Space

DAY = "2012-10-26"


def with_noise(image, spread=3):
    noise = cv2.randn(np.empty(image.shape, np.int16), (0, 0, 0), (spread,) * 3)
    return cv2.add(image, noise, dtype=cv2.CV_8U)


def still_ms(monitor, images):
    return 1000 * np.median(
        [seconds_of(monitor.read, image) for image in islice(cycle(images), 120)]
    )


def video_ms(lot, model, images):
    """Each frame held for 100 under fresh noise. Also counts states that skipping changes."""
    skipping, judging_all, times, differences = Monitor(lot, model), Monitor(lot, model), [], 0
    for index, image in enumerate(images):
        clip, readings = [with_noise(image) for _ in range(100)], []
        for number, frame in enumerate(clip, 100 * index):
            times.append(
                seconds_of(
                    lambda f=frame, n=number, r=readings: r.append(skipping.read(f, seconds=n / 25))
                )
            )
        differences += sum(
            (r.codes != judging_all.read(f).codes).sum()
            for r, f in zip(readings, clip, strict=True)
        )
    return 1000 * np.mean(times), differences


def tiled_4k(lot, image, path):
    """The frame three times each way, with 1,000 spaces."""
    write_image(path, large := np.tile(image, (3, 3, 1)))
    shifts = [np.multiply(place, lot.image_size) for place in np.ndindex(3, 3)] + [np.array([3, 3])]
    spaces = [
        Space(f"{n}-{s.id}", s.mark, s.points + shift)
        for n, shift in enumerate(shifts)
        for s in lot.spaces
    ]
    return Lot((3840, 2160), tuple(spaces), reference=path), large


def memory_over(count, lot, images):
    """Through all that `watch` runs after decoding."""
    clips = [[with_noise(image) for _ in range(3)] for image in images]

    class Replay(Camera):
        def frames(self, stop):
            return (
                Frame("", clips[n // 100 % len(clips)][n % 3], n / 25) for n in range(count + 1)
            )

    for number, update in enumerate(watch_camera(Replay("", lot), threading.Event())):
        update.change_lines()
        if number in (count // 100, count // 2, count):
            print(f"after {number} frames: {psutil.Process().memory_info().rss / 1e6:.1f} MB")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--peer-python", help="see yolo_peer.py")
    arguments.add_argument("--peer-network", help="where to keep the peer's exported network")
    arguments.add_argument("--run", help="also a 3-conv run trained on PUCPR polygons")
    arguments.add_argument("--memory", type=int, metavar="FRAMES", help="measure only memory")
    options = arguments.parse_args()
    paths = frames_of(options.data / "PKLot/PUCPR")
    day = [path for path in paths if path.name.startswith(DAY)]
    lot, images = import_lot(day[0].with_suffix(".xml")), [read_image(path) for path in day]
    if options.memory:
        return memory_over(options.memory, lot, images)
    with scratch() as work:
        models = {"bundled": "bundled"}
        if options.run:
            parksight("export --format litert --int8", options.run, "--out", work / "int8.tflite")
            models |= {"3-conv": options.run, "3-conv int8": work / "int8.tflite"}
        network = options.peer_network or work / "yolo.onnx"
        peer = [options.peer_python, Path(__file__).with_name("yolo_peer.py"), network]
        large_lot, large = tiled_4k(lot, images[0], work / "large.jpg")
        lot.save(work / "lot.json")
        for name, model in models.items():
            yolo = float(subprocess.run(peer, check=True, capture_output=True).stdout.split()[-1])
            still = still_ms(Monitor(lot, model), images)
            video, differences = video_ms(lot, model, images)
            scale = still_ms(Monitor(large_lot, model), [large]) / still
            print(
                f"{name:12} YOLO11n {yolo:.1f} ms; still {still:.2f} ms, {yolo / still:.1f}x; "
                f"video {video:.2f} ms, "
                f"{yolo / video:.1f}x, {differences} of {10_000 * len(images)} states differ; "
                f"4K costs {scale:.1f}x"
            )
        moved = frames_of(options.data / "PKLot/UFPR04")
        import_lot(moved[10].with_suffix(".xml")).save(work / "moved.json")
        for name, frame, lot_file in (
            ("unmoved", day[1], "lot.json"),
            ("moved", moved[-1], "moved.json"),
        ):
            runs = [parksight("predict --json", frame, "--lot", work / lot_file) for _ in range(5)]
            print(
                "cold predict, camera {}: {:.2f} s, {:.0f} MB".format(
                    name, *np.median(runs, axis=0)
                )
            )
    return None


if __name__ == "__main__":
    main()
