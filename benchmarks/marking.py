"""The set-up page: PUCPR marked a row at a time, replaced pictures, and the time an edit takes."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import frames_of, parser, scratch
from fastapi.testclient import TestClient

from parksight import Lot, Monitor
from parksight.lots import import_lot
from parksight.web.server import create_app
from parksight_core import geometry
from parksight_core.images import encode_image, read_image, resize, write_image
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


def fill_with_spaces(work, image, across, down):
    write_image(work / "camera.jpg", image)
    quads = divide_row(np.array([[40, 40], [1240, 40], [1270, 700], [10, 700.0]]), across, down)
    spaces = tuple(Space.marked(number, "polygon", quad) for number, quad in enumerate(quads))
    Lot((1280, 720), spaces, reference=work / "camera.jpg").save(work / "lot.json")
    return quads


def client_of(work):
    return TestClient(create_app(work), "http://127.0.0.1:8000")


def time_edits(image):
    for across, down in ((20, 5), (50, 20), (100, 100)):
        with scratch() as work:
            fill_with_spaces(work, image, across, down)
            with client_of(work) as client:
                spaces = client.get("/api/workspace").json()["spaces"]
                times = [
                    seconds_to_make(client, [(s, s | {"zone": "a"}) for s in spaces[:1]]),
                    seconds_to_make(client, [(s, s | {"zone": "a"}) for s in spaces]),
                    seconds_to_make(client, [(s | {"zone": "a"}, None) for s in spaces]),
                    seconds_to_make(client, [(None, s) for s in spaces]),
                ]
        print(
            "{:,} spaces, in CPU seconds: edit one {:.3f}, zone all {:.3f}, delete all {:.3f}, "
            "add all {:.3f}".format(len(spaces), *times)
        )


def seconds_to_make(client, sides):
    edits = [
        {"what": "space", "identity": (old or new)["id"], "before": old, "after": new, "new": True}
        for old, new in sides
    ]
    start = time.process_time()
    answer = client.post("/api/edits", json={"id": str(start), "edits": edits}).json()
    seconds = time.process_time() - start
    assert all(answer["made"])
    return seconds


def replace_pictures(data):
    """Each camera's first frame is replaced by others, 5% tighter, and by other cameras' frames."""
    cameras = {name: frames_of(data / "PKLot" / name) for name in ("PUCPR", "UFPR04", "UFPR05")}
    tighter = np.array([[1 / 0.95, 0, -32 / 0.95], [0, 1 / 0.95, -18 / 0.95], [0, 0, 1]])
    for name, frames in cameras.items():
        later, errors = frames[1 :: len(frames) // 8][:8], []
        for frame in later:
            image = resize(read_image(frame)[18:-18, 32:-32], (1280, 720))
            if moved := lot_after_replacing(frames[0], image):
                true = import_lot(frame.with_suffix(".xml"))
                places = geometry.transform(tighter, true.outlines.mean(axis=1))
                wanted = places[[true.ids.index(space) for space in moved.ids]]
                errors.append(np.median(np.hypot(*(moved.outlines.mean(axis=1) - wanted).T)))
        others = [others[0] for other, others in cameras.items() if other != name]
        taken = [lot_after_replacing(frames[0], read_image(other)) for other in others]
        print(
            f"{name}: the spaces followed {len(errors)} of {len(later)} pictures unasked, to "
            f"{np.median(errors):.1f} px of their XML (worst {max(errors):.1f}); "
            f"other views taken unasked: {sum(map(bool, taken))} of {len(others)}"
        )


def lot_after_replacing(frame, image):
    with scratch() as work:
        write_image(work / "camera.png", read_image(frame))
        lot = replace(import_lot(frame.with_suffix(".xml")), reference=work / "camera.png")
        lot.save(work / "lot.json")
        with client_of(work) as client:
            answer = client.put(
                "/api/pictures/camera?name=a.jpg", content=encode_image(image, ".jpg")
            )
        return Lot.load(work / "lot.json") if answer.is_success else None


def time_the_editor(work, image):
    quads = fill_with_spaces(work, image, 50, 20)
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
    time_edits(read_image(frames[0]))
    replace_pictures(options.data)


if __name__ == "__main__":
    main()
