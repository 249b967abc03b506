"""A synthetic car park, drawn from above or through a camera. Lengths are in metres."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from apklot_tf.camera.pose import CameraPose
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.learning.lighting import blotches

METRES_PER_PIXEL = 0.1
PLAN_SIDE = 400
_STALL = np.array([2.7, 5.2])
_DETAIL = 3  # a camera sees the ground drawn this much finer than the satellite does
_PAINTS = [
    (232, 232, 235),
    (32, 34, 40),
    (165, 170, 176),
    (170, 32, 36),
    (36, 68, 140),
    (92, 96, 102),
]
_CAR = np.array(
    [[-1, -0.85], [-0.7, -1], [0.7, -1], [1, -0.85], [1, 0.85], [0.7, 1], [-0.7, 1], [-1, 0.85]]
)
_LIGHT = {"Sunny": 1.08, "Cloudy": 0.92, "Rainy": 0.72}


def _fill(picture: Array, outline: Array, colour: Array | tuple[int, ...]) -> None:
    hull = cv2.convexHull(geometry.fixed_point(outline))
    cv2.fillConvexPoly(picture, hull, tuple(map(float, colour)), cv2.LINE_AA, 4)


@dataclass(frozen=True, eq=False)
class CarPark:
    """`stalls` are corners in the pixels of the view from above."""

    stalls: Array
    ground: Array

    @classmethod
    def random(cls, seed: int, degrees: float = 0) -> "CarPark":
        rng = np.random.default_rng(seed)
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))

        def placed(points: Array) -> Array:
            return points @ [[cos, sin], [-sin, cos]] / METRES_PER_PIXEL + PLAN_SIDE / 2

        corners = [(x, y) for y in (-13.7, -2.5, 2.7) for x in (np.arange(10) - 5) * _STALL[0]]
        stalls = placed(np.array(corners)[:, None] + geometry.UNIT_SQUARE * _STALL)
        side = PLAN_SIDE * _DETAIL
        ground = np.full((side, side, 3), (88, 118, 68), np.uint8)
        asphalt = placed(geometry.box_corners(np.array([-16.5, -14.5]), np.array([16.5, 14])))
        _fill(ground, asphalt * _DETAIL, rng.uniform(100, 135) + np.array([0, 1, 4]))
        lines = np.vstack([stalls[:, [0, 3]], stalls[:, [1, 2]], stalls[20:, [0, 1]]]) * _DETAIL
        cv2.polylines(
            ground, list(geometry.fixed_point(lines)), False, (215,) * 3, 2, cv2.LINE_AA, 4
        )
        for _ in range(260):  # shrubs, which give a moved camera something to match
            centre = rng.uniform(0, side, 2)
            if cv2.pointPolygonTest((asphalt * _DETAIL).astype("f4"), centre.tolist(), True) < -25:
                green = (rng.uniform(0.4, 1.4) * np.array([60, 100, 48])).tolist()
                cv2.circle(ground, centre.astype(int).tolist(), int(rng.integers(5, 24)), green, -1)
        wear = sum(amount * blotches(side, n, rng) for n, amount in ((9, 3), (70, 2), (400, 2.5)))
        return cls(stalls, np.clip(ground + np.expand_dims(wear, -1), 0, 255).astype(np.uint8))

    def from_above(self, occupied: Array, rng: np.random.Generator) -> Array:
        picture = cv2.resize(self.ground, (PLAN_SIDE, PLAN_SIDE), interpolation=cv2.INTER_AREA)
        for stall in self.stalls[occupied]:
            _draw_car(picture, stall, lambda height: np.eye(3), rng)
        return picture

    def outlines_from(self, pose: CameraPose) -> Array:
        return geometry.transform(pose.matrix(METRES_PER_PIXEL), self.stalls)

    def from_camera(
        self,
        pose: CameraPose,
        occupied: Array,
        rng: np.random.Generator,
        weather: str = "Cloudy",
        vehicles: Array | None = None,
    ) -> Array:
        """`vehicles` numbers each stall's car, so that every camera draws the same one."""

        def at_height(height: float) -> Array:
            return replace(pose, height_m=pose.height_m - height).matrix(METRES_PER_PIXEL)

        matrix = at_height(0) @ np.diag([1 / _DETAIL, 1 / _DETAIL, 1])
        picture = cv2.warpPerspective(
            self.ground, matrix, pose.image_size, borderValue=(88, 118, 68)
        )
        taken = np.flatnonzero(occupied)
        distances = np.linalg.norm(self.stalls[taken].mean(axis=1) - pose.position, axis=1)
        for index in taken[np.argsort(-distances)]:
            own_rng = rng if vehicles is None else np.random.default_rng(vehicles[index])
            _draw_car(picture, self.stalls[index], at_height, own_rng)
        noise = rng.standard_normal((*picture.shape[:2], 1), np.float32) * 2
        light = np.float32(_LIGHT[weather] * rng.uniform(0.92, 1.08))
        return np.clip(picture * light + noise, 0, 255).astype(np.uint8)


def _draw_car(
    picture: Array, stall: Array, at_height: Callable[[float], Array], rng: np.random.Generator
) -> None:
    axes = geometry.edges(stall)[:2] / _STALL[:, None] * [[1], [rng.choice([-1, 1])]]
    centre = stall.mean(axis=0) + rng.normal(0, 0.13, 2) @ axes
    half = np.array([0.9, rng.uniform(2.0, 2.3)])
    paint = np.clip(_PAINTS[rng.integers(len(_PAINTS))] + rng.normal(0, 5, 3), 0, 255)

    def part(
        height: float, scale: tuple[float, float], shift: tuple[float, float] = (0, 0)
    ) -> Array:
        return geometry.transform(at_height(height), centre + (_CAR * half * scale + shift) @ axes)

    _fill(picture, part(0, (1.14, 1.06), (0.12, 0)), (46, 48, 54))
    _fill(picture, np.vstack([part(0.25, (1, 1)), part(0.8, (1, 1))]), 0.68 * paint)
    for wheel in ((-0.85, -1.35), (0.85, -1.35), (-0.85, 1.35), (0.85, 1.35)):
        _fill(picture, np.vstack([part(z, (0.12, 0.15), wheel) for z in (0.05, 0.5)]), (18, 18, 20))
    _fill(picture, part(0.85, (0.98, 0.98)), paint)
    for lamp in ((-0.6, -0.93 * half[1]), (0.6, -0.93 * half[1])):
        _fill(picture, part(0.8, (0.24, 0.05), lamp), (240, 240, 225))
    roof = part(1.4, (0.74, 0.36), (0, 0.42))
    _fill(picture, np.vstack([part(0.88, (0.88, 0.62), (0, 0.3)), roof]), (30, 42, 54))
    _fill(picture, roof, np.minimum(1.1 * paint + 6, 255))
