"""Finding spaces as people meet it: commands, the Python call, the page's routes and training."""

import json
import shutil
import sys
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient
from helpers import ROOT, A, B, completed, refused, run, run_json, wait_for, write_video

import parksight
from parksight.demo.scenery import CarPark
from parksight.finding import MOST_FRAMES, NoCarPark
from parksight.outputs import offers
from parksight.web.server import create_app
from parksight_core import geometry
from parksight_core.console import log
from parksight_core.images import read_image, write_image
from parksight_core.lots import Lot, Space
from pklot_tf.finder import scores
from pklot_tf.finder.card import BUNDLED_RUN
from pklot_tf.finder.proposals import Proposals
from pklot_tf.finder.scanning import Finder

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


def f1(outlines, truth):
    found = Proposals.of(outlines, np.ones(len(outlines)), np.zeros(len(outlines)))
    return scores.summary([scores.match_centres(found, truth)])["f1"]


def shifted(lot, step):
    spaces = (Space.marked(s.id, "polygon", s.points + step) for s in lot.spaces)
    return Lot(lot.image_size, tuple(spaces), reference=lot.reference)


class FixedFinder(Finder):
    """Proposes the same spaces in every picture, and counts the pictures."""

    def __init__(self, quads):
        self.quads, self.calls = quads, 0

    def __call__(self, image):
        self.calls += 1
        return Proposals.of(self.quads, *np.ones((2, len(self.quads))))


@pytest.fixture
def client(tmp_path, scene):
    shutil.copy(scene.picture, tmp_path)
    lot = Lot.load(scene.lot)
    Lot(lot.image_size, lot.spaces[:10], reference=tmp_path / "north.jpg").save(
        tmp_path / "lot.json"
    )
    with TestClient(create_app(tmp_path), "http://127.0.0.1:8000") as client:
        yield client


def test_detect_writes_a_lot_that_predict_reads_and_keeps_one_that_was_edited(scene, tmp_path):
    out, overlay = tmp_path / "site" / "lot.json", tmp_path / "found.jpg"
    answer = run_json("lot detect", scene.picture, "--out", out, "--overlay", overlay)
    lot = Lot.load(out)
    assert answer["spaces"] == len(lot.spaces)
    assert f1(lot.outlines, Lot.load(scene.lot).outlines) > 0.85
    assert lot.reference.parent == out.parent
    assert read_image(lot.reference).shape == read_image(overlay).shape
    assert abs(run_json("predict", scene.picture, "--lot", out)["occupied"] - 10) <= 1
    shifted(lot, 1).save(out)
    before = out.read_bytes(), lot.reference.stat().st_mtime_ns
    assert "--overwrite" in refused("lot detect", scene.picture, "--out", out)
    assert (out.read_bytes(), lot.reference.stat().st_mtime_ns) == before
    assert "is an input" in refused("lot detect", overlay, "--out", out, "--overlay", overlay)


def test_predict_needs_no_lot_and_no_tensorflow(scene):
    script = (
        "import sys; from parksight.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    result = completed(sys.executable, "-c", script, "predict", scene.picture, "--json", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert abs(json.loads(result.stdout)["occupied"] - 10) <= 1
    assert "lot detect" in result.stderr


def test_a_picture_with_no_car_park_says_so_and_writes_nothing(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (150, 200, 3), np.uint8)
    page = np.full((300, 400, 3), 255, np.uint8)
    for top in range(30, 300, 30):
        cv2.putText(page, "0123 4567 8901 2345 6789 0123", (5, top), 0, 0.7, (0, 0, 0))
    for picture in (page, noise, noise * 0, noise[:1, :1], noise[:2]):
        with pytest.raises(NoCarPark):
            parksight.find_spaces(picture)
    write_image(tmp_path / "wall.png", noise)
    message = refused("lot detect", tmp_path / "wall.png", "--out", tmp_path / "lot.json")
    assert "found no parking spaces" in message
    assert not (tmp_path / "lot.json").exists()
    (tmp_path / "cut.jpg").write_bytes(b"text")
    assert "cut.jpg: not a picture" in refused(
        "lot detect", tmp_path / "cut.jpg", "--out", "x.json"
    )


def test_a_long_video_and_a_large_folder_are_sampled(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("parksight.finding.find_move", lambda *_: np.eye(3))
    small = read_image(scene.picture)[:120, :160]
    quads = geometry.squares(np.array([[40.0, 40]]), 30)
    for number in range(60):
        write_image(tmp_path / "day" / f"{number}.png", small)
    for source in (tmp_path / "day", write_video(tmp_path / "day.mp4", [small] * 600)):
        finder = FixedFinder(quads)
        assert parksight.find_spaces(source, finder).frames == finder.calls
        assert 1 < finder.calls <= MOST_FRAMES


def test_frames_follow_a_moved_camera_and_another_view_is_left_out(scene, monkeypatch):
    warnings = []
    monkeypatch.setattr(log, "warning", lambda *words: warnings.append(words))
    first, second = scene.frame(seed=1), np.roll(scene.frame(~scene.occupied), 14, axis=1)
    other = CarPark.random(5, degrees=40).from_above(scene.occupied, np.random.default_rng(0))
    found = parksight.find_spaces([first, other, second])
    assert found.frames == 2
    assert "another view" in warnings[0][0]
    truth = Lot.load(scene.lot).outlines + ((14, 0) if found.picture is second else 0)
    assert f1(found.lot.outlines, truth) > 0.9


def test_nudge_brings_a_projected_lot_closer(scene, tmp_path):
    lot = Lot.load(scene.lot)
    shifted(lot, (11, -7)).save(tmp_path / "projected.json")
    out = tmp_path / "nudged.json"
    assert run_json("lot nudge", tmp_path / "projected.json", scene.picture, "--out", out)["moved"]
    nudged = Lot.load(out)
    assert nudged.ids == lot.ids
    assert np.linalg.norm(nudged.outlines - lot.outlines, axis=-1).mean() < 5


def test_the_page_proposes_only_what_is_not_marked_and_nudges(client, scene, tmp_path):
    truth, before = Lot.load(scene.lot).outlines, (tmp_path / "lot.json").read_bytes()
    proposals = client.get("/api/finder/proposals").json()["proposals"]
    assert f1(np.array([proposal["polygon"] for proposal in proposals]), truth[10:]) > 0.85
    answer = client.post("/api/finder/nudged", json={"polygons": (truth + 8).tolist()}).json()
    assert np.abs(answer["polygons"] - truth).mean() < 4
    assert client.post("/api/finder/nudged", json={"polygons": []}).json()["moved"] == 0
    assert (tmp_path / "lot.json").read_bytes() == before


def test_only_vehicles_that_stay_add_minutes_and_old_spots_are_forgotten():
    parked, passing = geometry.squares(np.array([[50.0, 50], [150, 50]]), 40)
    spots, times = [], [NOON + number * offers.LOOK_EVERY for number in range(10)]
    for number in range(1, 10):
        vehicles = np.array([parked, passing][: 1 + number % 2])
        spots = offers.with_vehicles(spots, vehicles, times[number], times[number - 1])
    assert [spot.minutes for spot in spots] == [0, 120]
    replayed = offers.with_vehicles(spots, parked[None], times[2], times[1])
    assert [spot.minutes for spot in replayed] == [0, 120]
    assert not offers.with_vehicles(spots, parked[None][:0], NOON + timedelta(days=8), NOON)


def test_a_running_site_offers_where_a_car_keeps_parking_until_declined(scene, tmp_path):
    lot = Lot.load(scene.lot)
    stray = 15  # occupied, in the middle row
    others = lot.spaces[:stray] + lot.spaces[stray + 1 :]
    Lot(lot.image_size, others).save(tmp_path / "north" / "lot.json")
    for hour in range(8, 14):
        write_image(tmp_path / "day" / f"2027-01-04_{hour:02}00.jpg", scene.frame(seed=hour))
    settings = '[[camera]]\nname = "north"\nsource = "day"\nlot = "north/lot.json"\n'
    (tmp_path / "site.toml").write_text(settings)
    before = (tmp_path / "north" / "lot.json").read_bytes()
    with TestClient(create_app(tmp_path), "http://127.0.0.1:8000") as client:
        route = "/cameras/north/api/finder"
        (offer,) = wait_for(lambda: client.get(f"{route}/offers").json()["offers"], 240)
        assert f1(np.array([offer["polygon"]]), lot.outlines[[stray]]) == 1
        client.post(f"{route}/declined", json={"polygons": [offer["polygon"]]}).raise_for_status()
        assert client.get(f"{route}/offers").json()["offers"] == []
    assert (tmp_path / "north" / "lot.json").read_bytes() == before


def test_stored_offers_still_open():
    folder = ROOT / "tests" / "stored" / "offers-v1"
    (spot,) = offers.read_spots(folder, Lot((640, 360), ()))
    assert (spot.minutes, spot.last_seen, spot.polygon[2].tolist()) == (195, NOON, [140, 180])
    assert offers.read_spots(folder, Lot((1280, 720), ())) == []


def test_the_bundled_finder_is_small_and_never_saw_the_ufpr_cameras():
    assert sum(path.stat().st_size for path in BUNDLED_RUN.iterdir()) < 6e6
    assert Finder.load().card.trained_on == ["ACPDS", "PUCPR", "overhead"]


def test_training_gives_a_run_that_finds_and_logs(records, tmp_path):
    options = ["--exclude", B, "--steps", 2, "--no-pretrained", "--out", tmp_path / "run"]
    run("pklot train-finder", records, *options)
    finder = Finder.load(tmp_path / "run")
    assert finder.card.trained_on == [A]
    assert np.isfinite(finder(np.zeros((60, 80, 3), np.uint8)).scores).all()
    assert list((tmp_path / "run" / "logs").rglob("events.*"))


def test_a_real_day_gives_the_spaces_of_a_camera_that_the_finder_never_saw(data):
    from pklot_tf.datasets.pklot import read_spaces

    frames = sorted((data / "PKLot" / "UFPR05").rglob("2013-04-15*.jpg"))[::4]
    found = parksight.find_spaces(frames)
    truth = geometry.as_quads(read_spaces(frames[0].with_suffix(".xml"))[1])
    assert f1(found.lot.outlines, truth) > 0.88


def test_the_matrix_report_has_a_point_at_zero_clicks(records, tmp_path):
    options = ["--source", A, "--annotation", "polygon", "--epochs", 1, "--workers", 1]
    cells = run_json("pklot matrix", records, *options, "--out", tmp_path)["cells"]
    assert {f"found-{A}", f"found-{B}"} <= {cell["cell"] for cell in cells}
    assert "At zero clicks" in (tmp_path / "report.html").read_text()
