"""What the datasets lack, drawn into their crops: lorries, vans, motorcycles and passers-by.

The same things are also drawn beside spaces, and paint and patches in them, so that having been
drawn says nothing about a space's state.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.learning.lighting import blotches
from pklot_tf.general.scenes import CAR_HEIGHT_M, SPACE_M

_PANEL = 40
_PANEL_CORNERS = (geometry.UNIT_SQUARE * _PANEL - 0.5).astype(np.float32)
_FOOTPRINT = geometry.UNIT_SQUARE - 0.5
_DARK = np.array([22.0, 24, 28])


@dataclass(frozen=True)
class Canvas:
    """A crop to draw on in metres: x across the space from its middle, y along it, and z up."""

    crop: Array
    origin: Array
    axes: Array
    frame_to_crop: Array
    shadow: Array
    """Where the shadow of a point one metre up falls."""

    @classmethod
    def of(
        cls, crop: Array, window: Array, outline: Array, car_axes: Array, rng: np.random.Generator
    ) -> "Canvas":
        axes = car_axes / np.append(SPACE_M, CAR_HEIGHT_M)[:, None]
        # Towards a wide picture's edges, and from overhead, things lean in any direction.
        axes[2] += rng.normal(0, 0.1, 2) * np.linalg.norm(axes[0])
        to_square = np.linalg.inv(geometry.unit_square_to(window))
        to_crop = np.diag([len(crop), len(crop), 1]) @ to_square
        return cls(crop, outline.mean(axis=0), axes, to_crop, rng.normal(0, 0.25, 2) @ axes[:2])

    def moved(self, x: float, y: float, turn: float = 0, scale: float = 1) -> "Canvas":
        cos, sin = np.cos(turn), np.sin(turn)
        axes = scale * np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ self.axes
        return replace(self, origin=self.origin + [x, y] @ self.axes[:2], axes=axes)

    def pixels(self, points: Array, as_shadow: bool = False) -> Array:
        axes = np.vstack([self.axes[:2], self.shadow]) if as_shadow else self.axes
        mapped = geometry.homogeneous(self.frame_to_crop, self.origin + points @ axes)
        return np.clip(mapped[:, :2] / np.maximum(mapped[:, 2:], 0.2), -500, 500)

    def fill(self, points: Array, colour: Array) -> None:
        hull = cv2.convexHull(geometry.fixed_point(self.pixels(points)))
        cv2.fillConvexPoly(self.crop, hull, colour.tolist(), cv2.LINE_AA, 4)

    def tint(self, pixels: Array, colour: Array, strength: float, softness: float) -> None:
        mask = np.zeros(self.crop.shape[:2], np.uint8)
        hull = cv2.convexHull(geometry.fixed_point(pixels))
        cv2.fillConvexPoly(mask, hull, 255, cv2.LINE_AA, 4)
        cover = cv2.GaussianBlur(mask.astype(np.float32) * (strength / 255), (5, 5), softness)
        flat = np.full_like(self.crop, np.clip(colour, 0, 255))
        self.crop[:] = cv2.blendLinear(flat, self.crop, cover, 1 - cover)

    def cast_shadow(self, points: Array, rng: np.random.Generator) -> None:
        pixels = self.pixels(points * [1.08, 1.02, 1], as_shadow=True)
        self.tint(pixels, 0.5 * _DARK, rng.uniform(0.25, 0.8), rng.uniform(0.4, 1.5))

    def paste(self, panel: Array, corners: Array, rounded: bool = False) -> None:
        matrix = cv2.getPerspectiveTransform(
            _PANEL_CORNERS, self.pixels(corners).astype(np.float32) - 0.5
        )
        size = self.crop.shape[1::-1]
        warped = cv2.warpPerspective(panel, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        cover = cv2.warpPerspective(_ROUNDED if rounded else _SQUARE, matrix, size)
        self.crop[:] = cv2.blendLinear(warped, self.crop, cover, 1 - cover)


def _rounded_mask() -> Array:
    x, y = np.meshgrid(*[np.linspace(-1, 1, _PANEL, dtype=np.float32)] * 2)
    return np.clip((1 - x**4 - y**8) * 3, 0, 1)


_SQUARE, _ROUNDED = np.ones((_PANEL, _PANEL), np.float32), _rounded_mask()


def _level(width: float, length: float, z: float, y: float = 0) -> Array:
    """The corners of a level rectangle."""
    return np.column_stack([_FOOTPRINT * [width, length] + [0, y], np.full(4, z)])


def _paint(rng: np.random.Generator, white: float) -> Array:
    if rng.random() < white:
        return rng.uniform(175, 255) + rng.normal(0, 4, 3)
    if rng.random() < 0.5:
        return rng.uniform(20, 170) + rng.normal(0, 5, 3)
    return rng.uniform(15, 220, 3)


def _panel(colour: Array, rng: np.random.Generator, windows: bool = False) -> Array:
    """Sheet metal: a little dirty, perhaps ribbed, perhaps with hatches or lettering."""
    shade = 1 + rng.uniform(0, 0.05) * blotches(_PANEL, int(rng.integers(2, 9)), rng)
    if rng.random() < 0.35:
        ribs = shade if rng.random() < 0.6 else shade.T
        ribs[:: rng.integers(3, 9)] *= rng.uniform(0.8, 0.97)
    if rng.random() < 0.5:
        shade[[0, -1]] = shade[:, [0, -1]] = rng.uniform(0.6, 1.1)
    panel = shade[..., None] * colour.astype(np.float32)
    for _ in range(rng.choice([0, 0, 1, 2, 4])):
        (top, left), (height, width) = rng.integers(4, 30, 2), rng.integers(2, 13, 2)
        panel[top : top + height, left : left + width] = (colour + _paint(rng, 0.3)) / 2
    if windows:
        panel[4:18, 3:-3] = _DARK * rng.uniform(0.7, 3)
    return np.clip(panel, 0, 255).astype(np.uint8)


def _box(
    canvas: Canvas,
    bottom: Array,
    top: Array,
    colour: Array,
    rng: np.random.Generator,
    roof: Array | None = None,
    glazed: bool = False,
) -> None:
    """The sides that face the camera, then the roof."""
    facing = np.sign(geometry.signed_area(canvas.pixels(top)))
    for a, b in ((1, 0), (2, 1), (3, 2), (0, 3)):
        side = np.array([top[a], top[b], bottom[b], bottom[a]])
        if geometry.signed_area(canvas.pixels(side)) * facing > 1:
            canvas.paste(_panel(colour * rng.uniform(0.5, 0.95), rng, glazed), side)
    canvas.paste(_panel(colour, rng) if roof is None else roof, top)


def _lorry(canvas: Canvas, length: float, roofs: Sequence[Array], rng: np.random.Generator) -> None:
    """A van, a box lorry, a trailer or a bus."""
    is_van = length < 6
    width = rng.uniform(1.9, 2.2) if is_van else rng.uniform(2.2, 2.7)
    height = rng.uniform(1.8, 2.6) if is_van else rng.uniform(2.3, 3.5)
    cab = rng.uniform(1.2, 1.9) if rng.random() < 0.75 else 0
    colour = _paint(rng, white=0.65)
    canvas.cast_shadow(np.vstack([_level(width, length, z) for z in (0, height)]), rng)
    canvas.fill(np.vstack([_level(0.95 * width, 0.93 * length, z) for z in (0, 0.5)]), _DARK)
    roof = None
    if roofs and not is_van and rng.random() < 0.2:
        roof, cab = roofs[int(rng.integers(len(roofs)))], 0

    def draw_body() -> None:
        bottom, top = (_level(width, length - cab, z, cab / 2) for z in (0.45, height))
        _box(canvas, bottom, top, colour, rng, roof, glazed=rng.random() < 0.15)

    def draw_cab() -> None:
        paint = colour if is_van or rng.random() < 0.5 else _paint(rng, white=0.3)
        middle, cab_width = (cab - length) / 2, min(width, 2.1)
        bonnet = _level(cab_width, cab, 1.1, middle)
        _box(canvas, _level(cab_width, cab, 0.35, middle), bonnet, paint, rng)
        top = _level(0.88 * cab_width, 0.4 * cab, min(height, 2.1), middle + 0.3 * cab)
        glass = _level(0.95 * cab_width, 0.72 * cab, 1.1, middle + 0.14 * cab)
        canvas.fill(np.vstack([glass, top]), _DARK * rng.uniform(0.7, 3))
        canvas.fill(top, paint)

    cab_is_further = canvas.axes[1] @ canvas.axes[2] < 0
    parts = [draw_cab, draw_body] if cab_is_further else [draw_body, draw_cab]
    for draw in parts if cab else [draw_body]:
        draw()


def _blob(centre: Sequence[float], radii: Sequence[float], rng: np.random.Generator) -> Array:
    """Points on an ellipsoid."""
    directions = rng.standard_normal((14, 3))
    return centre + radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _motorcycle(canvas: Canvas, rng: np.random.Generator) -> None:
    colour = _paint(rng, white=0.15)
    canvas.cast_shadow(_blob((0, 0, 0.4), (0.3, 1, 0.5), rng), rng)
    for y in (-0.7, 0.7):
        canvas.fill(_blob((0, y, 0.3), (0.09, 0.36, 0.36), rng), _DARK)
    canvas.fill(_blob((0, 0, 0.45), (0.3, 0.65, 0.25), rng), _DARK * rng.uniform(1, 3))
    for y in (-0.45, 0.5):
        canvas.fill(_blob((0, y, 0.7), (0.27, 0.45, 0.25), rng), colour)
    for _ in range(rng.integers(4, 10)):  # chrome, lamps and trim
        x, y, z = rng.uniform((-0.25, -0.9, 0.3), (0.25, 0.9, 0.9))
        canvas.fill(_blob((x, y, z), (0.06, 0.16, 0.08), rng), _paint(rng, white=0.4))
    canvas.fill(_blob((0, 0.25, 0.85), (0.17, 0.45, 0.06), rng), _DARK * rng.uniform(0.7, 2))
    canvas.fill(_blob((0, -0.5, 1.05), (0.45, 0.06, 0.04), rng), _DARK * rng.uniform(0.7, 4))


def _car(canvas: Canvas, cars: Sequence[Array], rng: np.random.Generator) -> None:
    """A real one, from above; often made black."""
    car = cars[int(rng.integers(len(cars)))]
    if rng.random() < 0.4:
        car = cv2.convertScaleAbs(car, alpha=rng.uniform(25, 60) / max(car.mean(), 60))
    width, length = rng.uniform(1.9, 2.3), rng.uniform(4, 5.2)
    canvas.cast_shadow(np.vstack([_level(0.8 * width, 0.9 * length, z) for z in (0, 1)]), rng)
    canvas.paste(car, _level(width, length, 0.5), rounded=True)


def _person(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.cast_shadow(_blob((0, 0, 0.9), (0.25, 0.2, 0.9), rng), rng)
    for x in (-0.12, 0.12):
        canvas.fill(_blob((x, x, 0.45), (0.1, 0.12, 0.5), rng), _DARK * rng.uniform(1, 3))
    canvas.fill(_blob((0, 0, 1.15), (0.3, 0.18, 0.4), rng), _paint(rng, white=0.2))
    head = rng.uniform(0.15, 1) * np.array([215, 170, 140])
    canvas.fill(_blob((0, 0, 1.65), (0.11, 0.11, 0.13), rng), head)


def with_ground_marks(canvas: Canvas, rng: np.random.Generator) -> None:
    """Stains and puddles, a mended patch, hatching or a painted sign: none takes a space."""
    kind = rng.choice(["stains", "patch", "hatching", "sign"], p=[0.4, 0.2, 0.15, 0.25])
    paint = np.array([235, 230, rng.choice([70, 230])])
    if kind == "stains":
        for _ in range(rng.integers(1, 4)):
            x, y, radius = rng.uniform((-0.7, -1.8, 0.2), (0.7, 1.8, 0.9))
            stain = canvas.pixels(_blob((x, y, 0), (radius, 1.4 * radius, 0), rng))
            canvas.tint(stain, _DARK * rng.choice([1, 1, 8]), rng.uniform(0.15, 0.6), 1.5)
    elif kind == "patch":
        colour = _DARK if rng.random() < 0.5 else rng.uniform(30, 190, 3)
        patch = _level(rng.uniform(1.5, 2.6), rng.uniform(2, 5.2), 0)
        canvas.tint(canvas.pixels(patch), colour, rng.uniform(0.15, 0.4), 0.5)
    elif kind == "hatching":
        for y in np.arange(-1.8, 2, rng.uniform(0.7, 1.3)):
            stripe = canvas.moved(0, y, 0.5).pixels(_level(2.5, 0.1, 0))
            canvas.tint(stripe, paint, 0.5, 0.5)
    else:
        sign = canvas.moved(0, rng.uniform(-1.5, 1.5))
        if rng.random() < 0.5:
            sign.tint(sign.pixels(_level(1.5, 1.6, 0)), np.array([40, 100, 200]), 0.7, 0.5)
        stroke = sign.pixels(rng.uniform(-0.55, 0.55, (6, 3)) * [1, 1, 0])
        points = [geometry.fixed_point(stroke)]
        cv2.polylines(canvas.crop, points, False, (0.85 * paint).tolist(), 1, cv2.LINE_AA, 4)


def with_passers_by(canvas: Canvas, rng: np.random.Generator) -> None:
    for _ in range(rng.integers(1, 3)):
        _person(canvas.moved(*rng.uniform((-1.4, -2.5, 0), (1.4, 2.5, 6.3))), rng)


@dataclass(frozen=True, eq=False)
class Fleet:
    """Draws vehicles. `cars` and `long_vehicles` are real ones from above, and may be none."""

    cars: Sequence[Array]
    long_vehicles: Sequence[Array]

    def park_in(self, canvas: Canvas, overhead: bool, rng: np.random.Generator) -> None:
        """Take the space with a vehicle, which may take its neighbours too."""
        self._park(canvas, overhead, rng, side=0)

    def park_beside(self, canvas: Canvas, overhead: bool, rng: np.random.Generator) -> None:
        """Take a neighbouring space, unless that would hide the middle of this one."""
        before = canvas.crop.copy()
        self._park(canvas, overhead, rng, side=int(rng.choice([-1, 1])))
        middle = slice(len(before) * 3 // 8, len(before) * 5 // 8)
        if np.mean(cv2.absdiff(before, canvas.crop)[middle, middle] > 12) > 0.2:
            canvas.crop[:] = before

    def _park(self, canvas: Canvas, overhead: bool, rng: np.random.Generator, side: int) -> None:
        x, turn = side * rng.uniform(2.5, 3), np.pi * rng.integers(2)
        careless = 0.25 if side else 1
        if overhead and self.cars and rng.random() < 0.25:
            dx, y, skew = careless * rng.uniform(-1, 1, 3) * (1.1, 1.2, 0.6)
            _car(canvas.moved(x + dx, y, turn + skew), self.cars, rng)
        elif rng.random() < 0.25:
            # Larger than life in a bay that was marked out for motorcycles.
            scale = rng.uniform(1.05, 1.4) if rng.random() < 0.5 else rng.uniform(1.6, 2.6)
            dx, y, skew = careless * rng.uniform(-1, 1, 3) * (0.5, 1 / scale, 0.5 / scale)
            _motorcycle(canvas.moved(x + dx, y, turn + skew, scale), rng)
        elif rng.random() < (0.5 if overhead else 0.25):  # across the row, or across the end of it
            length = rng.uniform(6, 16)
            y = side * rng.uniform(4, 5) + rng.uniform(-1.5, 1.5) * careless
            across = canvas.moved(rng.uniform(-1, 1) * (length / 2 - 1.2), y, turn + np.pi / 2)
            _lorry(across.moved(0, 0, rng.normal(0, 0.1)), length, self.long_vehicles, rng)
        else:
            length = rng.uniform(4.6, 6) if rng.random() < 0.5 else rng.uniform(6, 14)
            dx, skew = careless * rng.normal(0, (0.25, 0.05))
            y = rng.uniform(-1, 1) * (length / 2 - 1.8)
            _lorry(canvas.moved(x + dx, y, turn + skew), length, self.long_vehicles, rng)
