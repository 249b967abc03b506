"""The settings of a U-Net's training run."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """With a `min_rate`, training is the paper's: SGD whose rate falls tenfold on plateaus.

    Without one it is AdamW on a cosine. No `metres_per_pixel` means the records' own.
    """

    preset: str
    steps: int
    crop: int
    rate: float
    min_rate: float | None = None
    batch: int = 16
    metres_per_pixel: float | None = None
    jitter: bool = False
    pretrained: bool = False
    seed: int = 0

    @property
    def epoch_steps(self) -> int:
        """Steps between checkpoints. Plateaus are judged on them, so short runs need short ones."""
        return min(max(self.steps // (40 if self.min_rate else 15), 1), 500)

    @property
    def plateau_steps(self) -> int:
        """dlib's 5,000, or less if the budget could not otherwise reach the minimum rate."""
        return min(max(self.steps // 10, 1), 5000)


PRESETS = {
    "fast": Recipe("fast", 2400, crop=192, rate=2e-3, metres_per_pixel=0.16, pretrained=True),
    "paper": Recipe("paper", 100_000, crop=227, rate=0.01, min_rate=1e-6),
}


def recipe_for(preset: str, **changes: Any) -> Recipe:
    """A preset with every change that is not None."""
    recipe = replace(PRESETS[preset], **{k: v for k, v in changes.items() if v is not None})
    return replace(recipe, pretrained=recipe.pretrained and PRESETS[preset].pretrained)
