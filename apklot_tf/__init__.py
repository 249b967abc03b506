"""Where are the parking blocks? After Hurst-Tarrab et al., Applied Sciences 10(15), 2020."""

from typing import TYPE_CHECKING

from parksight_core.lazy import imported_on_use

if TYPE_CHECKING:
    from apklot_tf.records.pipeline import dataset as dataset
    from apklot_tf.training.training import train as train

TASK = "blocks"
APKLOT_METRES_PER_PIXEL = 0.1407

__getattr__ = imported_on_use(
    __name__, dataset="apklot_tf.records.pipeline", train="apklot_tf.training.training"
)
