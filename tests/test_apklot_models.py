import json
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import refused, run, run_json, unavailable
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from apklot_tf.records import sampling
from apklot_tf.records.datasets import fill_outlines, read_stalls
from apklot_tf.records.tiles import Tile
from apklot_tf.scores import score_mask, summarise
from apklot_tf.segmenter import BUNDLED_RUN, BlocksCard, Segmenter
from apklot_tf.stalls import _stalls_of
from apklot_tf.training import networks, training
from apklot_tf.training.presets import PRESETS, recipe_for
from apklot_tf.training.training import PlateauSchedule, masked_loss
from parksight_core import geometry
from parksight_core.images import read_image, read_mask, write_image
from parksight_core.learning import fitting, mobilenet
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.export import load_keras, to_litert
from parksight_core.lots import Lot
from parksight_core.runs import finished_run

PLACEMENTS = [sampling.paper_placement, sampling.jittered_placement, sampling.free_placement]


def chequered_crops(placement, size, side):
    mask = cv2.resize(
        np.random.default_rng(0).integers(0, 2, (4, 5), np.uint8), size, interpolation=0
    )
    tile = Tile("t", np.dstack([mask * 255] * 3), mask > 0, 0.1, None)
    return sampling.CropSampler(placement, side, 0.1)(tile, 4, np.random.default_rng(0))


@pytest.fixture(scope="module")
def tile(apklot):
    return apklot / "PASCAL_format/JPEGImages/synthetic val 0.jpg"


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_image_and_mask_move_alike_and_padding_is_marked(placement):
    images, targets = chequered_crops(placement, (150, 120), 227)
    assert np.abs(images[..., 0].astype(int) - targets[..., 0]).max() <= 1
    assert 0 < (targets[..., 2] > 0).mean() < 0.8 and not targets[..., 3].any()
    assert len({image.tobytes() for image in images}) == 4


def test_padding_is_ignored_in_the_loss():
    targets, outputs = np.zeros((1, 2, 2, 4), np.uint8), np.full((1, 2, 2, 1), 0.99, np.float32)
    targets[0, 0, 0], outputs[0, 0, 0] = 255, 0.5
    assert masked_loss(targets, tf.constant(outputs), False).numpy() == pytest.approx([np.log(2)])


def test_the_rate_falls_on_plateaus_and_training_then_ends():
    assert PRESETS["paper"].plateau_steps == 5000
    recipe = recipe_for("paper", steps=400, min_rate=1e-4)

    def rates(losses):
        optimizer = keras.optimizers.SGD(recipe.rate)
        schedule, used = PlateauSchedule(recipe), []
        schedule.set_model(model := SimpleNamespace(optimizer=optimizer, stop_training=False))
        for epoch, loss in enumerate(losses):
            used.append(float(optimizer.learning_rate.numpy()))
            schedule.on_epoch_end(epoch, {"loss": loss, "rate": used[-1]})
            if model.stop_training:
                break
        return used

    assert rates([1.0] * 40) == pytest.approx([1e-2] * 5 + [1e-3] * 4 + [1e-4] * 4)
    assert rates(0.9 ** np.arange(40)) == pytest.approx([1e-2] * 38 + [1e-3, 1e-4])


def test_the_paper_network_has_dlibs_shape():
    model = networks.paper_unet()
    kernels = [layer.kernel.shape for layer in model.layers if hasattr(layer, "kernel")]
    assert (
        kernels[0] == (7, 7, 3, 64) and kernels[-2][:2] == (7, 7) and kernels[-1] == (1, 1, 64, 1)
    )
    assert sum(shape[0] == 3 for shape in kernels) == 2 * 3 * 8
    assert model(np.zeros((1, 227, 227, 3), "f4")).shape == (1, 227, 227, 1)


def test_a_narrow_paper_network_fits_a_few_crops_and_exports(tmp_path):
    fitting.seed_everything(0)
    model = networks.paper_unet((8, 8, 16, 16), blocks=2)
    images, targets = chequered_crops(sampling.paper_placement, (90, 80), 51)
    trainer = fitting.Trainer(
        model, keras.optimizers.SGD(0.1, 0.9), lambda t, o: masked_loss(t, o, False)
    )
    trainer.train(tf.data.Dataset.from_tensors((images, targets)).repeat(80))
    predicted = fitting.predictor(model)(images)
    assert score_mask("", predicted[..., 0] > 0.5, targets[..., 0] > 127)["iou"] > 0.9
    card = BlocksCard(input_size=51, outputs=["block"], metres_per_pixel=0.1, turned_too=False)
    (tmp_path / "m.tflite").write_bytes(to_litert(model, card))
    assert np.abs(Segmenter.load(tmp_path / "m.tflite")._network(images) - predicted).max() < 1e-3


def test_the_paper_preset_trains_as_the_paper_did(block_records, tmp_path, monkeypatch):
    built = []
    narrow = partial(networks.paper_unet, (8, 8, 16, 16), blocks=1)  # the real one takes minutes
    monkeypatch.setattr(training, "paper_unet", lambda: built.append(narrow()) or built[0])
    budget = ["--preset", "paper", "--steps", 6, "--crop", 33]
    history = run_json("apklot train", block_records, "--out", tmp_path, *budget)["history"]
    assert [epoch["rate"] for epoch in history] == pytest.approx(
        [1e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    )
    settings = finished_run(tmp_path)["settings"]
    assert (settings["batch"], settings["momentum"], settings["optimizer"]) == (16, 0.9, "sgd")
    card = Segmenter.load(tmp_path).card
    assert built and (card.outputs, card.metres_per_pixel) == (["block"], 0.1)


def test_the_default_recipe_starts_from_the_imagenet_weights():
    try:
        published = load_file(hf_hub_download(mobilenet.PRETRAINED, "model.safetensors"))
    except OSError:
        unavailable("the ImageNet weights cannot be downloaded")
    model = training._preset_network(recipe_for("fast"), with_stalls=True)
    stem = model.get_layer("conv_stem").kernel.numpy()
    assert np.array_equal(stem[0, 2, 1], published["conv_stem.weight"][:, 1, 0, 2])
    last = model.get_layer("blocks.3.3.pw_proj-bn").moving_variance.numpy()
    assert np.array_equal(last, published["blocks.3.3.pw_proj.bn.running_var"])


def test_train_evaluate_and_export(block_records, tile, scene, tmp_path):
    budget = ["--steps", 75, "--crop", 64, "--batch", 4, "--no-pretrained"]
    history = run_json("apklot train", block_records, "--out", tmp_path / "run", *budget)["history"]
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]
    summary = run_json(
        "apklot evaluate", tmp_path / "run", block_records, "--out", tmp_path / "report"
    )
    assert (
        list(summary["iou"]) == ["mean", "std", "min", "median", "max"]
        and len(summary["images"]) == 2
    )
    assert (tmp_path / "report/box_plots.png").exists()
    run("export", tmp_path / "run", "--format", "savedmodel", "--out", tmp_path / "saved")
    images = read_image(tile)[None, :384, :384]
    expected = load_keras(tmp_path / "run")(images.astype("f4")).numpy()
    served = tf.saved_model.load(str(tmp_path / "saved")).signatures["serving_default"](
        images=images
    )
    assert np.abs(served["probabilities"] - expected).max() < 1e-4
    assert np.abs(Segmenter.load(tmp_path / "run")._network(images) - expected).max() < 1e-3
    assert "is for blocks" in refused(
        "predict", tile, "--model", tmp_path / "run", "--lot", scene.lot
    )


@pytest.mark.parametrize("shape", [(1, 1), (100, 1000), (384, 385), (901, 777)])
def test_tiles_blend_without_seams(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    card = BlocksCard(input_size=384, metres_per_pixel=0.2, outputs=["block"], turned_too=True)
    echo = Segmenter(lambda tiles: tiles[..., :1] / np.float32(255), card)
    assert np.array_equal(echo.probabilities(image, 0.2), image[..., :1])
    assert echo.mask(image, 0.1).shape == shape


def test_scores_are_per_image_and_skip_empty_unions():
    truth, nothing = np.array([[True, True, False, False]]), np.zeros((1, 4), bool)
    summary = summarise(
        [score_mask("a", np.roll(truth, 1), truth), score_mask("b", nothing, nothing)]
    )
    assert (summary["iou"]["mean"], summary["accuracy"]["mean"]) == pytest.approx((1 / 3, 0.75))


def test_segment_with_the_bundled_model(tile, apklot, tmp_path):
    assert sum(path.stat().st_size for path in BUNDLED_RUN.iterdir()) <= 5_000_000
    run("apklot segment", tile, "--out", tmp_path, "--metres-per-pixel", 0.1)
    mask_file = tmp_path / f"{tile.stem}.png"
    assert set(np.unique(read_image(mask_file))) == {0, 255}
    truth = read_mask(apklot / f"PASCAL_format/SegmentationClass/{tile.stem}.png")
    assert score_mask("", read_mask(mask_file), truth)["iou"] > 0.7
    polygons = json.loads(mask_file.with_suffix(".json").read_text())
    refilled = fill_outlines([np.array(s["points"]) - 0.5 for s in polygons["shapes"]], (400, 400))
    assert score_mask("", refilled, read_mask(mask_file))["iou"] > 0.95
    assert (tmp_path / polygons["imagePath"]).samefile(tile)
    assert "is an input" in refused("apklot segment", mask_file, "--out", tmp_path)


def test_stalls_are_found_and_written_as_a_lot(tile, apklot, tmp_path):
    run("apklot stalls", tile, "--metres-per-pixel", 0.1, "--out", tmp_path / "lot.json")
    centres = Lot.load(tmp_path / "lot.json").outlines.mean(axis=1)
    hits = [
        geometry.contains(stall, centres).sum()
        for stall in read_stalls(apklot / f"stalls/{tile.stem}.json")
    ]
    assert hits.count(1) >= 22 and len(centres) <= 33
    write_image(tmp_path / "field.png", np.full((300, 300, 3), (80, 120, 70), np.uint8))
    assert (
        run_json("apklot stalls", tmp_path / "field.png", "--out", tmp_path / "none.json")["spaces"]
        == 0
    )


@pytest.mark.parametrize(
    ("metres", "count"), [((2.7, 5.4), 1), ((3.6, 6.4), 1), ((8.1, 5.4), 3), ((2.7, 10.8), 2)]
)
def test_a_core_that_spans_several_stalls_is_cut(metres, count):
    stalls = _stalls_of(geometry.UNIT_SQUARE * (np.array(metres) - 0.9))
    assert geometry.signed_area(np.array(stalls)) == pytest.approx(
        [np.prod(metres) / count] * count
    )
