"""The bundled model's recipe: what its training crops show, and what they are labelled."""

import numpy as np
import pytest
from helpers import A, B, refused, run_json

from parksight_core import geometry
from parksight_core.crops import CropRule
from parksight_core.images import write_image
from parksight_core.labelme import Shape, write_labelme
from parksight_core.learning.export import load_keras
from parksight_core.learning.mobilenet import FusedBatchNorm, even_out_channels, keras
from parksight_core.lots import Lot
from pklot_tf.classifier import BUNDLED_RUN, Classifier
from pklot_tf.general.augmentation import spoilt
from pklot_tf.general.network import EvenLight
from pklot_tf.general.overhead import read_stall_tiles, read_street_frames
from pklot_tf.general.sampling import Sampler
from pklot_tf.general.scenes import Scene
from pklot_tf.general.vehicles import Canvas, Fleet

RULE = CropRule("context", 64, 2.25, averaged=True)


@pytest.fixture
def crops(scene):
    return RULE.cropper(RULE.windows(Lot.load(scene.lot).outlines))(scene.frame())


@pytest.fixture
def streets(tmp_path):
    """A car, and a bus four times as long as it is wide."""
    write_image(tmp_path / "streets/a.png", np.full((400, 1000, 3), 90, np.uint8))
    (tmp_path / "streets/a.txt").write_text("0 0.5 0.25 0.05 0.05\n2 0.5 0.75 0.12 0.075\n")
    return tmp_path / "streets"


@pytest.fixture
def stall_tiles(tmp_path):
    """Three stalls: one with a car, one into which that car sticks out, and one free."""
    folder, pascal = tmp_path / "tiles", tmp_path / "tiles/PASCAL_format"
    write_image(pascal / "JPEGImages/a.jpg", np.full((200, 200, 3), 90, np.uint8))
    (pascal / "ImageSets/Segmentation").mkdir(parents=True)
    (pascal / "ImageSets/Segmentation/train.txt").write_text("a\n")
    stalls = [[[x, 50], [x + 30, 110]] for x in (40, 70, 100)]
    for name, boxes in (("stalls", stalls), ("cars", [[[56, 55], [78, 105]]])):
        shapes = [Shape(name, "rectangle", np.array(box, float)) for box in boxes]
        write_labelme(folder / name / "a.json", shapes, "a.jpg", (200, 200))
    return folder


def test_pretrain_makes_a_model_like_the_bundled_one(records, streets, stall_tiles, tmp_path):
    out = tmp_path / "run"
    options = ["pklot pretrain", records, "--out", out, "--steps", 4, "--no-pretrained"]
    assert "NOPE" in refused(*options, "--exclude", "NOPE")
    metrics = run_json(*options, "--exclude", B, "--streets", streets, "--stall-tiles", stall_tiles)
    assert f"held_out/{A}" in metrics and f"held_out/{B}" not in metrics
    card, bundled = Classifier.load(out).card, Classifier.load().card
    assert card.cameras == [A]
    assert card.to_json() | {"cameras": bundled.cameras} == bundled.to_json()
    assert sum(path.stat().st_size for path in BUNDLED_RUN.iterdir()) <= 2.5 * 2**20


def test_a_stall_in_doubt_is_left_out(stall_tiles):
    (tile,) = read_stall_tiles(stall_tiles)
    assert tile.scene.labels.tolist() == [1, 0] and len(tile.cars) == 1
    assert tile.scene.outlines.mean(axis=1)[:, 0].tolist() == [55, 115]


def test_a_bus_takes_several_spaces_and_free_road_touches_no_vehicle(streets):
    (street,) = read_street_frames(streets)
    x, y = street.scene.outlines.mean(axis=1).T
    taken = street.scene.labels == 1
    assert np.sum(taken & (y < 200)) == 1 and np.sum(taken & (y > 200)) == 2
    assert (~taken).sum() == 8 and (np.abs(x[~taken] - 500) > 50).all()
    assert len(street.cars) == len(street.long_vehicles) == 1


def test_a_damaged_file_of_boxes_is_named(records, streets, tmp_path):
    (streets / "a.txt").write_text("0 0.5 0.25\n")
    options = ["--out", tmp_path / "run", "--streets", streets]
    assert "a.txt" in refused("pklot pretrain", records, *options)


def test_a_batch_depends_on_its_step_alone(scene):
    site = [Scene.of(scene.frame(), Lot.load(scene.lot).outlines, scene.occupied * 1)]
    used, resumed = (Sampler([site], [1], Fleet([], []), RULE, 32, seed=0) for _ in range(2))
    targets = np.vstack([used(step)[1] for step in range(10)])
    assert np.allclose(targets.sum(axis=1), 1) and (targets.mean(axis=0) > 0.05).all()
    for again, first in zip(resumed(200), used(200), strict=True):
        assert np.array_equal(again, first)


def test_a_crop_with_nothing_left_in_it_is_labelled_unseen(crops):
    rng = np.random.default_rng(0)
    results = [spoilt(crops[0], 0, rng) for _ in range(2000)]
    flat = [unseen for crop, unseen in results if crop.std(axis=(0, 1)).max() < 1]
    assert len(flat) > 5 and np.mean(flat) > 0.9
    assert np.mean([unseen == 0 for _, unseen in results]) > 0.65


def test_vehicles_are_drawn_in_the_space_or_clear_of_it():
    rng, outline = np.random.default_rng(0), geometry.UNIT_SQUARE * [25, 50]
    axes, window = np.array([[25.0, 0], [0, 50], [0, -8]]), RULE.windows(outline[None])[0]

    def covered(park):
        canvas = Canvas.of(np.full((64, 64, 3), 128, np.uint8), window, outline, axes, rng)
        park(canvas, False, rng)
        return np.mean(np.abs(canvas.crop[24:40, 24:40] - 128.0) > 12)

    fleet = Fleet([], [])
    assert min(covered(fleet.park_in) for _ in range(60)) > 0.1  # the least is a motorcycle
    assert max(covered(fleet.park_beside) for _ in range(60)) < 0.25


def test_evening_the_light_undoes_haze_and_colour(crops):
    hazy = crops[:6] * np.float32([0.6, 0.5, 0.4]) + np.float32([90, 70, 20])
    clear, evened = (np.asarray(EvenLight()(batch.astype("f4"))) for batch in (crops[:6], hazy))
    assert np.corrcoef(clear.ravel(), evened.ravel())[0, 1] > 0.9
    assert np.corrcoef(crops[:6].ravel(), hazy.ravel())[0, 1] < 0.6
    assert 0.7 < evened.std() / clear.std() < 1.1


def test_fused_batch_norm_learns_as_keras_does():
    batch = np.random.default_rng(0).normal(3, 2, (32, 8, 8, 4)).astype("f4")
    fused, plain = FusedBatchNorm(momentum=0.5), keras.layers.BatchNormalization(momentum=0.5)
    for training in (True, False):
        assert np.allclose(
            fused(batch, training=training), plain(batch, training=training), atol=5e-3
        )


def test_evening_out_channels_changes_weights_but_no_answer(crops):
    model, crops = load_keras(BUNDLED_RUN), crops[:4].astype("f4")
    gamma = model.get_layer("blocks.2.5.pw_proj-bn").gamma
    gamma.assign(64 * gamma.numpy())
    loudest, before = np.abs(gamma.numpy()).max(), model(crops)
    even_out_channels(model, crops)
    assert np.abs(gamma.numpy()).max() <= loudest / 2
    assert np.allclose(model(crops), before, atol=1e-5)
