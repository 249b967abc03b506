"""The settings of a U-Net's training run."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from parksight_core.errors import ParksightError


@dataclass(frozen=True)
class BlocksRecipe:
    """`sgd` is the paper's: its rate falls tenfold on plateaus, and it ends below `min_rate`.

    `adamw` follows a cosine. `varied_crops` are at any heading and in any light, where the
    paper's are only flipped. No `metres_per_pixel` means the records' own.
    """

    preset: str
    steps: int
    crop: int
    optimizer: Literal["adamw", "sgd"]
    rate: float
    min_rate: float = 1e-6
    momentum: float = 0.9
    batch: int = 16
    metres_per_pixel: float | None = None
    varied_crops: bool = False
    jitter: bool = False
    pretrained: bool = False
    seed: int = 0
    deterministic: bool = True

    def __post_init__(self) -> None:
        if self.optimizer == "sgd" and self.min_rate > self.rate:
            raise ParksightError(
                f"the minimum rate, {self.min_rate:g}, is above the rate, {self.rate:g}"
            )

    @property
    def epoch_steps(self) -> int:
        """Steps between checkpoints. Plateaus are judged on them, so short runs need short ones."""
        return min(max(self.steps // (40 if self.optimizer == "sgd" else 15), 1), 500)

    @property
    def epochs(self) -> int:
        return math.ceil(self.steps / self.epoch_steps)

    @property
    def plateau_steps(self) -> int:
        """dlib's 5,000, or less if the budget could not otherwise reach the minimum rate."""
        return min(max(self.steps // 10, 1), 5000)


PRESETS = {
    "fast": BlocksRecipe(
        "fast", 2400, 192, "adamw", 2e-3, metres_per_pixel=0.16, varied_crops=True, pretrained=True
    ),
    "paper": BlocksRecipe("paper", 100_000, 227, "sgd", 0.01),
}


def recipe_for(preset: str, **changes: Any) -> BlocksRecipe:
    """A preset with every change that is not None."""
    if preset not in PRESETS:
        raise ParksightError(f"the preset is {preset!r}, not one of {', '.join(PRESETS)}")
    recipe = replace(PRESETS[preset], **{k: v for k, v in changes.items() if v is not None})
    return replace(recipe, pretrained=recipe.pretrained and PRESETS[preset].pretrained)
