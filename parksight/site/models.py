"""The models that a site's cameras share."""

import threading
from pathlib import Path

from parksight.site.settings import CameraSettings
from parksight_core.files import file_stamps
from parksight_core.litert import BUNDLED
from parksight_core.runs import LITERT_FILE, is_finished
from pklot_tf.adapt.networks import camera_model
from pklot_tf.classifier import Classifier


def model_files(camera: CameraSettings) -> list[Path]:
    """The files whose change gives the camera another model."""
    if camera.model == BUNDLED:
        return []
    path = Path(camera.model or camera.folder / "model")
    return [path] if path.is_file() else [path / LITERT_FILE, path / "run.json"]


class Models:
    """Loads each model once, and again when its file has changed."""

    def __init__(self) -> None:
        self._loaded: dict[str, tuple[object, Classifier]] = {}
        self._lock = threading.Lock()

    def of(self, camera: CameraSettings) -> Classifier:
        own = camera.folder / "model"
        model = camera.model or (str(own) if is_finished(own) else BUNDLED)
        stamps = [] if model == BUNDLED else file_stamps(model_files(camera))
        with self._lock:
            if model not in self._loaded or self._loaded[model][0] != stamps:
                classifier = Classifier.load(model) if model != str(own) else camera_model(own)
                self._loaded[model] = stamps, classifier
            return self._loaded[model][1]
