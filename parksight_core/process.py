"""Settings for a process that Parksight owns: the command line, or one of its workers."""

import atexit
import gc
import os


def configure_own_process() -> None:
    """Never call this from library code, whose process is the user's."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Importing TensorFlow makes 700,000 objects that live for ever. Collecting among them at
    # the usual pace, and again at exit, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
