"""The public tf.data datasets."""

import os
import sys
from collections import Counter

import numpy as np
import pytest
from helpers import A, B, completed

import apklot_tf
import pklot_tf
from parksight_core.crops import CropRule
from parksight_core.errors import ParksightError
from parksight_core.learning.backend import keras
from parksight_core.learning.records import Records
from pklot_tf.records import pipeline
from pklot_tf.records.reading import load_samples


def examples(dataset):
    return [
        (picture.tobytes(), target.tobytes())
        for batch in dataset.as_numpy_iterator()
        for picture, target in zip(*batch, strict=True)
    ]


def stored(records, camera, split, size=32):
    opened = Records.open(records, "occupancy")
    samples = load_samples(opened, camera, split, CropRule("polygon", size))
    return [(c.tobytes(), s.tobytes()) for c, s in zip(samples.crops, samples.labels, strict=True)]


@pytest.mark.parametrize("size", [32, 64])
def test_each_crop_comes_once_with_its_label_in_a_new_order_each_epoch(records, size):
    dataset = pklot_tf.dataset(records, size=size)
    expected = stored(records, A, "train", size) + stored(records, B, "train", size)
    first, second = examples(dataset), examples(dataset)
    assert len(expected) == 720 and len(expected[0][0]) == 3 * size**2 and len(dataset) == 23
    assert Counter(first) == Counter(second) == Counter(expected) and first != second
    assert examples(pklot_tf.dataset(records, size=size)) == first
    assert examples(pklot_tf.dataset(records, [B], "test", size=size)) == stored(
        records, B, "test", size
    )


@pytest.mark.parametrize("size", [32, 48])
def test_the_papers_subsets_are_balanced_and_share_nothing(records, size):
    training, validation = (
        examples(pklot_tf.dataset(records, size=size, subset=subset))
        for subset in ("training", "validation")
    )
    rarer = min(Counter(label for _, label in examples(pklot_tf.dataset(records))).values())
    assert list(Counter(label for _, label in validation).values()) == [rarer // 5] * 2
    assert list(Counter(label for _, label in training).values()) == [rarer - rarer // 5] * 2
    assert not set(training) & set(validation)


def test_a_window_smaller_than_the_records_still_mixes_their_shards(records, monkeypatch):
    monkeypatch.setattr(pipeline, "_WINDOW_BYTES", 0)
    monkeypatch.setattr(pipeline, "_LEAST_WINDOW", 128)
    of_first_camera = set(stored(records, A, "train"))
    early = examples(pklot_tf.dataset(records).take(2))
    assert 20 < sum(example in of_first_camera for example in early) < 44


def test_plain_fit_takes_both_datasets(records, block_records):
    layers = keras.layers
    crops = keras.Sequential(
        [keras.Input((32, 32, 3)), layers.Flatten(), layers.Dense(2, "softmax")]
    )
    crops.compile("adam", "sparse_categorical_crossentropy")
    crops.fit(pklot_tf.dataset(records, [A], augment=True), epochs=2, verbose=0)
    assert int(crops.optimizer.iterations) == 2 * 12
    blocks = keras.Sequential(
        [keras.Input((None, None, 3)), layers.Conv2D(1, 1, activation="sigmoid")]
    )
    blocks.compile("adam", "binary_crossentropy")
    blocks.fit(apklot_tf.dataset(block_records), epochs=2, verbose=0)
    blocks.fit(apklot_tf.dataset(block_records, crop=32, steps=3, jitter=True), verbose=0)
    assert int(blocks.optimizer.iterations) == 2 * 4 + 3


def test_each_tile_comes_once_and_crops_differ(block_records):
    images, masks = next(iter(apklot_tf.dataset(block_records, "test")))
    assert images.shape == (1, 400, 400, 3) and set(np.unique(masks)) == {0, 1}
    tiles = examples(apklot_tf.dataset(block_records))
    assert len(tiles) == len(set(tiles)) == 4
    crops = apklot_tf.dataset(block_records, crop=64, batch=8, steps=5)
    assert len(set(examples(crops) + examples(crops))) == 80


def test_wrong_arguments_are_named(records, block_records):
    for call, cause in [
        (lambda: pklot_tf.dataset(records, ["NOPE"]), "no camera NOPE"),
        (lambda: pklot_tf.dataset(records, split="valid"), "no camera has valid"),
        (lambda: pklot_tf.dataset(records, annotation="circle"), "circle"),
        (lambda: apklot_tf.dataset(block_records, "val"), "no val images"),
    ]:
        with pytest.raises(ParksightError, match=cause):
            call()


IMPORTS = """
import gc, os, sys
import apklot_tf, pklot_tf
assert "tensorflow" not in sys.modules
import pklot_tf.classifier, apklot_tf.segmenter
assert not any(".learning" in name for name in sys.modules)
before = gc.get_threshold()
pklot_tf.train
assert "KERAS_BACKEND" not in os.environ
assert gc.get_threshold() == before and not gc.get_freeze_count()
"""


def test_importing_the_library_leaves_the_users_process_alone():
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    result = completed(sys.executable, "-c", IMPORTS, env=environment)
    assert result.returncode == 0, result.stderr
