"""`lot import` on files in the shapes that people's own programs and labelling tools write."""

import json
import pickle

import numpy as np
import pytest
import yaml
from helpers import refused, run, write_video

from parksight.lots import Question, import_lot, import_marks
from parksight_core.images import read_image, write_image
from parksight_core.lots import Lot

QUAD = [[10, 10], [60, 12], [58, 90], [8, 88]]
BOX = [[70, 10], [120, 10], [120, 90], [70, 90]]


@pytest.fixture
def picture(tmp_path):
    write_image(tmp_path / "cam.png", np.zeros((100, 200, 3), np.uint8))
    return tmp_path / "cam.png"


COCO_IMAGES = [
    {"id": n, "file_name": name, "width": 200, "height": 100}
    for n, name in enumerate(["x.png", "cam.png"])
]
COCO_MARKS = [
    {"id": 7, "image_id": 0, "bbox": [1, 1, 9, 9]},
    {"id": 1, "image_id": 1, "bbox": [8, 10, 52, 80], "segmentation": [np.ravel(QUAD).tolist()]},
    {"id": 2, "image_id": 1, "bbox": [70, 10, 50, 80], "segmentation": []},
]
POINTS = ["".join(f'<point x="{x}" y="{y}"/>' for x, y in ring) for ring in (QUAD, BOX)]
PEERS = {
    "ultralytics.json": json.dumps([{"points": QUAD}, {"points": BOX}]),
    "parkinglot.yml": f"-\n  id: 0\n  coordinates: {QUAD}\n-\n  id: 1\n  coordinates: {BOX}\n",
    "old-labelme.json": json.dumps(
        {"shapes": [{"label": "1", "points": QUAD}, {"label": "1", "points": BOX}]}
    ),
    "coco.json": json.dumps({"images": COCO_IMAGES, "annotations": COCO_MARKS}),
    "acpds.json": json.dumps(
        {
            "train": {
                "file_names": ["cam.png"],
                "rois_list": [(np.array([QUAD, BOX]) / [200, 100]).tolist()],
                "occupancy_list": [[True, False]],
            }
        }
    ),
    "pklot.XML": '<parking><space id="1"><contour>{}</contour></space>'
    '<space id="2" occupied="1"><contour>{}</contour></space></parking>'.format(*POINTS),
}


@pytest.mark.parametrize("name", PEERS)
def test_import_from_other_tools(tmp_path, picture, name):
    (tmp_path / name).write_text(PEERS[name], "utf-8-sig")
    run("lot import", tmp_path / name, "--image", picture, "--out", tmp_path / "lot.json")
    lot = Lot.load(tmp_path / "lot.json")
    assert np.allclose(lot.outlines, [QUAD, BOX])
    assert (lot.image_size, lot.reference) == ((200, 100), picture)
    assert "--image" in refused("lot import", tmp_path / name, "--out", tmp_path / "other.json")


def test_import_a_mask_one_pixel_too_large(tmp_path, picture):
    mask = np.zeros((101, 201), np.uint8)
    mask[10:90, 70:120] = mask[3, 3] = 255
    write_image(tmp_path / "mask.png", mask)
    lot = import_lot(tmp_path / "mask.png", picture)
    assert lot.image_size == (200, 100) and np.allclose(lot.outlines, [BOX])


def test_import_cnrpark_rescales_to_the_frame(tmp_path):
    (tmp_path / "camera1.csv").write_text("SlotId,X,Y,W,H\n603,1296,972,648,486\n")
    lot = import_lot(tmp_path / "camera1.csv", size_wh=(1000, 750))
    assert lot.spaces[0].to_json() == {"id": "603", "box": [500, 375, 750, 562.5]}


# Every file below marks these two spaces on a 200x100 picture.
A = [[20, 50], [50, 50], [50, 90], [20, 90]]
B = [[150, 50], [180, 50], [180, 90], [150, 90]]
LANE = [[0, 0], [200, 0], [200, 30], [0, 30]]
FLAT_A, FLAT_B = (" ".join(map(str, np.ravel(quad))) for quad in (A, B))
PAIRS_A, PAIRS_B = (";".join(f"{x},{y}" for x, y in quad) for quad in (A, B))
CORNERS = "top_left", "top_right", "bottom_right", "bottom_left"


def objects(quad):
    return [{"x": x, "y": y} for x, y in quad]


def voc(*names):
    box = "<bndbox><xmin>{}</xmin><ymin>50</ymin><xmax>{}</xmax><ymax>90</ymax></bndbox>"
    marks = "".join(
        f"<object><name>{name}</name>{box.format(left, left + 30)}</object>"
        for name, left in zip(names, (20, 150, 90), strict=False)
    )
    return f"<annotation><size><width>200</width><height>100</height></size>{marks}</annotation>"


def coco(*names):
    return {
        "images": COCO_IMAGES[1:],
        "categories": [{"id": name, "name": name} for name in set(names)],
        "annotations": [
            {"image_id": 1, "category_id": name, "bbox": [left, 50, 30, 40]}
            for name, left in zip(names, (20, 150, 90), strict=False)
        ],
    }


def written(folder, name, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


READ_UNASKED = {
    "points.yml": (f"- id: 07\n  points: {A}\n- id: 08\n  points: {B}\n", "07 08"),
    "twice-the-size.yml": (
        yaml.safe_dump(
            {
                "frame_dimensions": {"width": 400, "height": 200},
                "spots": [{"coordinates": np.multiply(q, 2).tolist()} for q in (A, B)],
            }
        ),
        "1 2",
    ),
    "half-the-size.json": (
        {"meta": {"frame_shape": [50, 100, 3]}, "spots": np.divide([A, B], 2).tolist()},
        "1 2",
    ),
    "tuples.yaml": (yaml.dump([[tuple(point) for point in quad] for quad in (A, B)]), "1 2"),
    "bare.json": ([A, B], "1 2"),
    "contours.json": ([[[point] for point in quad] for quad in (A, B)], "1 2"),
    "fractions.json": ({"polygons": (np.array([A, B]) / [200, 100]).tolist()}, "1 2"),
    "objects.json": ([{"space": objects(A)}, {"space": objects(B)}], "1 2"),
    "names.json": ({"left": A, "right": B, "colour": [0, 255, 0]}, "left right"),
    "deep-names.json": ({"lot": {"L": [*A, A[0]], "R": B}}, "L R"),
    "named-records.json": ({"L": {"area": A, "taken": True}, "R": {"area": B}}, "L R"),
    "name-each.json": ([{"L": A}, {"R": B}], "L R"),
    "repeats.json": (
        {"spaces": [{"slot_id": n, "centre": q[0], "poly": q} for n, q in ((4, A), (5, B))]},
        "4 5",
    ),
    "corner-names.json": ([dict(zip(CORNERS, q, strict=True)) for q in (A, B)], "1 2"),
    "two-corners.json": ([A[::2], B[::2]], "1 2"),
    "xywh.json": ([{"x": x, "y": 50, "w": 30, "h": 40} for x in (20, 150)], "1 2"),
    "bbox.json": ([{"bbox": [x, 50, x + 30, 90]} for x in (20, 150)], "1 2"),
    "centres.json": (
        {"predictions": [{"x": x, "y": 70, "width": 30, "height": 40} for x in (35, 165)]},
        "1 2",
    ),
    "occupancy.json": (coco("space-empty", "space-occupied"), "1 2"),
    "voc.xml": (voc("bay0", "bay1"), "bay0 bay1"),
    "cvat.xml": (
        '<annotations><image name="cam.png" width="200" height="100">'
        f'<polygon label="space" points="{PAIRS_A}"/>'
        '<box label="space" xtl="145" ytl="55" xbr="185" ybr="85" rotation="90"/>'
        "</image></annotations>",
        "space-1 space-2",
    ),
    "ids.txt": (f"# id, then corners\n0 {FLAT_A}\n\n1 {FLAT_B}\n", "0 1"),
    "ids-and-states.txt": (f"3 {FLAT_A} 1\n4 {FLAT_B} 0\n", "3 4"),
    "words.txt": (f"Bay A: {A}\r\nBay B: {B}\r\n".replace("Bay ", "b"), "bA bB"),
    "semicolons.txt": (f"{PAIRS_A};\n{PAIRS_B};\n", "1 2"),
    "decimal-commas.csv": ("20,0;50;50,0;90\n150,0;50,0;180,0;90\n", "1 2"),
    "printed.txt": (str([list(map(tuple, A)), list(map(tuple, B))]), "1 2"),
    "yolo.txt": ("0 0.175 0.7 0.15 0.4\n0 0.825 0.7 0.15 0.4\n", "1 2"),
    "xyxy.txt": ("20 50 50 90\n150 50 180 90\n", "1 2"),
    "xywh.txt": ("20,50,30,40\n150,50,30,40\n", "1 2"),
    "header.csv": ("My lot\nName;X;Y;Width;Height\nL;20;50;30;40\nR;150;50,0;30;40\n", "L R"),
    "pictures.csv": (
        "filename,width,height,xmin,ymin,xmax,ymax\nx.png,200,100,1,1,9,9\n"
        "cam.png,200,100,20,50,50,90\ncam.png,200,100,150,50,180,90\n",
        "1 2",
    ),
    "corner-rows.csv": (
        "id,x,y\n" + "".join(f"{n},{x},{y}\n" for n, q in (("L", A), ("R", B)) for x, y in q),
        "L R",
    ),
    "old.p": (pickle.dumps([(20, 50, 30, 40), (150, 50, 30, 40)], 0), "1 2"),
    "named.pkl": (pickle.dumps([("L", A), ("R", B)], 2), "L R"),
    "records.pkl": (pickle.dumps([{"points": q, "taken": False} for q in (A, B)]), "1 2"),
}


@pytest.mark.parametrize("name", READ_UNASKED)
def test_home_made_files(tmp_path, picture, name):
    content, ids = READ_UNASKED[name]
    lot = import_lot(written(tmp_path, name, content), picture)
    assert np.allclose(lot.outlines, [A, B]) and lot.ids == ids.split()


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        ([{"lane": LANE}, {"points": A}, {"points": B}], "lane"),
        ({"roi": LANE, "spots": [A, B]}, "roi"),
        ([{"points": A}, {"note": "gate"}, {"points": B}], "entry 2"),
    ],
)
def test_what_is_no_space_is_named(tmp_path, picture, content, skipped):
    marks = written(tmp_path, "marks.json", content)
    result = run("lot import", marks, "--image", picture, "--out", tmp_path / "lot.json")
    assert np.allclose(Lot.load(tmp_path / "lot.json").outlines, [A, B])
    assert skipped in result.stderr


QUESTIONS = {
    "CarParkPos": (pickle.dumps([(20, 50), (150, 50)]), "--box-size 30x40"),
    "corners.csv": ("id,x,y\n1,20,50\n2,150,50\n", "--box-size 30x40"),
    "clicks.json": ({"points": A + B}, "--layout polygon"),
    "coco.json": (coco("space", "space", "car"), "--category space"),
    "every.json": (coco("disabled", "normal"), "--category all"),
    "voc.xml": (voc("bay1", "bay2", "car"), "--category bay"),
    "yolo.txt": ("1 .175 .7 .15 .4\n1 .825 .7 .15 .4\n0 .5 .2 .1 .1", "--category 1"),
    "cameras.json": ({"north": [A, B], "south": [QUAD, BOX]}, "--category north"),
    "listed.json": (
        [{"id": "n", "spots": [A, B]}, {"id": "s", "spots": [BOX]}],
        "--category n.spots",
    ),
    "backwards.txt": ("50 90 20 50\n180 90 150 50\n", "--layout xyxy"),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_what_a_file_leaves_open_is_asked_by_option(tmp_path, picture, name):
    content, answer = QUESTIONS[name]
    marks, out = written(tmp_path, name, content), tmp_path / "lot.json"
    command = ["lot import", marks, "--image", picture, "--out", out]
    assert answer.split()[0] in refused(*command) and not out.exists()
    run(*command, *answer.split())
    assert np.allclose(Lot.load(out).outlines, [A, B])


def test_a_question_gives_the_page_its_choices_and_no_flags(tmp_path, picture):
    with pytest.raises(Question) as asked:
        import_marks(written(tmp_path, "c.json", coco("space", "car")), picture)
    assert (asked.value.parameter, asked.value.choices) == ("categories", ["space", "car"])
    assert " --" not in str(asked.value)


def test_a_video_gives_the_size_and_its_first_picture(tmp_path):
    view = np.kron(np.arange(8, dtype="u1").reshape(2, 4, 1) * 30, np.ones((100, 100, 3), "u1"))
    video = write_video(tmp_path / "cam.mp4", [view * 0, view, view])
    marks = written(tmp_path, "marks.json", [A, B])
    run("lot import", marks, "--image", video, "--size", "200x200", "--out", tmp_path / "lot.json")
    lot = Lot.load(tmp_path / "lot.json")
    assert np.allclose(lot.outlines, np.multiply([A, B], [2, 1]))
    assert np.abs(read_image(lot.reference) - view.astype(int)).mean() < 3


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_is_never_run(tmp_path, picture, protocol):
    marks = written(tmp_path, "p.pkl", pickle.dumps([Trap(tmp_path / "ran")], protocol))
    message = refused("lot import", marks, "--image", picture, "--out", tmp_path / "lot.json")
    assert "never loaded" in message and not (tmp_path / "ran").exists()


REFUSED = {
    "e.xml": ('<!DOCTYPE p [<!ENTITY e "1">]><p><space id="&e;"/></p>', "entities"),
    "a.yaml": ("- &a {id: 1}\n- *a", "aliases"),
    "n.json": ("7", "a line for each space"),
    "typo.json": ([{"points": A}, {"points": [*B[:3], [150, "9O"]]}], "entry 2"),
    "short.txt": (f"{FLAT_A}\n{FLAT_B[:-3]}\n{FLAT_B}", "missing or extra"),
    "angles.txt": ("20 50 90\n150 50 90\n", "with a header"),
    "eight-decimals.csv": (
        "".join(f"{f.replace(' ', ',5;')},5\n" for f in (FLAT_A, FLAT_B)),
        "pile up",
    ),
    "larger.json": ([np.multiply(q, 4).tolist() for q in (A, B)], "size that they were marked at"),
    "huge.pkl": (pickle.dumps([[[[0] * 200] * 200] * 200] * 200), "over 1,000,000"),
    "many.json": ([A] * 10_001, "limit of 10,000"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, picture, name):
    content, cause = REFUSED[name]
    marks = written(tmp_path, name, content)
    message = refused("lot import", marks, "--image", picture, "--out", tmp_path / "lot.json")
    assert name in message and cause in message
