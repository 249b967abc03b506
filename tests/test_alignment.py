from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import A, noisy

from parksight import Lot, Monitor
from parksight.demo.datasets import CAMERAS
from parksight.demo.scenery import CarPark
from parksight.live.matching import find_move
from parksight.live.views import MOST_VIEWS, load_views
from parksight_core import geometry
from parksight_core.images import write_image

rng = np.random.default_rng(0)


def infrared(frame):
    """Grey and noisy, under a spotlight, with foliage bright where it was dark."""
    grey = cv2.transform(frame.astype("f4"), np.array([[-0.9, 2.4, -0.9]]))
    ys, xs = np.mgrid[-1:1:540j, -1:1:960j]
    lit = cv2.GaussianBlur(grey, (0, 0), 2) * (0.25 + np.exp(-2 * (xs**2 + ys**2)))
    return np.repeat(noisy(lit, np.random.default_rng(0), 8)[..., None], 3, axis=2)


def with_captions(picture):
    for origin in ((20, 30), (560, 30), (20, 525), (330, 270)):
        picture = cv2.putText(picture, "2025-01-01 12:00:00", origin, 0, 1, (255, 255, 255), 2)
    return picture


def error_of(reading, scene, pose):
    return np.abs(reading.outlines - scene.park.outlines_from(pose)).mean()


@pytest.mark.parametrize(
    "change", [{"heading_degrees": -1}, {"roll_degrees": 4}, {"fov_degrees": 68}]
)
def test_spaces_follow_a_moved_camera(scene, change):
    monitor, pose = Monitor(scene.lot), replace(CAMERAS[A], **change)
    assert monitor.read(scene.frame(~scene.occupied, seed=3)).alignment is None
    assert monitor.aligner.keypoint_matches == 0
    for seed in (1, 2):
        reading = monitor.read(scene.frame(seed=seed, pose=pose))
        moved = geometry.transform(reading.alignment, monitor.lot.outlines)
        assert np.abs(moved - scene.park.outlines_from(pose)).mean() < 2
    assert monitor.aligner.keypoint_matches <= 1 and reading.states == scene.states()
    assert monitor.read(scene.frame()).alignment is None


def test_the_same_view_by_night_is_known_and_a_small_shift_is_followed(scene):
    monitor, night = Monitor(scene.lot), infrared(scene.frame(~scene.occupied, seed=2))
    verdict = monitor.read(night)
    assert not verdict.problem and verdict.alignment is None
    shifted = Monitor(scene.lot).read(np.roll(night, (4, -12), (0, 1)))
    assert np.abs(shifted.outlines - monitor.lot.outlines - (-12, 4)).max() < 3


def test_another_car_park_is_refused_though_the_captions_match(scene, tmp_path):
    write_image(tmp_path / "own.png", with_captions(scene.frame()))
    monitor = Monitor(replace(Lot.load(scene.lot), reference=tmp_path / "own.png"))
    assert not monitor.read(with_captions(scene.frame(seed=1))).problem
    other = CarPark.random(5, degrees=25).from_camera(CAMERAS[A], scene.occupied, rng)
    for picture in (other, infrared(other)):
        reading = monitor.read(with_captions(picture))
        assert reading.counts["unknown"] == 30 and reading.alignment is None


def test_a_video_of_another_view_does_not_pay_for_keypoints_on_every_frame(scene):
    monitor = Monitor(scene.lot)
    for index in range(6):
        cloth = cv2.resize(rng.integers(0, 256, (54, 96, 3), np.uint8), (960, 540))
        reading = monitor.read(cloth, seconds=index / 2)
        assert reading.alignment is None and reading.counts["unknown"] == 30
    assert monitor.aligner.keypoint_matches == 2


def test_a_learnt_view_finds_a_turned_camera_by_night_after_a_restart(scene, tmp_path):
    pose = replace(CAMERAS[A], roll_degrees=12, heading_degrees=9)
    day, night = scene.frame(pose=pose), infrared(scene.frame(seed=1, pose=pose))
    assert Monitor(scene.lot).read(night).problem
    Monitor(scene.lot, memory=tmp_path).read(day)
    assert not list(tmp_path.iterdir())
    Monitor(scene.lot, memory=tmp_path, learn=True).read(day)
    reading = Monitor(scene.lot, memory=tmp_path).read(night)
    assert not reading.problem and error_of(reading, scene, pose) < 3
    write_image(tmp_path / "new.png", scene.frame(seed=9))
    remarked = replace(Lot.load(scene.lot), reference=tmp_path / "new.png")
    assert Monitor(remarked, memory=tmp_path).read(night).problem


def test_damaged_views_are_learnt_again(scene, tmp_path):
    (tmp_path / "views.npz").write_bytes(b"PK\3\4 cut short")
    pose = replace(CAMERAS[A], roll_degrees=12)
    reading = Monitor(scene.lot, memory=tmp_path, learn=True).read(scene.frame(pose=pose))
    assert error_of(reading, scene, pose) < 2
    key = str(np.load(tmp_path / "views.npz")["key"])
    assert 1 <= len(load_views(tmp_path / "views.npz", key)) <= MOST_VIEWS


def test_the_move_between_two_pictures(scene):
    frame, corners = scene.frame(), np.array([[200.0, 150], [760, 400]])
    tighter = cv2.resize(frame[14:-14, 24:-24], (1280, 720))
    expected = (corners - (24, 14)) * (1280 / 912, 720 / 512)
    assert np.abs(geometry.transform(find_move(frame, tighter), corners) - expected).max() < 2
    night = np.roll(infrared(scene.frame(~scene.occupied, seed=2)), 9, axis=1)
    assert np.abs(geometry.transform(find_move(frame, night), corners) - corners - (9, 0)).max() < 3
    other = CarPark.random(5, degrees=25).from_camera(CAMERAS[A], scene.occupied, rng)
    assert find_move(frame, other) is None


def test_real_cameras_by_night_turned_away_and_shifted(data):
    def read(site, frame):
        return Monitor(data / "field" / site / "lot.json").read(data / "field" / site / frame)

    assert "not the lot's view" in read("turned-away", "frames/other.jpg").problem
    for site in ("close-infrared", "courtyard"):
        reading = read(site, "frames/night.jpg")
        assert not reading.problem and reading.alignment is None
    assert read("small-webcam", "frames/day320.jpg").alignment is None
    for night in (1, 2, 3):
        assert -7 < read("small-webcam", f"frames/night{night}.jpg").alignment[0, 2] < -2
