import csv
import json
import shutil
import sys
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import ROOT, completed, json_lines, noisy, refused, run, run_json

from parksight import Lot, Monitor, ParksightError
from parksight.live.frames import Frame
from parksight.live.memory import memory_folder
from parksight.live.views import load_views
from parksight.live.watching import Camera, Watcher
from parksight.surveying import suggest
from parksight_core import geometry
from parksight_core.images import write_image
from parksight_core.tables import write_table
from pklot_tf.adapt.corrections import carried_by
from pklot_tf.classifier import Classifier
from pklot_tf.labels import find_frames

rng = np.random.default_rng(0)
STORED = ROOT / "tests/stored"


@pytest.fixture
def site(scene, tmp_path):
    """Three frames with the same cars, and a lot of their own, as a command's arguments."""
    frame = scene.frame()
    for name, light in (("a", 1), ("b", 0.8), ("c", 1.1)):
        write_image(tmp_path / f"frames/{name}.jpg", noisy(frame * light, rng))
    Lot.load(scene.lot).save(tmp_path / "lot.json")
    return tmp_path / "frames", "--lot", tmp_path / "lot.json"


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def adapted(site, name, rows, *options):
    folder = site[0].parent
    write_table(folder / f"{name}.csv", ["frame", "space", "state"], rows)
    labels = "--labels", folder / f"{name}.csv"
    return run_json("adapt", *site, *labels, "--out", folder / name, *options), folder / name


def states_of(site, model, space):
    lines = json_lines(run("predict", *site, "--model", model, "--json").stdout)
    return [line["spaces"][space - 1]["state"] for line in lines]


def test_a_correction_holds_for_its_look_and_its_space_only(scene):
    """Space 1's car is called bare ground, which no model would agree with."""
    monitor, frame = Monitor(Lot.load(scene.lot)), scene.frame()
    correction = monitor.correct(frame, "1", "empty")
    expected = ["empty", *scene.states()[1:]]
    for later in (frame, noisy(frame * 0.7, rng, 4), cv2.resize(frame, (1920, 1080))):
        assert monitor.read(later).states == expected
    monitor.corrections.undo(correction)
    assert monitor.read(frame).states == scene.states()


def test_a_corrected_space_still_changes_when_its_car_does(scene):
    monitor, frame = Monitor(Lot.load(scene.lot)), scene.frame()
    for space, state in zip(monitor.lot.ids, scene.states(), strict=True):
        monitor.correct(frame, space, state)
    for index in (0, 1, 12, 13, 27, 28):
        occupied = scene.occupied ^ (np.arange(30) == index)
        changed, around = frame.copy(), monitor.lot.outlines[index]
        mask = cv2.fillConvexPoly(
            np.zeros(frame.shape[:2], "u1"),
            geometry.fixed_point(geometry.grown(around, 1.2)),
            1,
            shift=4,
        )
        cv2.copyTo(scene.frame(occupied), mask, changed)
        assert monitor.read(changed).states[index] == scene.states(occupied)[index]


def test_the_later_of_two_answers_stands_and_undoing_it_restores_the_earlier(scene):
    monitor, frame = Monitor(Lot.load(scene.lot)), scene.frame()
    monitor.correct(frame, "2", "occupied")
    later = monitor.correct(noisy(frame, rng, 1), "2", "empty")
    assert monitor.read(frame).states[1] == "empty"
    monitor.corrections.undo(later)
    assert monitor.read(frame).states[1] == "occupied"


def test_a_correction_reaches_a_running_camera_at_once_and_survives_a_rename_and_a_new_model(
    scene, site
):
    lot, frame = Lot.load(site[2]), Frame("", scene.frame(), seconds=0)
    watcher = Watcher(Camera("", lot, hold=60, memory=memory_folder(site[2])))
    assert watcher(frame).reading.states[1] == "empty"
    Monitor(site[2]).correct(frame.image, "2", "occupied")
    assert [(space.id, space.state) for space in watcher(frame).changes] == [("2", "occupied")]
    renamed = replace(lot.spaces[1], id="visitor", stored_identity=lot.identities[1])
    replace(lot, spaces=(lot.spaces[0], renamed, *lot.spaces[2:])).save(site[2])
    for model in ("bundled", STORED / "v1/model.tflite"):
        assert Monitor(site[2], model).read(frame.image).states[1] == "occupied"


def test_what_cannot_be_corrected_is_refused(scene):
    monitor, frame = Monitor(Lot.load(scene.lot)), scene.frame()
    for picture, space, state, cause in [
        (frame, "99", "empty", "no space '99'"),
        (frame, "1", "free", "not empty or occupied"),
        (np.zeros_like(frame), "1", "empty", "the picture is"),
    ]:
        with pytest.raises(ParksightError, match=cause):
            monitor.correct(picture, space, state)


def test_a_damaged_correction_costs_no_other(scene, site):
    monitor, frame = Monitor(site[2]), scene.frame()
    ids = [monitor.correct(frame, space, "occupied") for space in ("2", "3", "5")]
    cut, garbled = (memory_folder(site[2]) / f"corrections/{name}.json" for name in ids[:2])
    cut.write_bytes(cut.read_bytes()[:500])
    garbled.write_text(json.dumps(json.loads(garbled.read_text()) | {"jpeg": "AAAA"}))
    states = Monitor(site[2]).read(frame).states
    assert (states[1], states[2], states[4]) == ("empty", "empty", "occupied")


def test_one_label_is_enough_and_the_model_file_carries_it(site, tmp_path):
    result, out = adapted(site, "run", [["a.jpg", "2", "occupied"]])
    assert (result["labels"], result["corrected"], result["kept_base"]) == (1, 1, False)
    shutil.move(out / "model.tflite", tmp_path / "alone.tflite")
    assert states_of(site, tmp_path / "alone.tflite", 2) == ["occupied"] * 3
    assert states_of(site, tmp_path / "alone.tflite", 3) == ["empty"] * 3


def test_adapting_needs_no_tensorflow(site, tmp_path):
    write_table(tmp_path / "l.csv", ["frame", "space", "state"], [["a.jpg", "2", "1"]])
    without = (
        "import sys; sys.modules.update(tensorflow=None, keras=None); import parksight.__main__"
    )
    options = "--labels", tmp_path / "l.csv", "--out", tmp_path / "run"
    result = completed(sys.executable, "-c", without, "adapt", *site, *options)
    assert result.returncode == 0 and "carries: 1" in result.stdout, result.stderr


def test_adapting_again_keeps_what_was_learnt_and_scores_the_model_in_use(site):
    first, out = adapted(site, "first", [["a.jpg", "2", "occupied"], ["b.jpg", "2", "occupied"]])
    assert (first["before"]["accuracy"], first["after"]["accuracy"]) == (0, 1)
    rows = [["c.jpg", "2", "occupied"], ["c.jpg", "3", "occupied"]]
    second, out = adapted(site, "second", rows, "--model", out)
    assert (second["before"]["accuracy"], second["corrections"]) == (0.5, 4)
    assert states_of(site, out, 2) == states_of(site, out, 3) == ["occupied"] * 3
    third, out = adapted(site, "third", [["c.jpg", "3", "?"], rows[0]], "--model", out)
    assert third["corrections"] == 3 and states_of(site, out, 3) == ["empty"] * 3


def test_corrections_from_the_page_go_into_the_model_and_can_still_be_undone(scene, site, tmp_path):
    assert run_json("adapt", *site, "--out", tmp_path / "plain")["kept_base"]
    monitor = Monitor(site[2])
    correction = monitor.correct(scene.frame(), "2", "occupied")
    run("adapt", *site, "--out", tmp_path / "run")
    elsewhere = site[0], "--lot", scene.lot
    assert states_of(elsewhere, tmp_path / "run", 2) == ["occupied"] * 3
    monitor.corrections.undo(correction)
    assert states_of(site, tmp_path / "run", 2) == ["empty"] * 3


def test_a_released_run_can_be_adapted(site):
    _, out = adapted(site, "run", [["a.jpg", "1", "empty"]], "--model", STORED / "v1/run")
    assert states_of(site, out, 1)[0] == "empty"
    assert Classifier.load(out).card == Classifier.load(STORED / "v1/run").card
    assert (out / "model.keras").read_bytes() == (STORED / "v1/run/model.keras").read_bytes()


def test_labels_that_teach_nothing_are_refused(site, tmp_path):
    write_image(site[0] / "black.jpg", np.zeros((540, 960, 3), np.uint8))
    options = "--labels", tmp_path / "l.csv", "--out", tmp_path / "run"
    for row, cause in [(["a.jpg", 1, "?"], "no row has a state"), (["black.jpg", 1, 0], "seen")]:
        write_table(tmp_path / "l.csv", ["frame", "space", "state"], [row])
        assert cause in refused("adapt", *site, *options)
    assert not (tmp_path / "run").exists()


def test_suggestions_are_spread_out_and_keep_what_people_wrote(site, tmp_path):
    path = tmp_path / "l.csv"
    run("suggest", *site, "--count", 12, "--out", path)
    keys = [list(row.values())[:2] for row in rows_of(path)]
    assert len(Counter(space for _, space in keys)) == 12 and len({f for f, _ in keys}) == 3
    written = [[*keys[0], "?", ""], [*keys[1], "", "a van"], [*keys[2], "Empty", "=sure"]]
    write_table(path, ["frame", "space", "state", "note"], [*written, keys[3]])
    before = rows_of(path)
    run("suggest", *site, "--count", 2, "--out", path)
    assert rows_of(path)[:3] == before[:3] and len(rows_of(path)) == 5
    sheet = (tmp_path / "l.csv.html").read_text()
    assert sheet.count("<img") == 2 and "row 5:" in sheet and "row 6:" in sheet


def test_a_sure_answer_that_looks_unusual_is_suggested(scene, site):
    write_image(site[0] / "d.jpg", scene.frame(scene.occupied | (np.arange(30) == 13)))
    card = Classifier.load().card
    sure_of_empty = np.eye(len(card.outputs))[0] * 0.97 + 0.01
    blind_to_cars = Classifier(lambda crops: np.tile(sure_of_empty, (len(crops), 1)), card)
    lot = Lot.load(site[2])
    free = tuple(
        space for space, taken in zip(lot.spaces, scene.occupied, strict=True) if not taken
    )
    picks, _ = suggest(
        Monitor(replace(lot, spaces=free), blind_to_cars), find_frames(site[0]), 1, {}
    )
    assert picks == [("d.jpg", "14")]


def test_stored_corrections_and_views_still_open(scene):
    memory = STORED / "memory-v1"
    monitor = Monitor(scene.lot, memory=memory)
    (correction,) = monitor.corrections.current()
    assert (correction.space, correction.state) == ("2", "occupied")
    assert monitor.read(scene.frame()).states[1] == "occupied"
    assert [each.id for each in carried_by(memory / "model.tflite")] == [correction.id]
    assert Monitor(scene.lot, memory / "model.tflite").read(scene.frame()).states[1] == "occupied"
    (view,) = load_views(memory / "views.npz", "stored")
    assert view.grey.shape == (18, 32) and view.from_reference[0, 2] == 5
