"""The peer for training: the paper's network and recipe as anyone would write them in Keras."""

import json
import sys
from pathlib import Path

import numpy as np

from parksight_core.crops import CropRule
from parksight_core.learning.backend import keras
from parksight_core.learning.export import load_keras
from parksight_core.learning.records import Records
from pklot_tf.paper.recipe import PaperRecipe
from pklot_tf.records.pipeline import balanced_split
from pklot_tf.records.reading import load_samples


def network():
    layers, decay = keras.layers, {"kernel_regularizer": keras.regularizers.L2(2.5e-4)}
    return keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            layers.Rescaling(1 / 127.5, -1),
            layers.Conv2D(32, 3, padding="same", activation="relu", **decay),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu", **decay),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu", **decay),
            layers.Flatten(),
            layers.Dense(64, "relu", **decay),
            layers.Dense(2, "softmax", **decay),
        ]
    )


def fit(model, samples, epochs, **options):
    model.compile(
        keras.optimizers.SGD(1e-3, 0.9), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    rates = keras.callbacks.LearningRateScheduler(lambda epoch: PaperRecipe(epochs).rate_at(epoch))
    model.fit(samples.crops, samples.labels, 32, epochs, verbose=0, callbacks=[rates], **options)


def samples_of(records, camera, split):
    return load_samples(Records.open(records, "occupancy"), camera, split, CropRule("polygon"))


def train(records, out, epochs):
    samples, model = samples_of(records, "PUCPR", "train"), network()
    training, validation = (samples[part] for part in balanced_split(samples.labels, 0))
    fit(model, training, int(epochs), validation_data=(validation.crops, validation.labels))
    model.save(out)


def grid(records, out, base, sizes, runs):
    saved = Path(out).with_suffix(".keras")
    model = network()
    model.set_weights(load_keras(Path(base)).get_weights())
    model.save(saved)
    pool, rng = samples_of(records, "UFPR05", "train"), np.random.default_rng(0)
    tests = [samples_of(records, camera, "test") for camera in ("UFPR05", "PUCPR")]
    rows = []
    for size in map(int, sizes.split(",")):
        for _ in range(int(runs)):
            model = keras.saving.load_model(saved, compile=False)
            fit(model, pool[rng.choice(len(pool), size, replace=False)], 5)
            rows.append([size, *(model.evaluate(t.crops, t.labels, verbose=0)[1] for t in tests)])
    Path(out).write_text(json.dumps(rows))


if __name__ == "__main__":
    {"train": train, "grid": grid}[sys.argv[1]](*sys.argv[2:])
