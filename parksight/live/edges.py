"""Match two small grey pictures by the directions of their edges, which outlast the light.

Kerbs and painted lines run the same way by day and under infrared, even where light and dark swap.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.images import resize

_THUMBNAIL_PIXELS = 320 * 180
SIGNIFICANT = 5.5
"""Standard deviations above what other shifts score. Unrelated views seldom reach this."""

_CAPTION_BAND = 0.08  # of the height, at top and bottom, where cameras print a name and a clock
_FARTHEST_SHIFT = 0.2  # of each side
_FAR_HANDICAP, _CHANCE_RIDGE = 1.5, 1.0
_TILES, _FEWEST_TILES, _SIGNIFICANT_IN_TILE = 3, 4, 4.0
_CELLS, _OVERLAY_CORRELATION, _KEPT_SHARES = 16, 0.5, (0.9, 0.97)


@dataclass(frozen=True, eq=False)
class EdgeMatch:
    """`matrix` maps the first picture's pixels to the second's; `tiles` of nine bear it out."""

    matrix: Array
    strength: float
    tiles: int


def thumbnail_size(frame_wh: Size) -> Size:
    scale = np.sqrt(_THUMBNAIL_PIXELS / (frame_wh[0] * frame_wh[1]))
    width, height = (max(round(side * scale / 4), 8) * 4 for side in frame_wh)
    return width, height


def thumbnail(picture: Array, size_wh: Size) -> Array:
    """Small and grey."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture
    return resize(grey, size_wh)


def without_captions(picture: Array) -> Array:
    """A view of the rows between the bands. A printed clock matches itself in any scene."""
    band = round(_CAPTION_BAND * len(picture))
    return picture[band:-band]


def _directions(grey: Array) -> Array:
    """Each pixel's edge as a vector at twice its angle, so that light-to-dark equals dark-to-light.

    Its length is near one on any clear edge, and near zero on flat ground.
    """
    smooth = cv2.GaussianBlur(np.sqrt(grey.astype(np.float32) + 8), (0, 0), 1)
    x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    energy = x * x + y * y
    energy += 2 * np.median(energy[::3, ::3]) + 1e-4
    return cv2.merge([(x * x - y * y) / energy, 2 * x * y / energy])


def edge_field(grey: Array) -> Array:
    """Directions less their neighbourhood's, since all car parks are alike in the broad."""
    directions = _directions(grey)
    field = np.zeros_like(directions)
    without_captions(field)[:] = without_captions(directions - cv2.blur(directions, (11, 11)))
    return field


def _correlations(first: Array, second: Array) -> Array:
    """For every shift of the first onto the second, with no shift in the middle."""
    product = cv2.mulSpectrums(cv2.dft(second), cv2.dft(first), 0, conjB=True)
    return np.fft.fftshift(cv2.idft(product, flags=cv2.DFT_SCALE)[..., 0])


def _ridge_height(scores: Array, x: int, y: int) -> float:
    """What a peak owes to a straight kerb, which matches itself anywhere along its length."""
    angles, steps = np.linspace(0, np.pi, 36, endpoint=False), np.r_[-24:-5, 6:25]
    xs, ys = (np.outer(along(angles), steps).round().astype(int) for along in (np.cos, np.sin))
    lines = scores[(y + ys) % scores.shape[0], (x + xs) % scores.shape[1]]
    return max(float(lines.mean(axis=1).max()) - _CHANCE_RIDGE, 0)


def _best_shift(first: Array, second: Array) -> tuple[Array, float]:
    """The shift to a fraction of a pixel, and how far it stands out from the others."""
    scores = _correlations(first, second)
    scores /= scores.std() + 1e-6
    middle = np.array(size_of(scores)) // 2
    across, down = (_FARTHEST_SHIFT * 2 * middle).astype(int)
    ys, xs = np.ogrid[-down : down + 1, -across : across + 1]
    # Far shifts are many, so one of them scores well by luck more often than a near one does.
    handicap = _FAR_HANDICAP * np.sqrt(np.hypot(xs / across, ys / down))
    _, strength, _, peak = cv2.minMaxLoc(scores[middle[1] + ys, middle[0] + xs] - handicap)
    x, y = middle - (across, down) + peak
    before, after = scores[[y, y - 1], [x - 1, x]], scores[[y, y + 1], [x + 1, x]]
    fraction = (after - before) / (2 * (2 * scores[y, x] - before - after) + 1e-6)
    return (x, y) - middle + fraction.clip(-0.5, 0.5), strength - _ridge_height(scores, x, y)


def _translation(shift: Array) -> Array:
    return np.array([[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]])


def _moved(field: Array, matrix: Array) -> Array:
    return cv2.warpAffine(field, matrix[:2], size_of(field))


def _without_overlays(first: Array, second: Array) -> Array:
    """The second field, less the few places where it is all but the same as the first.

    A caption or a smudge on the lens agrees with itself, whatever the camera points at. The
    ground under another light never agrees so well, and under the same light much of it does.
    """

    def in_cells(a: Array, b: Array) -> Array:
        products = cv2.transform(a * b, np.ones((1, 2)))
        return cv2.resize(products, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)

    norms = np.sqrt(in_cells(first, first) * in_cells(second, second))
    correlations = in_cells(first, second) / (norms + 1e-6)
    limit = np.clip(_OVERLAY_CORRELATION, *np.quantile(correlations, _KEPT_SHARES))
    kept = (correlations <= limit).astype(np.float32)
    return second * cv2.resize(kept, size_of(second), interpolation=cv2.INTER_NEAREST)[..., None]


def _match_from(first: Array, second: Array, start: Array) -> tuple[Array, float]:
    shift, strength = _best_shift(_moved(first, start), second)
    return _translation(shift) @ start, strength


def _turn_and_zoom(first: Array, second: Array) -> tuple[Array | None, int]:
    """From the shifts of single tiles: what is left to do, and how many tiles agree on it."""
    height, width = (side // _TILES for side in first.shape[:2])
    centres, shifts = [], []
    for row, column in np.ndindex(_TILES, _TILES):
        tile = np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        shift, strength = _best_shift(first[tile], second[tile])
        if strength >= _SIGNIFICANT_IN_TILE:
            centres.append([(column + 0.5) * width, (row + 0.5) * height])
            shifts.append(shift)
    if len(centres) < _FEWEST_TILES:
        return None, 0
    matrix, agreeing = cv2.estimateAffinePartial2D(
        np.array(centres), np.add(centres, shifts), ransacReprojThreshold=1.0
    )
    if matrix is None or agreeing.sum() < _FEWEST_TILES:
        return None, 0
    return np.vstack([matrix, [0, 0, 1]]), int(agreeing.sum())


def match_edges(first: Array, second: Array) -> EdgeMatch:
    """The best small move between two edge fields of one size, however weak."""
    second = _without_overlays(first, second)
    matrix, strength = _match_from(first, second, np.eye(3))
    start = matrix if strength >= SIGNIFICANT else np.eye(3)
    rest, tiles = _turn_and_zoom(_moved(first, start), second)
    if rest is not None:
        refined, refined_strength = _match_from(first, second, rest @ start)
        if refined_strength > strength:
            return EdgeMatch(refined, refined_strength, tiles)
    return EdgeMatch(matrix, strength, tiles)


def layout_agreement(first: Array, second: Array) -> float:
    """The correlation of two thumbnails' broad shapes, such as cars standing in the same places."""
    fields = []
    for grey in (first, second):
        small = cv2.resize(grey, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
        directions = without_captions(_directions(small))
        centred = directions - directions.mean(axis=(0, 1))
        fields.append(centred / (np.linalg.norm(centred) + 1e-6))
    scores = _correlations(*fields)
    x, y = np.array(size_of(scores)) // 2
    reach = min(x, y) // 5
    return float(scores[y - reach : y + reach + 1, x - reach : x + reach + 1].max())


def largest_step(matrix: Array, size_wh: Size) -> float:
    """How far the matrix takes any corner of a picture, as a share of its width."""
    corners = geometry.frame_corners(size_wh)
    return float(np.abs(geometry.transform(matrix, corners) - corners).max() / size_wh[0])
