import csv
from collections import Counter

import numpy as np
import pytest
from helpers import A, B, json_lines, refused, run, run_json

from parksight.lots import import_lot
from parksight_core.images import write_image
from parksight_core.learning.export import load_keras
from parksight_core.tables import write_table
from pklot_tf import (
    STATES,
    networks,  # noqa: F401 (registers the layers)
)
from pklot_tf.adapt.pseudo_labels import pseudo_labels
from pklot_tf.datasets.pklot import read_spaces


@pytest.fixture(scope="module")
def site(pklot, trained, tmp_path_factory):
    """Camera B, which the model has not seen, and the options that go with it."""
    lot = tmp_path_factory.mktemp("site") / "lot.json"
    import_lot(next((pklot / B).rglob("*.xml"))).save(lot)
    return pklot / B, "--lot", lot, "--model", trained


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def labelled(site, path, count, flip=False):
    run("suggest", *site, "--count", count, "--out", path)
    rows = []
    for row in rows_of(path):
        ids, _, labels = read_spaces((site[0] / row["frame"]).with_suffix(".xml"))
        rows.append([row["frame"], row["space"], STATES[labels[ids.index(row["space"])] ^ flip]])
    write_table(path, ["frame", "space", "state"], rows)
    return path


def test_suggestions_are_doubtful_spread_out_and_keep_earlier_labels(site, tmp_path):
    first = rows_of(labelled(site, tmp_path / "l.csv", 40))
    run("suggest", *site, "--count", 10, "--out", tmp_path / "l.csv")
    rows = rows_of(tmp_path / "l.csv")
    assert rows[:40] == first and [row["state"] for row in rows[40:]] == [""] * 10
    assert len({(row["frame"], row["space"]) for row in rows}) == 50
    assert (
        len(Counter(row["space"] for row in rows)) >= 15
        and len({row["frame"] for row in rows}) >= 12
    )
    doubt = {
        (line["frame"].removeprefix(f"{site[0]}/"), space["id"]): 0.5
        - abs(space["probability"] - 0.5)
        for line in json_lines(run("predict", *site, "--json").stdout)
        for space in line["spaces"]
    }
    assert np.mean([doubt[row["frame"], row["space"]] for row in first]) > 1.2 * np.mean(
        [*doubt.values()]
    )
    assert (tmp_path / "l.csv.html").read_text().count("<img") == 10


def test_suggesting_again_keeps_notes_and_doubts_and_replaces_untouched_rows(site, tmp_path):
    path = tmp_path / "l.csv"
    run("suggest", *site, "--count", 4, "--out", path)
    keys = [list(row.values())[:2] for row in rows_of(path)]
    written = [[*keys[0], "?", ""], [*keys[1], "", "a van"], [*keys[2], "Empty", "=sure"]]
    write_table(path, ["frame", "space", "state", "note"], [*written, keys[3]])
    before = rows_of(path)
    run("suggest", *site, "--count", 2, "--out", path)
    assert rows_of(path)[:3] == before[:3] and len(rows_of(path)) == 5


def test_adapting_helps_the_new_camera_and_keeps_the_old(site, trained, records, tmp_path):
    labels = labelled(site, tmp_path / "l.csv", 60)
    result = run_json("adapt", *site, "--labels", labels, "--out", tmp_path / "run")
    assert not result["kept_base"] and result["after"]["accuracy"] > result["before"]["accuracy"]
    before, after = (
        run_json("pklot evaluate", m, records)["cameras"] for m in (trained, tmp_path / "run")
    )
    assert after[B]["accuracy"] > before[B]["accuracy"]
    assert after[A]["accuracy"] >= before[A]["accuracy"] - 0.005


def test_wrong_labels_leave_the_base_model(site, trained, tmp_path):
    labels = labelled(site, tmp_path / "l.csv", 60, flip=True)
    assert (
        "Kept the base model"
        in run("adapt", *site, "--labels", labels, "--out", tmp_path / "run").stdout
    )
    assert (tmp_path / "run/model.tflite").read_bytes() == (trained / "model.tflite").read_bytes()


def test_adapting_the_bundled_model_without_labels(site, records, tmp_path):
    result = run_json("adapt", *site[:3], "--out", tmp_path / "run")
    assert (result["labels"], result["before"], result["kept_base"]) == (0, None, False)
    assert run_json("pklot evaluate", tmp_path / "run", records)["cameras"][B]["accuracy"] > 0.95


def test_labels_of_one_class_are_refused(site, tmp_path):
    labels = labelled(site, tmp_path / "l.csv", 10)
    labels.write_text(labels.read_text().replace("occupied", "empty"))
    assert "10 empty and 0 occupied" in refused(
        "adapt", *site, "--labels", labels, "--out", tmp_path / "r"
    )


def test_a_label_spreads_to_look_alikes_in_its_own_space_only():
    looks, spaces = np.tile([1.0, 0], (6, 1)), np.array([0, 0, 0, 1, 1, 1])
    one = np.array([0])
    rows, labels = pseudo_labels(spaces, looks, np.full(6, 0.55), one, one * 0, leave_out=one)
    assert (rows.tolist(), labels.tolist()) == ([1, 2], [0, 0])


def test_frames_of_a_nearly_full_car_park_change_the_model_little(scene, trained, tmp_path):
    def change(name, empty):
        rng = np.random.default_rng(0)
        for seed in range(6):
            occupied = rng.permutation(30) >= empty
            write_image(tmp_path / name / f"{seed}.jpg", scene.frame(occupied, seed))
        out = tmp_path / f"{name}-run"
        result = run("adapt", tmp_path / name, "--lot", scene.lot, "--model", trained, "--out", out)
        pairs = zip(load_keras(out).get_weights(), load_keras(trained).get_weights(), strict=True)
        return sum(np.abs(new - old).sum() for new, old in pairs), result.stderr

    (even, quiet), (lopsided, warning) = change("even", 15), change("full", 1)
    assert 0 < lopsided < 0.4 * even
    assert "both full and empty" in warning and "both full and empty" not in quiet
