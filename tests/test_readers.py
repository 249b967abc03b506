"""Whatever is done to a file, its reader gives a result or an error that names it."""

import copy
import json
from contextlib import suppress

import pytest
from helpers import ROOT, write_json
from hypothesis import given
from hypothesis import strategies as st

from apklot_tf.camera.pose import CameraPose
from parksight.lots import import_lot
from parksight_core.errors import ParksightError
from parksight_core.learning.records import Records

QUAD = [[10, 10], [60, 12], [58, 90], [8, 88]]
MANIFEST = ROOT / "tests/stored/v1/records/manifest.json"


def read_lot(path):
    return import_lot(path, size_wh=(200, 100))


def read_manifest(path):
    records = Records.open(path.parent, "occupancy")
    for name, group in records.groups.items():
        sum(counts.get("empty", 0) for counts in group.counts.values())
        with suppress(ParksightError):  # the shards are not here
            records.shards(name, "polygon", "train")
    return records


DOCUMENTS = {
    "labelme": (
        read_lot,
        {
            "shapes": [
                {"label": "a", "points": QUAD, "shape_type": "polygon"},
                {"label": "b", "points": QUAD[::2], "shape_type": "rectangle"},
                {"label": "c", "points": QUAD[:1], "shape_type": "point"},
            ],
            **{"imagePath": "x.jpg", "imageData": None, "imageWidth": 200, "imageHeight": 100},
        },
    ),
    "coco": (
        read_lot,
        {
            "images": [{"id": 1, "file_name": "x.jpg", "width": 200, "height": 100}],
            "annotations": [
                {"id": 1, "image_id": 1, "bbox": [1, 2, 30, 40]},
                {"id": 2, "image_id": 1, "segmentation": [[10, 10, 60, 12, 58, 90]]},
            ],
        },
    ),
    "ultralytics": (read_lot, [{"points": QUAD}]),
    "home-made": (
        read_lot,
        {
            "size": {"width": 200, "height": 100},
            "roi": QUAD,
            "spots": [{"id": 1, "box": [99, 50, 20, 30]}, {"id": 2, "box": [150, 5, 20, 30]}],
        },
    ),
    "pose": (
        CameraPose.load,
        {
            **{"image_size": [200, 100], "position": [5, 5], "height_m": 9},
            **{"heading_degrees": 0, "tilt_degrees": 30, "fov_degrees": 70},
        },
    ),
    "manifest": (read_manifest, json.loads(MANIFEST.read_text())),
}
TEXTS = {
    "s.xml": '<parking><space id="1" occupied="1"><contour>'
    + "".join(f'<point x="{x}" y="{y}"/>' for x, y in QUAD)
    + "</contour></space></parking>",
    "s.yaml": f"- id: 1\n  coordinates: {QUAD}\n",
    "s.txt": "1 10 10 60 12 58 90 8 88\n",
    "s.csv": "id,x,y,w,h\n1,10,10,50,80\n",
    "voc.xml": "<annotation><object><name>1</name><bndbox><xmin>1</xmin><ymin>2</ymin>"
    "<xmax>30</xmax><ymax>40</ymax></bndbox></object></annotation>",
}
VALUES = st.sampled_from([None, True, 0, -1, 1e300, float("nan"), "", "x", [], [[]], {}, [1, "a"]])


def check(read, path):
    try:
        assert read(path) is not None
    except ParksightError as error:
        assert str(path.parent) in str(error)


@pytest.mark.parametrize("kind", DOCUMENTS)
@given(st.data())
def test_any_one_value_changed(home, kind, choices):
    read, document = DOCUMENTS[kind]
    (folder := home / "fuzz").mkdir(exist_ok=True)
    read(write_json(folder / "manifest.json", document))
    changed = inner = copy.deepcopy(document)
    while True:
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        key = choices.draw(st.sampled_from(keys))
        if not (
            inner[key] and isinstance(inner[key], dict | list) and choices.draw(st.integers(0, 3))
        ):
            break
        inner = inner[key]
    inner[key] = choices.draw(VALUES)
    check(read, write_json(folder / "manifest.json", changed))


@pytest.mark.parametrize("name", TEXTS)
@given(st.integers(0, 150), st.integers(0, 6), st.text('<>"[]:-,. \n09ex&*!', max_size=4))
def test_any_slip_of_the_keyboard(home, name, place, lost, typed):
    (home / name).write_text(TEXTS[name])
    assert read_lot(home / name).ids == ["1"]
    (home / name).write_text(TEXTS[name][:place] + typed + TEXTS[name][place + lost :])
    check(read_lot, home / name)
