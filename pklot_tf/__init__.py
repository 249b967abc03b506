"""Is each space empty or occupied? After "Evaluation of Different Annotation
Strategies for Deployment of Parking Spaces Classification Systems"."""

from typing import TYPE_CHECKING

from parksight_core.lazy import imported_on_use

if TYPE_CHECKING:
    from pklot_tf.paper.training import train as train
    from pklot_tf.records.pipeline import dataset as dataset

TASK = "occupancy"
ANNOTATIONS = ("polygon", "box", "square")
STATES = ("empty", "occupied")
BATCH = 32
MAX_EPOCHS = 30
FINE_TUNING_EPOCHS = 5

__getattr__ = imported_on_use(
    __name__, dataset="pklot_tf.records.pipeline", train="pklot_tf.paper.training"
)
