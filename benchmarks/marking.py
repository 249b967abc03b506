"""PUCPR marked a row at a time against its XML's outlines, and the editor at 1,000 spaces."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import frames_of, parser, scratch

from parksight import Lot, Monitor
from parksight.lots import import_lot
from parksight_core.images import read_image, write_image
from parksight_core.lots import Space
from parksight_core.rows import divide_row
from pklot_tf.datasets.pklot import read_spaces

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import browsing

# Rows break at the footpath, and the long ones are marked in two halves.
_ENDS = [5, 14, 22, 27, 36, 44, 49, 58, 66, 71, 80, 88, 94, 100]
ROWS = [(before + 1, last) for before, last in zip([0, *_ENDS], _ENDS, strict=False)]
FRAME_TIMES = """() => { window.gaps = []; let last = performance.now();
  const tick = (now) => { gaps.push(now - last); last = now; requestAnimationFrame(tick); };
  requestAnimationFrame(tick); }"""


def row_corners(lot, first, last):
    """Where a person would click: the outer corners of the row's end spaces."""
    left, right = (lot.outlines[lot.ids.index(str(number))] for number in (first, last))
    ends = [
        quad[np.argsort(quad[:, 0])][part]
        for quad, part in ((left, slice(2)), (right, slice(2, 4)))
    ]
    (top_left, bottom_left), (top_right, bottom_right) = (
        end[np.argsort(end[:, 1])] for end in ends
    )
    return np.array([top_left, top_right, bottom_right, bottom_left])


def accuracy(lot, frames):
    monitor, right = Monitor(lot), []
    for path in frames:
        said = dict(zip(lot.ids, monitor.read(path).codes, strict=True))
        ids, _, labels = read_spaces(path.with_suffix(".xml"))
        right += [
            said[name] == label for name, label in zip(ids, labels, strict=True) if label >= 0
        ]
    return np.mean(right)


def time_the_editor(work, image):
    write_image(work / "camera.jpg", image)
    quads = divide_row(np.array([[40, 40], [1240, 40], [1270, 700], [10, 700.0]]), 50, 20)
    spaces = tuple(Space.marked(number, "polygon", quad) for number, quad in enumerate(quads))
    Lot((1280, 720), spaces, reference=work / "camera.jpg").save(work / "lot.json")
    with browsing.opened(work) as page:
        browsing.expect(page.locator("#timings tr")).to_have_count(4)
        page.keyboard.press("v")
        page.mouse.move(
            *browsing.on_screen(page, "#mark-canvas", (1280, 720), quads[520].mean(axis=0))
        )
        page.mouse.down()
        page.evaluate(FRAME_TIMES)
        page.mouse.move(900, 300, steps=150)
        gaps = page.evaluate("gaps")
        print(
            f"dragging among 1,000 spaces: median {np.median(gaps):.1f} ms a frame, "
            f"95% under {np.percentile(gaps, 95):.1f}"
        )


def main():
    options = parser(__doc__).parse_args()
    frames = frames_of(options.data / "PKLot/PUCPR")
    lot, tests = (
        import_lot(frames[0].with_suffix(".xml")),
        [f for f in frames if f.name >= "2012-10-15"],
    )
    with scratch() as work:
        replace(lot, spaces=(), reference=work / "camera.jpg").save(work / "lot.json")
        write_image(work / "camera.jpg", read_image(frames[0]))
        with browsing.opened(work) as page:
            browsing.expect(page.locator("#timings tr")).to_have_count(4)
            for first, last in ROWS:
                browsing.mark_row(
                    page, lot.image_size, row_corners(lot, first, last), last - first + 1
                )
            browsing.saved(page)
        by_rows = Lot.load(work / "lot.json")
        print(
            f"{len(by_rows.spaces)} spaces in {4 * len(ROWS)} clicks: "
            f"{accuracy(by_rows, tests):.2%}; the XML's: {accuracy(lot, tests):.2%}"
        )
        time_the_editor(work, read_image(frames[0]))


if __name__ == "__main__":
    main()
