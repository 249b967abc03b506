import json
import math
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import A, B, contents, process, refused, run, run_json
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pklot_tf
from parksight_core.crops import CropRule
from parksight_core.learning import devices, fitting
from parksight_core.learning.backend import keras, tf
from parksight_core.learning.export import load_keras
from parksight_core.learning.records import Records
from parksight_core.runs import finished_run
from pklot_tf import scores
from pklot_tf.classifier import Classifier
from pklot_tf.paper import network
from pklot_tf.paper.recipe import PaperRecipe
from pklot_tf.records.pipeline import augmented, balanced_split, pool_batches
from pklot_tf.records.reading import load_samples

BOXES = ["--camera", A, "--annotation", "box", "--augment", "--epochs", 3]


def weights(folder):
    return np.concatenate([w.ravel() for w in load_keras(folder).get_weights()])


def test_the_network_and_recipe_are_the_papers():
    model = network.three_conv()
    assert model.count_params() == 158_914
    assert list(map(PaperRecipe(epochs=3).rate_at, range(3))) == pytest.approx([1e-3, 7.5e-4, 5e-4])
    labels = np.array([0] * 50 + [1] * 200)
    train, validation = balanced_split(labels, seed=0)
    assert np.bincount(labels[train]).tolist() == [40, 40]
    assert np.bincount(labels[validation]).tolist() == [10, 10] and not set(train) & set(validation)


def test_weight_decay_is_the_classic_kind():
    model = network.three_conv()
    before = model.get_weights()[0]
    trainer = fitting.Trainer(model, keras.optimizers.SGD(1.0, 0.9), lambda _, out: 0 * out[:, 0])
    trainer.train(pool_batches(np.zeros((64, 32, 32, 3), "u1"), np.zeros(64, int), 32, 0, 0))
    decay = 5e-4  # two steps; the second has the first's momentum too
    assert np.allclose(model.get_weights()[0], before * ((1 - decay) ** 2 - 0.9 * decay), rtol=1e-6)


def test_training_runs_the_papers_batches_and_momentum_with_keras_callbacks(records, tmp_path):
    class Spy(keras.callbacks.Callback):
        steps = 0

        def on_train_batch_end(self, batch, logs):
            self.steps += 1

        def on_epoch_end(self, epoch, logs):
            self.logs, self.momentum = logs, self.model.optimizer.momentum
            self.model.stop_training = epoch == 1

    metrics = pklot_tf.train(records, tmp_path, [A], callbacks=[spy := Spy()])
    assert len(metrics["history"]) == 2 and spy.momentum == 0.9
    assert spy.steps == 2 * math.ceil(metrics["training_samples"] / 32)
    assert spy.logs["val_loss"] == metrics["history"][-1]["validation_loss"]


def test_augmentation_varies_by_crop_and_repeats_by_seed():
    crops = np.tile(np.arange(32, dtype="u1")[None, None, :, None] * 6 + 30, (32, 32, 1, 3))

    def batch(seed):
        return augmented(crops, [seed, 0]).numpy()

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

    def interrupted(recipe, epoch, rate_at=PaperRecipe.rate_at):
        if epoch == 2:
            raise KeyboardInterrupt
        return rate_at(recipe, epoch)

    with monkeypatch.context() as patch:
        patch.setattr(PaperRecipe, "rate_at", interrupted)
        refused("pklot train", records, *BOXES, "--out", broken)
        before = contents(whole)
        refused("pklot train", records, *BOXES, "--seed", 1, "--out", whole, "--overwrite")
        assert contents(whole) == before
    assert "interrupted" in refused("pklot evaluate", broken, records)
    assert "other settings" in refused("pklot train", records, *BOXES, "--seed", 1, "--out", broken)
    with np.load(broken / "checkpoint.npz") as saved:
        stored = dict(saved)
    assert stored["seconds"] > 0
    np.savez(broken / "checkpoint.npz", **stored | {"seconds": 1000})
    assert "Resuming after epoch 2" in run("pklot train", records, *BOXES, "--out", broken).stderr
    assert np.array_equal(weights(whole), weights(broken))
    assert 1000 < finished_run(broken)["metrics"]["seconds"] < 1100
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


def test_early_stopping_keeps_the_best_weights_across_an_interruption(tmp_path):
    losses, seen = iter([3.0, 1.0, 2.0, None, 2.0, 0.0]), []

    def fit():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(2, "softmax")])
        trainer = fitting.Trainer(model, keras.optimizers.SGD(0.1), network.label_loss)

        def validate():
            if (loss := next(losses)) is None:
                raise KeyboardInterrupt
            seen.append(model.get_weights()[-1])
            return {"validation_loss": loss}

        batches = pool_batches(np.zeros((4, 1), "u1"), np.zeros(4, int), 4, 0, 0)
        stopping = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
        return model, fitting.fit(tmp_path, trainer, 9, lambda _: batches, validate, [stopping])

    with pytest.raises(KeyboardInterrupt):
        fit()
    model, history = fit()
    assert len(history) == 4 and np.array_equal(model.get_weights()[-1], seen[1])


TWO_DEVICES = """
import sys
from parksight_core.learning.backend import tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from parksight_core.learning.devices import strategy
"""
MIRRORED = f"""{TWO_DEVICES}
assert strategy().num_replicas_in_sync == 2
from parksight.cli import main
main(sys.argv[1:])
"""
WORKER = f"""{TWO_DEVICES}
from parksight_core.learning import fitting
from parksight_core.learning.backend import keras
with strategy().scope():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    trainer = fitting.Trainer(model, keras.optimizers.SGD(), lambda _, outputs: outputs[:, 0])
trainer.train(tf.data.Dataset.from_tensors(([[1]], [1])))
print(model.weights[0].value.device[-5:], strategy().num_replicas_in_sync, flush=True)
sys.stdin.read()
"""


def test_two_mirrored_devices_train_like_one(records, trained, tmp_path):
    options = ["--camera", A, "--annotation", "polygon", "--epochs", "40", "--out", tmp_path]
    subprocess.run(
        [sys.executable, "-c", MIRRORED, "pklot", "train", records, *options], check=True
    )
    assert np.abs(weights(tmp_path) - weights(trained)).max() < 5e-3


def test_each_worker_takes_one_device_of_its_own(tmp_path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    options["env"] = os.environ | {"PARKSIGHT_WORKER": "1", "TMPDIR": str(tmp_path)}
    with (
        process(sys.executable, "-c", WORKER, **options) as first,
        process(sys.executable, "-c", WORKER, **options) as second,
    ):
        assert {first.stdout.readline(), second.stdout.readline()} == {"CPU:0 1\n", "CPU:1 1\n"}


def test_a_gpu_gets_one_lane_and_determinism_only_if_asked(monkeypatch):
    asked = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind])
    monkeypatch.setattr(tf.config.experimental, "enable_op_determinism", lambda: asked.append(1))
    fitting.seed_everything(0, deterministic=False)
    assert devices.share_cores(2) == 1 and not asked
    fitting.seed_everything(0)
    assert asked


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


def test_a_litert_export_keeps_an_adapted_runs_corrections(trained, scene, tmp_path):
    (tmp_path / "labels.csv").write_text("frame,space,state\nnorth.jpg,1,empty\n")
    labelled = ["--lot", scene.lot, "--labels", tmp_path / "labels.csv", "--model", trained]
    run("adapt", scene.folder, *labelled, "--out", tmp_path / "run")
    run("export", tmp_path / "run", "--format", "litert", "--int8", "--out", tmp_path / "m.tflite")
    line = run_json("predict", scene.picture, "--lot", scene.lot, "--model", tmp_path / "m.tflite")
    assert (scene.states()[0], line["spaces"][0]["state"]) == ("occupied", "empty")


def test_damaged_newer_and_code_bearing_models_are_named(trained, records, tmp_path, monkeypatch):
    from parksight_core import cards, litert

    whole, bad = (trained / "model.tflite").read_bytes(), tmp_path / "bad.tflite"
    with monkeypatch.context() as patch:
        patch.setattr(cards, "MODEL_VERSION", 2)
        newer = litert.with_card(b"flatbuffer", Classifier.load().card)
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
