import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import A, B, contents, refused, run, run_json
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from parksight_core.crops import CropRule
from parksight_core.learning import fitting
from parksight_core.learning.backend import keras
from parksight_core.learning.export import load_keras
from parksight_core.learning.optimizers import FusedAdam
from parksight_core.learning.records import Records
from pklot_tf import scores
from pklot_tf.classifier import Classifier
from pklot_tf.paper import network, training
from pklot_tf.records.pipeline import epoch_batches
from pklot_tf.records.reading import load_samples

BOXES = ["--camera", A, "--annotation", "box", "--augment", "--epochs", 3]


def weights(folder):
    return np.concatenate([w.ravel() for w in load_keras(folder).get_weights()])


def test_the_network_and_recipe_are_the_papers():
    model = network.three_conv()
    assert model.count_params() == 158_914
    assert [training.rate_at(epoch, 3) for epoch in range(3)] == pytest.approx([1e-3, 7.5e-4, 5e-4])
    labels = np.array([0] * 50 + [1] * 200)
    train, validation = training.balanced_split(labels, seed=0)
    assert np.bincount(labels[train]).tolist() == [40, 40]
    assert np.bincount(labels[validation]).tolist() == [10, 10] and not set(train) & set(validation)


def test_weight_decay_is_the_classic_kind():
    model = network.three_conv()
    before = model.get_weights()[0]
    trainer = fitting.Trainer(model, keras.optimizers.SGD(1.0, 0.9), lambda _, out: 0 * out[:, 0])
    trainer.train(epoch_batches(np.zeros((64, 32, 32, 3), "u1"), np.zeros(64, int), 0, 0))
    decay = 5e-4  # two steps; the second has the first's momentum too
    assert np.allclose(model.get_weights()[0], before * ((1 - decay) ** 2 - 0.9 * decay), rtol=1e-6)


def test_fused_adam_takes_the_same_steps_as_kerass():
    rng, results = np.random.default_rng(0), []
    gradients = rng.standard_normal((5, 3, 4), np.float32)
    for kind in (FusedAdam, keras.optimizers.AdamW):
        weight, optimizer = keras.Variable(np.ones((3, 4), "f4")), kind(0.1, weight_decay=0.05)
        for gradient in gradients:
            optimizer.apply([keras.ops.convert_to_tensor(gradient)], [weight])
        results.append(weight.numpy())
    assert np.allclose(*results, atol=1e-5) and np.abs(results[0] - 1).max() > 0.1


def test_augmentation_varies_by_crop_and_repeats_by_seed():
    crops = np.tile(np.arange(32, dtype="u1")[None, None, :, None] * 6 + 30, (32, 32, 1, 3))

    def batch(seed):
        return next(iter(epoch_batches(crops, np.zeros(32, int), seed, 0, True)))[0].numpy()

    assert np.array_equal(batch(1), batch(1)) and not np.array_equal(batch(1), batch(2))
    slopes = batch(1)[:, 16, 24, 0] - batch(1)[:, 16, 8, 0]
    assert 6 < (slopes < 0).sum() < 26 and np.ptp(np.abs(slopes)) > 20


def test_scores_against_hand_worked_values():
    result = scores.score(np.array([0, 0, 0, 1]), np.array([0.1, 0.2, 0.7, 0.7]))
    assert result["confusion"] == [[2, 1], [0, 1]]
    assert [result[k] for k in ("accuracy", "balanced_accuracy", "auc")] == pytest.approx(
        [0.75, 5 / 6, 5 / 6]
    )
    assert scores.score(np.array([1]), np.array([0.9]))["auc"] is None


def test_a_run_holds_everything_and_has_learned(trained, records):
    record = json.loads((trained / "run.json").read_text())
    assert record["settings"]["seed"] == 0 and "tensorflow" in record["versions"]
    tags = EventAccumulator(str(trained / "logs")).Reload().Tags()["tensors"]
    assert {"loss", "validation_accuracy", "sample crops", "confusion matrix"} <= set(tags)
    result = run_json("pklot evaluate", trained, records)["cameras"][A]
    assert result["accuracy"] > 0.9 and result["samples"] == 360
    assert sum(part["samples"] for part in result["weather"].values()) == 360


def test_an_interrupted_run_resumes_to_the_same_weights(records, tmp_path, monkeypatch):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    run("pklot train", records, *BOXES, "--out", whole)

    def interrupted(crops, labels, seed, epoch, augment):
        if epoch == 2:
            raise KeyboardInterrupt
        return epoch_batches(crops, labels, seed, epoch, augment)

    with monkeypatch.context() as patch:
        patch.setattr(training, "epoch_batches", interrupted)
        refused("pklot train", records, *BOXES, "--out", broken)
        before = contents(whole)
        refused("pklot train", records, *BOXES, "--seed", 1, "--out", whole, "--overwrite")
        assert contents(whole) == before
    assert "interrupted" in refused("pklot evaluate", broken, records)
    assert "other settings" in refused("pklot train", records, *BOXES, "--seed", 1, "--out", broken)
    assert "Resuming after epoch 2" in run("pklot train", records, *BOXES, "--out", broken).stderr
    assert np.array_equal(weights(whole), weights(broken))
    run("pklot train", records, *BOXES, "--seed", 1, "--out", whole, "--overwrite")
    assert not np.array_equal(weights(whole), weights(broken))
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "broken"}


def test_nothing_is_overwritten_unasked(trained, records, tmp_path):
    assert "--overwrite" in refused("pklot train", records, *BOXES, "--out", trained)
    (tmp_path / "thesis.tex").write_text("")
    assert "not a run folder" in refused(
        "pklot train", records, *BOXES, "--out", tmp_path, "--overwrite"
    )
    assert "not a SavedModel" in refused(
        "export", trained, "--format", "savedmodel", "--out", tmp_path
    )


def test_early_stopping_keeps_the_best_weights(tmp_path):
    model, seen = network.three_conv(), []
    trainer = fitting.Trainer(model, training.paper_optimizer(), network.label_loss)

    def validate():
        seen.append(model.get_weights()[-1])
        return {"bad": [3.0, 1.0, 2.0, 2.0, 0.0][len(seen) - 1]}

    batches = epoch_batches(np.zeros((4, 32, 32, 3), "u1"), np.zeros(4, int), 0, 0)
    history = fitting.fit(tmp_path, trainer, 5, lambda _: batches, validate, lambda e: e["bad"], 2)
    assert len(history) == 4 and np.array_equal(model.get_weights()[-1], seen[1])


MIRRORED = """
import sys
from parksight_core.learning.backend import tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from parksight_core.learning.fitting import strategy
assert strategy().num_replicas_in_sync == 2
from parksight.cli import main
main(sys.argv[1:])
"""


def test_two_mirrored_devices_train_like_one(records, trained, tmp_path):
    options = ["--camera", A, "--annotation", "polygon", "--epochs", "40", "--out", tmp_path]
    subprocess.run(
        [sys.executable, "-c", MIRRORED, "pklot", "train", records, *options], check=True
    )
    assert np.abs(weights(tmp_path) - weights(trained)).max() < 5e-3


def test_adapting_on_two_mirrored_devices_matches_one(trained, scene, tmp_path):
    options = ["adapt", scene.folder, "--lot", scene.lot, "--model", trained, "--out"]
    subprocess.run([sys.executable, "-c", MIRRORED, *options, tmp_path / "two"], check=True)
    run(*options, tmp_path / "one")
    one, two = (weights(tmp_path / name) - weights(trained) for name in ("one", "two"))
    assert np.abs(one - two).sum() < 0.2 * np.abs(one).sum()


def test_finetune_reports_both_cameras_and_the_guard_halves_the_change(trained, records, tmp_path):
    options = ["pklot finetune", trained, records, "--camera", B, "--samples", 300, "--out"]
    result = run_json(*options, tmp_path / "paper")
    assert result["before"] == run_json("pklot evaluate", trained, records)
    assert result["after"] == run_json("pklot evaluate", tmp_path / "paper", records)
    assert result["after"]["cameras"][B]["accuracy"] > result["before"]["cameras"][B]["accuracy"]
    run(*options, tmp_path / "guarded", "--guard")
    halfway = (weights(trained) + weights(tmp_path / "paper")) / 2
    assert np.allclose(weights(tmp_path / "guarded"), halfway, atol=1e-6)
    assert "only 360" in refused(*options, tmp_path / "x", "--samples", 361)


FRESH = """
import sys, numpy as np, tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
crops, results = np.load("crops.npy"), {}
serve = tf.saved_model.load("saved").signatures["serving_default"]
results["saved"] = serve(crops=tf.constant(crops, tf.uint8))["probabilities"].numpy()
for name in ("float", "int8"):
    assert b"Flex" not in open(f"{name}.tflite", "rb").read()
    model = Interpreter(f"{name}.tflite")
    model.resize_tensor_input(model.get_input_details()[0]["index"], crops.shape)
    model.allocate_tensors()
    model.set_tensor(model.get_input_details()[0]["index"], crops)
    model.invoke()
    results[name] = model.get_tensor(model.get_output_details()[0]["index"])
np.savez("results.npz", **results)
"""


def test_exports_agree_with_keras_in_a_fresh_process(trained, records, tmp_path):
    run("export", trained, "--format", "savedmodel", "--out", tmp_path / "saved")
    run("export", trained, "--format", "litert", "--out", tmp_path / "float.tflite")
    run("export", trained, "--format", "litert", "--int8", "--out", tmp_path / "int8.tflite")
    crops = load_samples(Records.open(records, "occupancy"), A, "test", CropRule("polygon")).crops
    np.save(tmp_path / "crops.npy", crops)
    subprocess.run([sys.executable, "-c", FRESH], cwd=tmp_path, check=True)
    expected = load_keras(trained)(crops.astype("f4")).numpy()
    with np.load(tmp_path / "results.npz") as results:
        for name, tolerance in (("saved", 1e-5), ("float", 1e-4), ("int8", 0.05)):
            assert np.abs(results[name] - expected).max() < tolerance, name
    assert Classifier.load(tmp_path / "int8.tflite").rule == CropRule("polygon")
    assert (tmp_path / "int8.tflite").stat().st_size < (
        tmp_path / "float.tflite"
    ).stat().st_size / 3


def test_damaged_newer_and_code_bearing_models_are_named(trained, records, tmp_path, monkeypatch):
    from parksight_core import litert

    whole, bad = (trained / "model.tflite").read_bytes(), tmp_path / "bad.tflite"
    with monkeypatch.context() as patch:
        patch.setattr(litert, "MODEL_VERSION", 2)
        newer = litert.with_card(b"flatbuffer", {})
    for content, cause in (
        (whole[:9999], "damaged"),
        (whole[:9999] + b"xx" + whole[10001:], "checksum"),
        (newer, "newer"),
    ):
        bad.write_bytes(content)
        assert cause in refused("pklot evaluate", bad, records)
    copy = shutil.copytree(trained, tmp_path / "run")
    keras.Sequential([keras.Input((2,)), keras.layers.Lambda(lambda x: x)]).save(
        copy / "model.keras"
    )
    assert "holds code" in refused(
        "export", copy, "--format", "savedmodel", "--out", tmp_path / "s"
    )
