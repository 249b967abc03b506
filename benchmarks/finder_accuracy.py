"""The finder on car parks that it has not seen, as `lot detect` runs it.

A proposal matches one true space if its centre lies inside it. Proposals outside every true space
grown 1.5x are not counted, since the datasets leave real spaces unlabelled.
"""

from itertools import groupby
from pathlib import Path

import numpy as np
from common import parser

from parksight import Lot, Monitor, find_spaces
from parksight.finding import NoCarPark
from parksight.live.matching import find_move
from parksight_core import geometry
from parksight_core.arrays import size_of
from parksight_core.images import read_image, write_image
from parksight_core.lots import Space
from pklot_tf.classifier import Classifier
from pklot_tf.finder import scores
from pklot_tf.finder.proposals import Proposals
from pklot_tf.finder.scanning import Finder
from pklot_tf.records.writing import find_cameras

CNR_GROWTH = 1.4  # its squares often cover only part of a car


def frames_of(folder, name):
    camera = next(camera for camera in find_cameras(folder) if camera.name.endswith(name))
    frames = [frame for split in camera.splits.values() for frame in split]
    return sorted(frames, key=lambda frame: (frame.time, frame.image.name))


def labelled(frame):
    image = read_image(frame.image)
    return image, frame.marks(size_of(image))


def true_spaces(frames, found):
    """The outlines of the frame with most labels, which is the reference if that has as many."""
    own = [frame for frame in frames if found and frame.image == found.lot.reference]
    return max((labelled(frame)[1].outlines for frame in [*own, *frames]), key=len)


def show(name, views):
    """`views` are pairs of what was found, or None, and the true outlines."""
    pairs = [(found.spaces if found else Proposals.joined([]), truth) for found, truth in views]
    result = scores.summary([scores.match_centres(*pair) for pair in pairs])
    ap25, ap50 = (
        scores.summary([scores.match_overlaps(*pair, least) for pair in pairs])["average_precision"]
        for least in (0.25, 0.5)
    )
    print(
        "{:44}F1 {f1:.3f}, precision {precision:.3f}, recall {recall:.3f}, ".format(name, **result)
        + f"AP25 {ap25:.3f}, AP50 {ap50:.3f}",
        flush=True,
    )


def accuracy_through(outlines, labels, image, classifier):
    spaces = tuple(Space.marked(n, "polygon", quad) for n, quad in enumerate(outlines))
    reading = Monitor(Lot(size_of(image), spaces), classifier).read(image)
    return (reading.codes == labels)[labels >= 0]


def show_states(name, found, other_frames, growth=1.0):
    """The same spaces' states on other days, through the found and the true outlines."""
    classifier, right = Classifier.load(), []
    for frame in other_frames:
        image, marks = labelled(frame)
        way = find_move(found.picture, image)
        spaces = found.spaces if way is None else found.spaces.moved(way)
        partners = scores.match_centres(spaces, geometry.grown(marks.outlines, growth)).partners
        matched = partners[partners >= 0]
        if len(matched):
            both = spaces.quads[partners >= 0], marks.outlines[matched]
            labels = marks.labels[matched]
            right.append([accuracy_through(quads, labels, image, classifier) for quads in both])
    through_found, through_true = np.concatenate(right, axis=1)
    print(
        f"{name + ', states':44}{through_found.mean():.2%} through found outlines, "
        f"{through_true.mean():.2%} through true ones, of {len(through_true)}",
        flush=True,
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="bundled")
    arguments.add_argument("--overlays", type=Path, help="folder for pictures to judge by eye")
    options = arguments.parse_args()
    data, finder = options.data, Finder.load(options.model)

    def find(name, sources):
        try:
            found = find_spaces(sources, finder)
        except NoCarPark:
            return None
        if options.overlays:
            write_image(options.overlays / f"{name}.jpg", found.overlay())
        return found

    for camera in ("UFPR04", "UFPR05"):
        frames = frames_of(data / "PKLot", camera)
        days = [list(day) for _, day in groupby(frames, lambda frame: frame.day)]
        days = sorted((day for day in days if len(day) >= 8), key=len, reverse=True)
        views = []
        for day in days:
            found = find(f"{camera}-{day[0].day}", [frame.image for frame in day])
            views.append((found, true_spaces(day, found)))
            show(f"{camera}, {len(day)} frames of {day[0].day}", views[-1:])
        show(f"{camera}, those days together", views)
        show_states(camera, views[0][0], [f for f in frames if f.day != days[0][0].day])

    frames = frames_of(data / "CNRPark-EXT", "1")
    found = find("CNRPark-EXT", [frame.image for frame in frames])
    truth = geometry.grown(true_spaces(frames, found), CNR_GROWTH)
    show(f"CNRPark-EXT camera 1, {len(frames)} frames", [(found, truth)])
    show_states("CNRPark-EXT camera 1", found, frames, CNR_GROWTH)

    drone = data / "field" / "drone-lorries"
    found = find("drone-lorries", drone / "frames" / "still.jpg")
    show("drone-lorries, one picture", [(found, Lot.load(drone / "lot.json").outlines)])

    photos = find_cameras(data / "ACPDS")[0].splits["valid"]
    views = [(find(f"ACPDS-{p.image.stem}", p.image), labelled(p)[1].outlines) for p in photos]
    show(f"ACPDS valid, each of {len(photos)} pictures alone", views)

    for folder in sorted((data / "field").iterdir()) if options.overlays else []:
        found = find(f"field-{folder.name}", folder / "frames")
        print(f"field/{folder.name:38}{len(found.spaces) if found else 0} spaces", flush=True)


if __name__ == "__main__":
    main()
