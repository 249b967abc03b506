"""Adam, for networks of many small layers."""

from typing import Any

from parksight_core.learning.backend import keras, tf


class FusedAdam(keras.optimizers.Adam):  # type: ignore[misc]
    """Keras's Adam on TensorFlow's own kernel: one operation for each weight, not some twenty.

    With a hundred weights, those took up to a fifth of each step, and seconds to compile.
    """

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        step = tf.cast(self.iterations + 1, tf.float32)
        self._powers = tf.unstack(tf.pow([self.beta_1, self.beta_2], step))
        super().apply(grads, trainable_variables)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self._powers[0],
            beta2_power=self._powers[1],
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


def warm_cosine_adamw(peak_rate: float, steps: int, weight_decay: float) -> Any:
    """The optimiser that both sides fine-tune their encoder with."""
    warmup = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        peak_rate / 20, steps - warmup, alpha=0.01, warmup_target=peak_rate, warmup_steps=warmup
    )
    optimizer = FusedAdam(schedule, weight_decay=weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer
