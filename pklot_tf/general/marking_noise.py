"""Every way of marking a space, and of parking in it badly."""

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array

HABITS = {"polygon": 0.48, "box": 0.11, "part of the car": 0.3, "click": 0.11}


def as_marked(
    outlines: Array, axes: Array, clicks: Array, exact: Array, rng: np.random.Generator
) -> Array:
    """Each outline as someone with a random habit, and a less than steady hand, would mark it.

    Squares and clicks go where the car would be seen. Spaces that need an `exact` mark, as when
    a neighbour's car is all that shows in an empty one, are always polygons.
    """
    count, side = len(outlines), np.sqrt(geometry.signed_area(outlines))

    def on_the_car(across: float, along: float) -> Array:
        place = rng.uniform([-across, -along, 0.1], [across, along, 0.7], (count, 3))
        return outlines.mean(axis=1) + (place[..., None] * axes).sum(axis=1)

    habits = np.where(exact, 0, rng.choice(len(HABITS), count, p=list(HABITS.values())))
    marked = np.stack(
        [
            outlines,
            geometry.bounding_boxes(outlines),
            geometry.squares(on_the_car(0.12, 0.33), side * rng.uniform(0.4, 1.1, count)),
            geometry.squares(on_the_car(0.08, 0.15), clicks),
        ]
    )[habits, np.arange(count)]
    # Slips are measured within the true space, so that they never land on a neighbour.
    slip = np.clip(rng.normal(0, 0.06, (count, 2, 1)), -0.18, 0.18)
    shift = (slip * axes[:, :2]).sum(axis=1, keepdims=True)
    marked = geometry.grown(marked, np.exp(rng.normal(0, 0.11, (count, 1, 1)))) + shift
    shortest = np.linalg.norm(geometry.edges(marked), axis=-1).min(axis=1)[:, None, None]
    shaky = marked + shortest * rng.normal(0, 0.05, (count, 4, 2))
    return np.where(geometry.is_convex(shaky)[:, None, None], shaky, marked)


def moved_aside(outlines: Array, axes: Array, rng: np.random.Generator) -> Array:
    """Spaces moved under their cars, which then straddle a side or stick out."""
    shares = rng.uniform(-1, 1, (len(outlines), 2, 1)) * [[0.4], [0.28]]
    return outlines + (shares * axes[:, :2]).sum(axis=1, keepdims=True)
