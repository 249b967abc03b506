"""On the real samples that PARKSIGHT_DATA names."""

import cv2
import numpy as np
import pytest
from helpers import run, run_json

from apklot_tf.records.datasets import Entry, find_dataset, read_entry
from parksight import Monitor
from parksight.lots import import_lot


@pytest.fixture(scope="module")
def real_records(data, home):
    run("pklot convert", data / "PKLot", "--out", home / "real")
    return home / "real"


def test_pklot_counts(data, real_records):
    cameras = run_json("pklot convert", data / "PKLot", "--out", real_records)["cameras"]
    counts = {
        name: [
            splits[split][state] for split in ("train", "test") for state in ("empty", "occupied")
        ]
        + [sum(split["unlabelled"] for split in splits.values())]
        for name, splits in cameras.items()
    }
    assert counts == {
        "PUCPR": [2783, 2113, 2265, 1538, 301],
        "UFPR04": [55, 896, 403, 128, 2],
        "UFPR05": [548, 959, 399, 721, 13],
    }


def test_the_papers_recipe_learns_and_transfers(real_records, tmp_path):
    run(
        "pklot train",
        real_records,
        "--camera",
        "PUCPR",
        "--annotation",
        "polygon",
        "--out",
        tmp_path / "a",
    )
    target = ["--camera", "UFPR05", "--samples", 1000, "--out", tmp_path / "b"]
    result = run_json("pklot finetune", tmp_path / "a", real_records, *target)
    before, after = result["before"]["cameras"], result["after"]["cameras"]
    assert before["PUCPR"]["accuracy"] >= 0.975 and before["UFPR04"]["accuracy"] >= 0.9
    assert after["UFPR05"]["accuracy"] >= 0.965


@pytest.mark.parametrize(
    ("dataset", "samples", "least"), [("ACPDS", 1904, 0.961), ("CNRPark-EXT", 979, 0.908)]
)
def test_the_bundled_model_on_unseen_car_parks(data, tmp_path, dataset, samples, least):
    """Half a point under the shipped model's own figures, for other processors' rounding."""
    run("pklot convert", data / dataset, "--out", tmp_path, "--annotation", "square")
    overall = run_json("pklot evaluate bundled", tmp_path)["overall"]
    assert overall["samples"] == samples and overall["accuracy"] >= least


def test_spaces_follow_ufpr04s_real_move(data):
    files = sorted((data / "PKLot/UFPR04").rglob("*.xml"), key=lambda path: path.name)
    monitor = Monitor(import_lot(next(path for path in files if "2012-12-17" in path.name)))
    errors = []
    for path in files:
        reading = monitor.read(path.with_suffix(".jpg"))
        assert reading.counts["unknown"] == 0
        assert (reading.alignment is None) == (path.name < "2012-12-28")
        if "2013-01-16" in path.name:
            gaps = reading.outlines.mean(axis=1) - import_lot(path).outlines.mean(axis=1)
            errors.append(np.median(np.linalg.norm(gaps, axis=1)))
    assert np.median(errors) <= 8


def test_apklots_own_files(data):
    datasets = data / "APKLOT-files/1. Satellite/Dataset"
    assert len(find_dataset(data / "APKLOT-files").skipped) == 501
    assert "1-Estado de Mexico-TEC" in "".join(find_dataset(datasets / "ITESM_20").skipped)
    mask = read_entry(Entry("", shapes=datasets / "labelme_20/156886202.json")).mask
    contours, _ = cv2.findContours(mask.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    assert sum(map(cv2.contourArea, contours)) == 18125


def test_the_bundled_segmenter(data, tmp_path):
    result = run_json(
        "apklot convert", data / "aerial", "--out", tmp_path, "--metres-per-pixel", 0.094
    )
    assert [split["images"] for split in result["splits"].values()] == [46, 5, 12, 63]
    assert run_json("apklot evaluate bundled", tmp_path)["iou"]["mean"] >= 0.82
