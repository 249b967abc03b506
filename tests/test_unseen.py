"""A space is empty only if its ground was seen; and its crop does not depend on resolution."""

import cv2
import numpy as np
import pytest
from helpers import ROOT, noisy

from parksight import Lot, Monitor
from parksight_core import geometry
from parksight_core.crops import CropRule
from pklot_tf.classifier import Classifier

RULE = CropRule("context", 64, 2.0, averaged=True)
RELEASED = ROOT / "tests/stored/v1/model.tflite"


def grain(picture, spread=2):
    return noisy(picture, np.random.default_rng(0), spread)


READABLE = {
    "fog": lambda frame: grain(0.25 * frame + 150),
    "dusk": lambda frame: grain(0.25 * frame),
    "sodium": lambda frame: grain(frame.mean(axis=2, keepdims=True) * [1, 0.6, 0.1]),
}
UNREADABLE = {
    "black": (lambda frame: 0 * frame, "black"),
    "noise": (lambda frame: grain(0 * frame + 8, 5), "black"),
    "white": (lambda frame: grain(0.02 * frame + 248), "blown out"),
    "bag": (lambda frame: grain(0 * frame + np.linspace(40, 170, 960)[:, None]), "covered"),
    "smear": (lambda frame: grain(cv2.stackBlur(frame, (99, 99))), "covered"),
}


@pytest.mark.parametrize("weather", READABLE)
def test_poor_light_is_still_read(scene, weather):
    reading = Monitor(scene.lot, follow=False).read(READABLE[weather](scene.frame()))
    assert reading.states == scene.states()


@pytest.mark.parametrize("model", ["bundled", RELEASED])
@pytest.mark.parametrize("fault", UNREADABLE)
def test_an_unreadable_picture_is_unknown_and_says_why(scene, model, fault):
    spoil, cause = UNREADABLE[fault]
    reading = Monitor(scene.lot, model, follow=False).read(spoil(scene.frame()))
    assert set(reading.states) == {"unknown"} and cause in reading.problem


def test_where_the_ground_is_blown_out_only_the_cars_are_read(scene):
    reading = Monitor(scene.lot, follow=False).read(cv2.add(scene.frame(), (160, 160, 160, 0)))
    states = np.array(reading.states)
    assert "empty" not in states[scene.occupied] and "occupied" not in states[~scene.occupied]
    assert np.mean(states[~scene.occupied] == "unknown") > 0.8


@pytest.mark.parametrize("model", ["bundled", RELEASED])
def test_a_leaf_hides_only_the_spaces_behind_it(scene, model):
    frame, x = scene.frame(), Lot.load(scene.lot).outlines[..., 0]
    monitor = Monitor(scene.lot, model, follow=False)
    clear = np.array(monitor.read(frame).states)
    frame[:, :420] = grain(np.zeros_like(frame[:, :420]) + np.uint8([50, 90, 30]))
    reading = monitor.read(frame)
    states, behind, beside = np.array(reading.states), x.max(axis=1) < 400, x.min(axis=1) > 480
    assert behind.sum() > 4 and set(states[behind]) == {"unknown"} and not reading.problem
    assert beside.sum() > 4 and (states[beside] == clear[beside]).all()


@pytest.mark.parametrize("model", ["bundled", RELEASED])
def test_a_space_is_described_alike_in_other_light(scene, model):
    classifier = Classifier.load(model)
    crop = classifier.rule.cropper(classifier.rule.windows(Lot.load(scene.lot).outlines))
    noon = classifier.judge(crop(scene.frame()), describe=True).descriptors[scene.occupied]
    dusk = classifier.describe(crop(scene.frame() // 2))[scene.occupied]
    assert np.allclose(np.linalg.norm(noon, axis=1), 1, atol=1e-4)
    assert (noon @ dusk.T).argmax(axis=1).tolist() == list(range(len(noon)))


def test_a_crop_is_the_same_at_any_resolution():
    """Fine grain is what sampling without averaging gets wrong."""
    rng = np.random.default_rng(0)
    shapes = cv2.resize(rng.uniform(40, 210, (24, 24, 3)).astype("f4"), (1200, 1200))
    large = noisy(shapes, rng, 30)
    small = cv2.resize(large, (300, 300), interpolation=cv2.INTER_AREA)
    centres, sides = np.array([[600.0, 590], [300, 333], [1130, 60]]), np.array([400, 190, 250])
    windows = RULE.windows(geometry.squares(centres, sides))

    def gap(rule):
        crops = rule.cropper(windows)(large), rule.cropper(windows / 4)(small)
        return cv2.absdiff(*crops).mean(axis=(1, 2, 3))

    assert gap(RULE).max() < 4 and gap(CropRule("context", 64, 2.0))[:2].min() > 10


def test_averaged_crops_do_not_depend_on_which_others_are_cut():
    frame = np.random.default_rng(0).integers(0, 256, (601, 803, 3), np.uint8)
    centres = np.array([[400.0, 300], [90, 80], [700, 500], [-900, -900], [200, 400]])
    cropper = RULE.cropper(geometry.squares(centres, np.array([500, 40, 300, 300, 150])))
    together = cropper(frame)
    for index in range(len(centres)):
        assert cv2.absdiff(cropper(frame, np.array([index])), together[[index]]).max() <= 2
    assert not together[3].any() and cropper(frame, np.array([], int)).shape == (0, 64, 64, 3)
