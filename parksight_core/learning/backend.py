"""TensorFlow and Keras, imported quietly. Everything else takes them from here."""

import os

from parksight_core.console import native_output_hidden
from parksight_core.errors import ParksightError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # twice the speed; off by default on some CPUs
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # workers share a GPU

with native_output_hidden():
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    tf.config.list_physical_devices()  # the search for GPUs is noisy too

    import keras

if keras.backend.backend() != "tensorflow":
    raise ParksightError(
        f"Keras is running on {keras.backend.backend()}; set KERAS_BACKEND=tensorflow"
    )

__all__ = ["keras", "tf"]
