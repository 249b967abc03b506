"""`predict` on folders and videos, in turns with another checkout, such as the last release."""

import os
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
from camera_clips import prepare_clips
from common import PARKSIGHT, frames_of, parser, scratch

from parksight.lots import import_lot


def timed(checkout, *arguments):
    """Seconds on the clock, and of all cores together."""

    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [*PARKSIGHT, "predict", "--json", *map(str, arguments)]
    place = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}}
    started, before = time.perf_counter(), spent()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **place)
    return time.perf_counter() - started, spent() - before


def main():
    arguments = parser(__doc__)
    arguments.add_argument("other", type=lambda text: Path(text).resolve(), help="a checkout")
    arguments.add_argument("--clips", type=Path, help="a folder that keeps the clips for next time")
    arguments.add_argument("--runs", type=int, default=3)
    options = arguments.parse_args()
    checkouts = options.other, Path(__file__).resolve().parent.parent
    with scratch() as work:
        clips, folder = (options.clips or work).resolve(), options.data / "PKLot/PUCPR"
        prepare_clips(options.data, clips)
        import_lot(frames_of(folder)[1].with_suffix(".xml")).save(work / "lot.json")
        for name, sources, lot in [
            ("360 pictures", [folder] * 4, work / "lot.json"),
            ("H.264, 500 frames", [clips / "h264-extreme.mp4"], clips / "lot.json"),
            ("H.265, 500 frames", [clips / "h265-extreme.mp4"], clips / "lot.json"),
        ]:
            runs = [
                [timed(c, *sources, "--lot", lot) for c in checkouts] for _ in range(options.runs)
            ]
            (other, other_cpu), (ours, our_cpu) = np.median(runs, axis=0)
            print(
                f"{name}: other {other:.2f} s on {other_cpu / other:.2f} cores, "
                f"this {ours:.2f} s on {our_cpu / ours:.2f} cores; {other / ours:.2f}x"
            )


if __name__ == "__main__":
    main()
