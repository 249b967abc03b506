"""TensorFlow and Keras, imported quietly. Everything else takes them from here."""

import gc
import os
from importlib.util import find_spec

from parksight_core.console import native_output_hidden
from parksight_core.errors import ParksightError

if find_spec("tensorflow") is None:
    raise ParksightError("this command needs TensorFlow: in Parksight's folder, run pip install .")

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # twice the speed; off by default on some CPUs
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # workers share a GPU

# These imports make 700,000 objects that live for ever. Collecting among them, now and at
# exit, would take a quarter of a short command's time.
gc.disable()
with native_output_hidden():
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    tf.config.list_physical_devices()  # the search for GPUs is noisy too
gc.freeze()
gc.enable()

__all__ = ["keras", "tf"]
