"""Which network stands behind a model's corrections."""

from dataclasses import replace
from pathlib import Path

from parksight_core.errors import ParksightError
from parksight_core.litert import read_model
from parksight_core.runs import LITERT_FILE, finished_run
from pklot_tf.classifier import BUNDLED_RUN, Classifier, bundled_classifier

BUNDLED_SETTING = "bundled_network"


def camera_model(run: Path) -> Classifier:
    """A camera's own run. One made from the bundled model moves on with it, corrections and all."""
    if finished_run(run).get("settings", {}).get(BUNDLED_SETTING):
        return replace(bundled_classifier(), file=run / LITERT_FILE)
    return Classifier.load(run)


def network_file_of(classifier: Classifier) -> Path:
    if classifier.network is bundled_classifier().network:
        return BUNDLED_RUN / LITERT_FILE
    if classifier.file is None:
        raise ParksightError("only a model that was loaded from a file can be adapted")
    return classifier.file


def is_bundled(classifier: Classifier) -> bool:
    files = network_file_of(classifier), BUNDLED_RUN / LITERT_FILE
    return len({read_model(file)[1]["sha256"] for file in files}) == 1
