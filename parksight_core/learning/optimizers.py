"""The optimiser that every model with an ImageNet encoder is trained with."""

from typing import Any

from parksight_core.learning.backend import keras


def warm_cosine_adamw(peak_rate: float, steps: int, weight_decay: float) -> Any:
    warmup = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        peak_rate / 20, steps - warmup, alpha=0.01, warmup_target=peak_rate, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer
