"""A camera's pose, and the homography from satellite pixels to camera pixels that it implies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, reading
from parksight_core.files import read_json


@dataclass(frozen=True)
class CameraPose:
    """A pinhole camera over flat ground.

    `position` is the satellite pixel below it. Heading runs clockwise from the satellite
    image's top, tilt down from the horizon, and roll clockwise as seen from behind.
    """

    image_size: Size
    position: tuple[float, float]
    height_m: float
    heading_degrees: float
    tilt_degrees: float
    fov_degrees: float
    roll_degrees: float = 0.0

    def __post_init__(self) -> None:
        if not (self.height_m > 0 and 0 < self.fov_degrees < 180 and min(self.image_size) > 0):
            raise ParksightError("height_m and image_size must be above 0, fov_degrees in 0..180")

    @classmethod
    def load(cls, path: Path) -> "CameraPose":
        with reading(path, "camera parameters"):
            pose = cls(**read_json(path))
            if not np.isfinite(pose.matrix(1.0)).all():
                raise ValueError("a value is not a number")
            return pose

    def matrix(self, metres_per_pixel: float | tuple[float, float]) -> Array:
        heading, tilt, roll = np.radians(
            [self.heading_degrees, self.tilt_degrees, self.roll_degrees]
        )
        # The world's x is the image's right, y its bottom, and z points into the ground.
        ahead = np.array([np.sin(heading), -np.cos(heading), 0])
        forward = np.cos(tilt) * ahead + [0, 0, np.sin(tilt)]
        right = np.array([np.cos(heading), np.sin(heading), 0])
        down = np.cross(forward, right)
        cos, sin = np.cos(roll), np.sin(roll)
        rotation = np.array([cos * right + sin * down, cos * down - sin * right, forward])
        width, height = self.image_size
        focal = width / 2 / np.tan(np.radians(self.fov_degrees) / 2)
        lens = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        x, y = self.position
        across, down_m = np.broadcast_to(metres_per_pixel, 2)
        ground = np.array(
            [[across, 0, -x * across], [0, down_m, -y * down_m], [0, 0, self.height_m]]
        )
        matrix = lens @ rotation @ ground
        return matrix / (abs(matrix[2, 2]) or 1)
