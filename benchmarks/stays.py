"""Stays from `watch` and `report`, against those that PKLot's labels give, day by day.

A stay is right if its space, its first frame and its last frame all are. A space that lacks a
label in some frame is left out for that day, as is a day of one frame.
"""

import csv
from bisect import bisect_left
from datetime import UTC, datetime
from itertools import groupby

from common import frames_of, parksight, parser, scratch

from parksight.live.times import recording_time
from pklot_tf.datasets.frames import UNLABELLED
from pklot_tf.datasets.pklot import read_spaces


def labelled_stays(frames):
    """The stays as (space, first frame, last frame), and the spaces that are fully labelled."""
    marks = (read_spaces(frame.with_suffix(".xml")) for frame in frames)
    labels = [dict(zip(ids, states, strict=True)) for ids, _, states in marks]
    complete = {n for n in labels[0] if all(f.get(n, UNLABELLED) != UNLABELLED for f in labels)}
    stays = set()
    for name in complete:
        for label, run in groupby(enumerate(frame[name] for frame in labels), lambda each: each[1]):
            numbers = [number for number, _ in run]
            if label == 1:
                stays.add((name, numbers[0], numbers[-1]))
    return stays, complete


def found_stays(frames, model):
    times = [recording_time(frame, UTC) for frame in frames]
    with scratch() as folder:
        (folder / "frames").mkdir()
        for frame in frames:
            (folder / "frames" / frame.name).symlink_to(frame)
        lot, history = folder / "lot.json", folder / "history.sqlite"
        parksight("lot import", frames[0].with_suffix(".xml"), "--out", lot)
        settings = "--lot", lot, "--history", history, "--model", model, "--timezone", "UTC"
        parksight("watch", folder / "frames", *settings)
        parksight("report", history, "--out", folder)
        with (folder / "stays.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))

    def number(time):
        return bisect_left(times, datetime.fromisoformat(time))

    return {
        (
            row["space"],
            number(row["start"]),
            number(row["end"]) - 1 if row["end"] else number(row["last_seen"]),
        )
        for row in rows
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="bundled")
    arguments.add_argument("--misses", action="store_true", help="list the stays that differ")
    options = arguments.parse_args()
    totals = {}
    for camera in ("UFPR04", "UFPR05"):
        pictures = frames_of(options.data / "PKLot" / camera)
        labelled = {p.name: p for p in pictures if p.with_suffix(".xml").exists()}
        for day, frames in groupby(labelled.values(), lambda frame: frame.name[:10]):
            if len(frames := list(frames)) < 2:
                continue
            truth, spaces = labelled_stays(frames)
            found = {stay for stay in found_stays(frames, options.model) if stay[0] in spaces}
            counts = len(truth & found), len(truth), len(found)
            print(
                camera, day, len(frames), "frames: {} right, {} labelled, {} found".format(*counts)
            )
            if options.misses:
                print("  missed", sorted(truth - found), "\n  wrong", sorted(found - truth))
            for name in (camera, "both"):
                totals[name] = [
                    a + b for a, b in zip(totals.get(name, (0, 0, 0)), counts, strict=True)
                ]
    for name, (right, labelled, found) in totals.items():
        print(f"{name}: F1 {2 * right / (labelled + found):.3f} on {labelled} labelled stays")
