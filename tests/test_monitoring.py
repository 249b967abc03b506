from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import json_lines, noisy, refused, run, write_video

import parksight
from parksight import Lot, Monitor
from parksight.live.frames import Frame
from parksight_core.crops import CropRule
from parksight_core.errors import ParksightError
from parksight_core.images import write_image
from parksight_core.lots import Space
from pklot_tf.classifier import Classifier, OccupancyCard

rng = np.random.default_rng(0)


def test_boxes_clicks_and_other_resolutions(scene):
    lot = Lot.load(scene.lot)
    boxes = [
        Space.marked(s.id, "box", [*s.points.min(axis=0), *s.points.max(axis=0)])
        for s in lot.spaces
    ]
    clicks = replace(
        lot, spaces=tuple(Space.marked(s.id, "point", s.points.mean(axis=0)) for s in lot.spaces)
    )
    for marked in (lot, replace(lot, spaces=tuple(boxes)), clicks):
        reading = Monitor(marked).read(cv2.resize(scene.frame(), (1920, 1080)))
        assert np.mean(np.equal(reading.states, scene.states())) > 0.9 and reading.alignment is None
    with pytest.raises(parksight.ParksightError, match="single points"):
        Monitor(clicks, Classifier(None, OccupancyCard.of(CropRule("polygon"), [])))


def test_another_shape_needs_a_fit(scene, tmp_path):
    write_image(tmp_path / "tall.png", cv2.copyMakeBorder(scene.frame(), 90, 90, 0, 0, 0))
    message = refused("predict", tmp_path / "tall.png", "--lot", scene.lot)
    assert "960x540" in message and "960x720" in message
    (line,) = json_lines(
        run("predict", tmp_path / "tall.png", "--lot", scene.lot, "--fit", "pad", "--json").stdout
    )
    assert [
        space["state"] for space in line["spaces"]
    ] == scene.states() and "alignment" not in line


def with_clock(picture):
    return cv2.putText(picture, "2025-01-01 12:00:00", (20, 40), 0, 1, (255, 255, 255), 2)


SHAPE = (540, 960, 3)
BLIND = {
    "black": lambda frame: np.zeros(SHAPE, "u1"),
    "noisy night": lambda frame: with_clock(noisy(np.full(SHAPE, 6), rng, 5)),
    "blown out": lambda frame: cv2.add(frame, (220, 220, 220, 0)),
    "grey cover": lambda frame: with_clock(noisy(np.full(SHAPE, 120), rng, 6)),
    "smeared lens": lambda frame: noisy(cv2.GaussianBlur(frame, (0, 0), 25), rng),
    "shaded cover": lambda frame: noisy(np.linspace(40, 170, 960)[:, None] * np.ones(SHAPE), rng),
}


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("fault", BLIND)
def test_a_blind_picture_is_unknown(scene, fault, follow):
    reading = Monitor(scene.lot, follow=follow).read(BLIND[fault](scene.frame()))
    assert reading.counts["unknown"] == 30 and reading.problem
    assert reading.spaces[0].probability is None


def test_a_half_covered_picture_keeps_the_other_half(scene):
    frame = scene.frame()
    frame[:, :480] = noisy(np.full((540, 480, 3), 70), rng)
    reading = Monitor(scene.lot).read(frame)
    left, right = (
        reading.outlines[..., 0].max(axis=1) < 480,
        reading.outlines[..., 0].min(axis=1) > 500,
    )
    assert set(np.array(reading.states)[left]) == {"unknown"}
    assert np.equal(reading.states, scene.states())[right].all() and reading.alignment is None


def test_a_frozen_picture_is_unknown_until_it_moves(scene):
    monitor, frame = Monitor(scene.lot), scene.frame()
    unknown = [monitor.read(frame, seconds=s).counts["unknown"] for s in (0, 10, 29, 31)]
    assert unknown == [0, 0, 0, 30]
    assert monitor.read(noisy(frame, rng), seconds=32).states == scene.states()


def test_unchanged_spaces_are_skipped_with_the_same_states(scene):
    bundled, judged = Classifier.load(), []
    counting = Classifier(
        lambda crops: judged.append(len(crops)) or bundled.network(crops), bundled.card
    )
    skipping, plain = Monitor(scene.lot, counting), Monitor(scene.lot)
    held = [scene.frame(), scene.frame(~scene.occupied, seed=1)]
    for index in range(20):
        frame = noisy(held[index // 10], rng)
        assert skipping.read(frame, seconds=index / 10).states == plain.read(frame).states
    assert 60 <= sum(judged) < 150


def test_stills_that_are_begun_in_order_may_be_finished_in_any(scene):
    monitor, occupancies = Monitor(scene.lot), [scene.occupied, ~scene.occupied]
    begun = [monitor.begin(Frame("", scene.frame(occupied))) for occupied in occupancies]
    assert [finish().states for finish in begun[::-1]][::-1] == list(map(scene.states, occupancies))


@pytest.fixture(scope="module")
def clip(scene, home):
    """Space 2 is crossed for a second at 2 s, and taken for good at 5 s."""
    free, taken = scene.frame(), scene.frame(scene.occupied | (np.arange(30) == 1))
    frames = [free] * 10 + [taken] * 5 + [free] * 10 + [taken] * 20
    return write_video(home / "clip.mp4", [noisy(frame, rng) for frame in frames])


def test_a_passer_by_does_not_flip_a_space(scene, clip):
    lines = json_lines(run("watch", clip, "--lot", scene.lot).stdout)
    assert [line["state"] for line in lines[:30]] == scene.states()
    assert [(line["id"], line["state"], line["frame"]) for line in lines[30:]] == [
        ("2", "occupied", f"{clip}#40")
    ]
    assert [len(u.changes) for u in parksight.watch(clip, scene.lot, hold=0) if u.changes] == [
        30,
        1,
        1,
        1,
    ]


def test_a_misspelt_fit_is_refused(scene):
    with pytest.raises(ParksightError, match="'strech', not one of"):
        Monitor(scene.lot, fit="strech")
