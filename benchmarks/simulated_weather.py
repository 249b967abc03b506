"""Weather for tests, laid over whole frames. It shares no code with training's, on purpose.

Each kind takes an RGB frame, a severity from 0 to 1 and a random generator.
"""

import cv2
import numpy as np


def _bytes(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def _grey(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None].astype(np.float32)


def _grain(image, sigma, rng):
    return sigma * rng.standard_normal((*image.shape[:2], 1), np.float32)


def _distances(image, x, y):
    """From a point given in shares of the frame, in frame widths."""
    height, width = image.shape[:2]
    rows, columns = np.ogrid[:height, :width]
    return (np.hypot(columns - x * width, rows - y * height) / width).astype(np.float32)[..., None]


def contrast(image, severity, rng):
    """Severity 0.7 leaves 30% of the contrast."""
    return cv2.convertScaleAbs(image, alpha=1 - severity, beta=severity * image.mean())


def fog(image, severity, rng):
    """Thicker towards the top of the frame, which is further away."""
    depth = np.linspace(1.5, 0.5, len(image), dtype=np.float32)[:, None, None]
    through = np.exp(-3 * severity * depth)
    return _bytes(through * image + (1 - through) * 205 + _grain(image, 1.5, rng))


def greyscale(image, severity, rng):
    return _bytes((1 - severity) * image + severity * _grey(image))


def sodium(image, severity, rng):
    lit = _grey(image) * np.float32([1, 0.62, 0.12])
    return _bytes((1 - severity) * image + severity * 0.8 * lit + _grain(image, 2, rng))


def dusk(image, severity, rng):
    return _bytes(np.float32(0.03**severity) * image + _grain(image, 3 * severity, rng))


def infrared(image, severity, rng):
    """A spotlight that burns the middle of the frame and barely reaches its corners."""
    beam = (1 + severity) * np.exp(-9 * severity * _distances(image, 0.5, 0.6) ** 2)
    return _bytes(_grey(image) * beam + _grain(image, 5 * severity, rng)).repeat(3, axis=2)


def glare(image, severity, rng):
    halo = 1 + (_distances(image, *rng.uniform(0.2, 0.8, 2)) / (0.25 * severity)) ** 2
    return _bytes(image + np.float32([400, 380, 320]) * severity / halo)


def snow(image, severity, rng):
    flakes = (rng.random(image.shape[:2]) < 0.02 * severity).astype(np.float32)
    streaks = cv2.GaussianBlur(flakes, (5, 11), 0.9, sigmaY=2.2)[..., None]
    return _bytes((1 - 0.5 * severity) * image + 110 * severity + 1400 * streaks)


def drops(image, severity, rng):
    height, width = image.shape[:2]
    wet = np.zeros((height, width), np.uint8)
    for x, y, radius in rng.uniform(
        (0, 0, 0.01), (width, height, 0.045), (round(110 * severity), 3)
    ):
        axes = int(radius * width), int(1.25 * radius * width)
        cv2.ellipse(wet, (int(x), int(y)), axes, 0, 0, 360, 255, -1)
    share = cv2.blur(wet, (9, 9)).astype(np.float32) / 255
    return cv2.blendLinear(cv2.blur(image, (width // 40,) * 2), image, share, 1 - share)


def defocus(image, severity, rng):
    return cv2.stackBlur(image, (2 * round(severity**2 * image.shape[1] / 30) + 1,) * 2)


def leaf(image, severity, rng):
    """Close to the lens, with a midrib and veins."""
    height, width = image.shape[:2]
    centre, turn = rng.uniform(0.3, 0.7, 2) * (width, height), rng.uniform(0, np.pi)
    rows, columns = np.ogrid[:height, :width]
    offset = ((columns - centre[0] + 1j * (rows - centre[1])) * np.exp(1j * turn)).astype("c8")
    along, across = (
        offset.real / (0.6 * severity * width),
        abs(offset.imag) / (0.6 * severity * width),
    )
    share = np.clip(40 * (0.5 * (1 - along**2) - across), 0, 1)[..., None]
    veins = 1 + 0.3 * np.cos(18 * (along - across)) ** 16 + 0.4 * np.exp(-60 * across)
    blade = veins[..., None] * np.float32([52, 84, 30]) + _grain(image, 3, rng)
    return _bytes(share * blade + (1 - share) * image)


WEATHER = {
    contrast: (0.7, 0.85, 0.95),
    greyscale: (1,),
    sodium: (1,),
    fog: (0.4, 0.7, 1),
    dusk: (0.3, 0.65, 1),
    infrared: (0.5, 1),
    glare: (0.5, 1),
    snow: (0.5, 1),
    drops: (0.4, 1),
    defocus: (0.35, 0.6, 1),
    leaf: (0.5, 1),
}
