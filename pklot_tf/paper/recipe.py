"""The paper's settings for training and fine-tuning. A grid cell's key covers all of them."""

from dataclasses import dataclass

import numpy as np

from pklot_tf import BATCH, MAX_EPOCHS


@dataclass(frozen=True)
class PaperRecipe:
    """SGD with a rate that falls in a straight line, until `patience` epochs bring no gain."""

    epochs: int = MAX_EPOCHS
    augment: bool = False
    seed: int = 0
    batch: int = BATCH
    first_rate: float = 1e-3
    last_rate: float = 5e-4
    momentum: float = 0.9
    patience: int = 5
    deterministic: bool = True

    def rate_at(self, epoch: int) -> float:
        ends = [0, max(self.epochs - 1, 1)]
        return float(np.interp(epoch, ends, [self.first_rate, self.last_rate]))
