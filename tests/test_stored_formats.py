"""Files written at format version 1 must open in every release. Never regenerate stored/v1."""

import json
import shutil

import pytest
from helpers import ROOT, json_lines, refused, run, run_json

from parksight.web.workspace import Workspace
from pklot_tf.labels import label_of

V1 = ROOT / "tests/stored/v1"


@pytest.mark.parametrize("model", ["run", "model.tflite"])
def test_a_lot_and_a_model(model):
    site = V1 / "workspace"
    (line,) = json_lines(
        run(
            "predict", site / "frames", "--lot", site / "lot.json", "--model", V1 / model, "--json"
        ).stdout
    )
    assert [(s["id"], s["state"]) for s in line["spaces"]] == [
        ("A1", "occupied"),
        ("A2", "empty"),
        ("A3", "empty"),
    ]


def test_records_and_a_run_can_be_trained_on(tmp_path):
    result = run_json(
        "pklot finetune",
        V1 / "run",
        V1 / "records",
        "--camera",
        "north",
        "--samples",
        3,
        "--out",
        tmp_path,
    )
    assert result["before"]["overall"]["confusion"] == [[2, 0], [0, 1]]
    assert run_json("pklot evaluate bundled", V1 / "records")["overall"]["samples"] == 3
    run("export", V1 / "run", "--format", "litert", "--int8", "--out", tmp_path / "m.tflite")


def test_block_records():
    assert [
        image["id"] for image in run_json("apklot evaluate bundled", V1 / "blocks")["images"]
    ] == ["tile"]


def test_a_workspace():
    workspace = Workspace(V1 / "workspace")
    assert list(map(label_of, workspace.label_rows().values())) == [1, 0, None]
    assert workspace.settings()["metres_per_pixel"] == 0.1 and workspace.points().shape == (4, 4)


@pytest.mark.parametrize("file", ["run/run.json", "records/manifest.json"])
def test_a_newer_version_is_named(tmp_path, file):
    copy = shutil.copytree(V1, tmp_path / "v2")
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | {"version": 2}))
    assert f"{file}: format version 2 is newer" in refused(
        "pklot evaluate", copy / "run", copy / "records"
    )
