import base64
import shutil

import numpy as np
import pytest
from helpers import refused, run, run_json, write_json

from apklot_tf.evaluation import unseen_tiles
from apklot_tf.records.tiles import read_tiles
from parksight_core.images import encode_image, write_image
from parksight_core.learning.records import Records

PICTURE = np.full((40, 60, 3), 90, np.uint8)


def old_labelme(path, embed=True):
    shapes = [
        {"label": "1", "points": [[0, 0], [19, 0], [19, 9], [0, 9]]},
        {"label": "1", "points": [[10, 0], [29, 0], [29, 9], [10, 9]]},
        {"label": "2", "points": [[0, 20], [60, 20], [60, 40]]},
    ]
    embedded = (
        {"imageData": base64.encodebytes(encode_image(PICTURE, ".jpg")).decode()} if embed else {}
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, {"shapes": shapes, "imagePath": "C:/Users/x/y.json", **embedded})


def ids(folder, split):
    return {tile.id for tile in read_tiles(Records.open(folder, "blocks"), split)}


@pytest.fixture
def clone(apklot, tmp_path):
    """APKLOT's tree, with its two conflicting splits."""
    world = tmp_path / "clone/1. Satellite/Dataset/World"
    shutil.copytree(apklot / "PASCAL_format", world / "PASCAL_format")
    (world / "PASCAL_format/JPEGImages/synthetic train 3.jpg").unlink()
    for folder, name in (("training", "val 0"), ("testing", "train 0"), ("testing", "val 1")):
        old_labelme(world / folder / f"synthetic {name}.json")
    old_labelme(tmp_path / "clone/1. Satellite/Scripts/jittered.json")
    return tmp_path / "clone"


def test_a_clone_uses_the_lists_in_their_real_roles(clone, tmp_path):
    result = run_json("apklot convert", clone, "--out", tmp_path / "r")
    assert [result["splits"][s]["images"] for s in ("train", "validation", "test")] == [3, 2, 2]
    assert result["skipped"] == ["synthetic train 3: listed in train.txt but has no image"]
    assert ids(tmp_path / "r", "validation") == {"synthetic trainval 0", "synthetic trainval 1"}
    assert ids(tmp_path / "r", "test") == {"synthetic val 0", "synthetic val 1"}
    assert result["metres_per_pixel"] == 0.1407


def test_the_two_splits_never_mix(clone, tmp_path):
    run("apklot convert", clone, "--out", tmp_path / "lists")
    run("apklot convert", clone, "--labelme", "--out", tmp_path / "folders")
    assert ids(tmp_path / "folders", "train") == {"synthetic val 0"}
    lists, folders = (Records.open(tmp_path / name, "blocks") for name in ("lists", "folders"))
    assert [tile.id for tile in unseen_tiles(folders, trained_on=lists)] == ["synthetic val 1"]
    next(clone.rglob("val.txt")).write_text("synthetic train 0")
    assert "also in train.txt" in refused("apklot convert", clone, "--out", tmp_path / "lists")


def test_a_folder_of_labelme_files(tmp_path):
    source, out = tmp_path / "mine", tmp_path / "r"
    old_labelme(source / "embedded.json")
    old_labelme(source / "no picture.json", embed=False)
    old_labelme(source / ".ipynb_checkpoints/copy.json")
    write_image(source / "beside.png", PICTURE)
    rectangle = {"label": "1", "shape_type": "rectangle", "points": [[29, 9], [0, 0]]}
    write_json(source / "beside.json", {"shapes": [rectangle], "imageData": None})
    result = run_json("apklot convert", source, "--out", out, "--metres-per-pixel", 0.2)
    assert result["splits"]["all"] == {
        "images": 2,
        "polygons": 3,
        "polygons_per_image": 1.5,
        "block_share": 300 / 2400,
    }
    assert "no picture.json" in result["skipped"][0]
    assert "--label" in refused("apklot convert", source, "--out", out, "--label", "parking")
