"""What corrections put right, what they spoil, and how long one takes.

`test` corrects each space's first wrong answer on CNRPark-EXT camera 1, frame by frame.
`tuning` does the same on PKLot's training days, made hard by marks on part of each car and by a
drawn hedge that never moves; the recall's constants are chosen on those.
`clip` lists the changes that `watch` reports in field/drone-lorries.
`views` compares parts of PKLot's training frames from different days.
"""

import time
from collections import Counter
from functools import partial

import cv2
import numpy as np
from common import parser, scratch

from parksight import Lot, Monitor, watch
from parksight.live.alignment import Aligner
from parksight.live.matching import KeypointMatcher
from parksight_core import geometry
from parksight_core.arrays import size_of
from parksight_core.images import read_image
from parksight_core.lots import Space
from pklot_tf import STATES
from pklot_tf.classifier import Classifier
from pklot_tf.datasets import cnrpark, pklot


def lot_of(marks, size_wh, outlines):
    pairs = zip(marks.ids, outlines, strict=True)
    return Lot(size_wh, tuple(Space.marked(name, "polygon", quad) for name, quad in pairs))


def correct_first_mistakes(lot, model, labelled_pictures):
    """Counts, over the answers that were not themselves corrected. Unknown is wrong."""
    counts, times, corrected = Counter(), [], {}
    with scratch() as memory:
        plain, taught = Monitor(lot, model), Monitor(lot, model, memory=memory)
        for image, labels in labelled_pictures:
            before, after = plain.read(image).codes, taught.read(image).codes
            for index in np.flatnonzero(labels >= 0):
                truth = labels[index]
                if before[index] != truth and index not in corrected:
                    started = time.perf_counter()
                    taught.correct(image, lot.ids[index], STATES[truth])
                    taught.read(image)
                    times.append(time.perf_counter() - started)
                    corrected[index] = image, truth
                else:
                    counts["other errors before"] += before[index] != truth
                    counts["after"] += after[index] != truth
                    counts["of which new"] += before[index] == truth != after[index]
        restarted = Monitor(lot, model, memory=memory)
        holding = [
            restarted.read(image).codes[i] == truth for i, (image, truth) in corrected.items()
        ]
    counts.update({"corrections": len(corrected), "that hold": sum(holding)})
    return counts, times


def labels_of(frame, image, lot):
    marks = frame.marks(size_of(image))
    by_id = dict(zip(marks.ids, marks.labels, strict=True))
    return np.array([by_id.get(name, -1) for name in lot.ids])


def show(name, counts):
    print(f"{name}: " + ", ".join(f"{key} {value}" for key, value in counts.items()), flush=True)


def test(data, model):
    frames = cnrpark.find_cameras(data / "CNRPark-EXT")[0].splits["test"]
    frames = sorted(frames, key=lambda frame: frame.time)
    images = [read_image(frame.image) for frame in frames]
    marks = frames[0].marks(size_of(images[0]))
    lot = lot_of(marks, size_of(images[0]), marks.outlines)
    pictures = [(image, labels_of(f, image, lot)) for f, image in zip(frames, images, strict=True)]
    counts, times = correct_first_mistakes(lot, model, pictures)
    show("CNRPark-EXT camera 1", counts)
    print(f"one correction, saved and read back: at most {1000 * max(times):.0f} ms")


def hedge(size_wh, rng):
    """Leaves, and the share of each pixel that they cover."""

    def blotches(cell, channels=1):
        noise = rng.normal(size=(size_wh[1] // cell, size_wh[0] // cell, channels)).astype("f4")
        return cv2.resize(noise, size_wh, interpolation=cv2.INTER_CUBIC).reshape(*size_wh[::-1], -1)

    cover = (blotches(40) + 0.7 * blotches(6) > 0.6).astype("f4")
    return (np.array([60, 85, 45]) * (1 + 0.4 * blotches(3))).clip(0, 255), cover


def tuning(data, model):
    total = Counter()
    for camera in pklot.find_cameras(data / "PKLot"):
        rng, frames = np.random.default_rng(0), camera.splits["train"]
        images = [read_image(frame.image) for frame in frames]
        size_wh = size_of(images[0])
        marks, (leaves, cover) = frames[-1].marks(size_wh), hedge(size_wh, rng)
        sizes = np.sqrt(geometry.signed_area(marks.outlines))
        centres = (
            marks.outlines.mean(axis=1) + rng.normal(0, 0.13, (len(sizes), 2)) * sizes[:, None]
        )
        part_marks = geometry.squares(centres, sizes * rng.uniform(0.5, 0.8, len(sizes)))
        hidden = [(image * (1 - cover) + leaves * cover).astype(np.uint8) for image in images]
        for outlines, shown in (
            (part_marks, images),
            (marks.outlines, hidden),
            (part_marks, hidden),
        ):
            lot = lot_of(marks, size_wh, outlines)
            pictures = [(i, labels_of(f, i, lot)) for f, i in zip(frames, shown, strict=True)]
            total.update(correct_first_mistakes(lot, model, pictures)[0])
    show("PKLot's training days", total)


def clip(data, model):
    site = data / "field/drone-lorries"
    updates = watch(site / "clip.mp4", site / "lot.json", model)
    next(updates)
    for update in updates:
        for space in update.changes:
            print(f"frame {update.reading.frame.rpartition('#')[2]}: {space.id} is {space.state}")


def infrared(image, rng):
    """Grey with foliage brightened, lit unevenly from one spot, blurred and noisy."""
    height, width = image.shape[:2]
    mix = rng.dirichlet([1, 1, 1]) + rng.uniform(0, 2.5) * np.array([-0.5, 1, -0.5])
    grey = (image @ mix).clip(1, 255) ** rng.uniform(0.8, 1.8)
    ys, xs = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    spot = (xs - rng.uniform(0.2, 0.8)) ** 2 + (ys - rng.uniform(0.4, 1)) ** 2
    grey *= 0.15 + np.exp(-spot / rng.uniform(0.1, 0.5))
    grey = cv2.GaussianBlur(grey * rng.uniform(25, 110) / grey.mean(), (0, 0), rng.uniform(0.6, 2))
    grey += cv2.GaussianBlur(rng.normal(0, rng.uniform(3, 14), grey.shape), (0, 0), 0.8)
    return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)


def is_recognised(reference, frame):
    """As a wide view, which gets no benefit of the doubt."""
    lot = Lot(size_of(reference), (Space.marked(1, "box", [200, 100, 220, 130]),))
    return Aligner(lot, KeypointMatcher(reference), np.eye(3), lot.image_size)(
        frame, None
    ).recognised


def views(data, _model):
    rng, cameras = np.random.default_rng(1), pklot.find_cameras(data / "PKLot")

    def part(frame, corner):
        """Two fifths of the frame's width, under the caption that every picture has."""
        picture = read_image(frame.image)[corner[1] :, corner[0] :][:270, :480].copy()
        return cv2.putText(picture, "2025-01-01 12:00 North gate", (10, 35), 0, 0.5, (255,) * 3)

    for light, relit in (("day", np.asarray), ("infrared", partial(infrared, rng=rng))):
        counts = Counter()
        for camera in cameras * 15:
            first = rng.choice(frames := camera.splits["train"])
            second = rng.choice([frame for frame in frames if frame.day != first.day])
            here = rng.integers(20, (300, 430))
            reference = part(first, here)
            shifted = relit(part(second, here + rng.integers(-15, 16, 2)))
            elsewhere = relit(part(second, here + np.array([480, 0])))
            counts["pairs"] += 1
            counts["same view recognised"] += is_recognised(reference, shifted)
            counts["another view refused"] += not is_recognised(reference, elsewhere)
        show(light, counts)


def main():
    parts = {part.__name__: part for part in (test, tuning, clip, views)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    arguments.add_argument("--model", default="bundled")
    options = arguments.parse_args()
    for name in options.parts:
        parts[name](options.data, Classifier.load(options.model))


if __name__ == "__main__":
    main()
