"""A researcher's network, from the guide's first line to its last."""

import csv
import re
import runpy
import shlex
from contextlib import chdir

import pytest
from helpers import ROOT, A, B, invoke, refused, run, run_json

from apklot_tf.segmenter import Segmenter
from pklot_tf.classifier import Classifier

OWN_LAYERS = """
import keras
from keras import layers

class Halve(layers.Layer):
    def call(self, x):
        return x / 2

def crops():
    scaled = [keras.Input((24, 24, 3)), layers.Lambda(lambda x: x / 128), Halve()]
    return keras.Sequential([*scaled, layers.Flatten(), layers.Dense(2, "softmax")])

def blocks():
    last = layers.Conv2D(1, 1, activation="sigmoid")
    return keras.Sequential([keras.Input((48, 48, 3)), Halve(), last])

def logits():
    return keras.Sequential([keras.Input((24, 24, 3)), layers.Flatten(), layers.Dense(2)])

def grey():
    return keras.Sequential([keras.Input((24, 24, 1)), Halve()])

def broken():
    return 1 / 0
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN_LAYERS)
    return lambda function: ["--network", f"{tmp_path / 'own.py'}:{function}"]


def test_the_guide(records, scene, tmp_path, monkeypatch):
    text = (ROOT / "docs/networks.md").read_text().replace("PUCPR", A).replace("UFPR05", B)
    text = text.replace("tfrecords/pklot", str(records))
    network, script = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    (tmp_path / "mine.py").write_text(network)
    (tmp_path / "script.py").write_text(script)
    matrix, *others = (shlex.split(line) for line in re.findall(r"^parksight (.+)", text, re.M))
    short = {"matrix": ["--epochs", 6], "grid": ["--epochs", 6], "train": ["--epochs", 2]}
    monkeypatch.syspath_prepend(tmp_path)
    with chdir(tmp_path):
        run(*matrix, *short["matrix"])
        report = (tmp_path / "reports/mine/report.html").read_text()
        assert "Table III" in report and "mine.py:small_convnet" in report
        rows = csv.DictReader((tmp_path / "reports/mine/results.csv").read_text().splitlines())
        assert float(next(rows)["accuracy"]) > 0.8
        for words in others:
            run(*words, *short.get(words[1], []))
        runpy.run_path("script.py")
        assert "0 of 2" in run(*matrix, *short["matrix"], "--dry-run").stdout
        (tmp_path / "mine.py").write_text(network.replace("0.2", "0.3"))
        assert "2 of 2" in run(*matrix, *short["matrix"], "--dry-run").stdout
    assert len((tmp_path / "epochs.csv").read_text().splitlines()) == 1 + 3
    assert Classifier.load(tmp_path / "runs/tuned").rule.size == 48
    line = run_json(
        "predict", scene.picture, "--lot", scene.lot, "--model", tmp_path / "runs/tuned"
    )
    assert len(line["spaces"]) == 30


def test_layers_of_ones_own_are_rebuilt_only_from_the_file_named(own, records, tmp_path):
    options = ["--camera", A, "--annotation", "box", "--epochs", 1, "--out", tmp_path / "run"]
    run("pklot train", records, *options, *own("crops"))
    tune = ["pklot finetune", tmp_path / "run", records, "--camera", B, "--samples", 9]
    assert "--network" in refused(*tune, "--out", tmp_path / "tuned")
    result = run_json(*tune, "--out", tmp_path / "tuned", "--epochs", 1, *own("crops"))
    assert result["after"]["overall"]["samples"] == 720
    export = ["export", tmp_path / "tuned", "--format", "savedmodel", "--out", tmp_path / "saved"]
    assert "not of own.py:blocks" in refused(*export, *own("blocks"))
    run(*export, *own("crops"))


def test_a_block_network_of_fixed_size_goes_through_the_grid(own, block_records, tmp_path):
    only = ["--only", "0j-16b-0.01l-0.00001r", "--steps", 2]
    run("apklot grid", block_records, "--out", tmp_path / "grid", *only, *own("blocks"))
    assert "own.py:blocks" in (tmp_path / "grid/report.html").read_text()
    assert Segmenter.load(next(tmp_path.glob("grid/runs/*"))).card.input_size == 48


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("logits", "must give probabilities"),
        ("blocks", "P(empty) and P(occupied)"),
        ("grey", "(None, 24, 24, 1)"),
        ("broken", "own.py, line 24: ZeroDivisionError"),
        ("typo", "has no function typo"),
        ("", "FILE.py:FUNCTION"),
    ],
)
def test_a_wrong_network_is_named_and_leaves_nothing(own, records, tmp_path, function, cause):
    options = ["--camera", A, "--annotation", "box", "--out", tmp_path / "run"]
    assert cause in invoke("pklot train", records, *options, *own(function)).stderr
    assert not (tmp_path / "run").exists()
