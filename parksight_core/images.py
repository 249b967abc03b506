"""Pictures in and out. In memory a picture is always 8-bit RGB."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError
from parksight_core.files import read_bytes, write_bytes
from parksight_core.headroom import need_room
from parksight_core.limits import MAX_IMAGE_BYTES, MAX_PIXELS, MAX_SIDE

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")

# Our own errors say what is wrong; the decoders' chatter would only bury them.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
warnings.filterwarnings("ignore", module=r"PIL\.")


def check_pixels(size_wh: Size, source: object) -> None:
    width, height = size_wh
    if width * height > MAX_PIXELS or max(size_wh) > MAX_SIDE:
        raise ParksightError(
            f"{source}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels "
            f"and {MAX_SIDE:,} a side"
        )


def check_rgb(image: Array) -> None:
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        got = f"{image.dtype} {image.shape}"
        raise ParksightError(f"expected a uint8 array of (height, width, 3), got {got}")


def decode_image(content: bytes, source: object, flags: int = cv2.IMREAD_COLOR_RGB) -> Array:
    """Decode upright, by EXIF. The header is checked first, so a huge picture costs nothing."""
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as header:
            check_pixels(header.size, source)
    except Image.DecompressionBombError as error:
        raise ParksightError(f"{source}: over the limit of {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError) as error:
        raise ParksightError(f"{source}: not a picture ({', '.join(_FORMATS)})") from error
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from error
        image = None
    if image is None:
        need_room(8 * header.width * header.height)  # some decoders fail alike without memory
        raise ParksightError(f"{source}: the picture is truncated or damaged")
    return image


def read_image(path: Path) -> Array:
    return decode_image(read_bytes(path, MAX_IMAGE_BYTES), path)


def read_mask(path: Path) -> Array:
    """True wherever the picture is not black; in a lossy JPEG, wherever it is nearer white."""
    content = read_bytes(path, MAX_IMAGE_BYTES)
    grey = decode_image(content, path, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    return grey > (127 if content.startswith(b"\xff\xd8") else 0)


def read_mask_of(path: Path, picture: Array, picture_path: Path) -> Array:
    mask = read_mask(path)
    if size_of(mask) != size_of(picture):
        sizes = "{}x{} but {} is {}x{}".format(*size_of(mask), picture_path.name, *size_of(picture))
        raise ParksightError(f"{path}: the mask is {sizes}")
    return mask


def encode_image(image: Array, suffix: str, quality: int = 92) -> bytes:
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    if suffix in (".jpg", ".jpeg", ".jfif"):
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    return cv2.imencode(suffix, pixels)[1].tobytes()


def write_image(path: Path, image: Array) -> None:
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise ParksightError(f"{path}: a picture's name must end in .jpg or .png")
    write_bytes(path, encode_image(image, path.suffix.lower()))


def write_mask(path: Path, mask: Array) -> None:
    write_image(path, mask.astype(np.uint8) * np.uint8(255))


def resize(image: Array, size_wh: Size) -> Array:
    shrinking = size_wh[0] < image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, size_wh, interpolation=method)


def rescale(image: Array, factor: float) -> Array:
    height, width = image.shape[:2]
    return resize(image, (max(1, round(width * factor)), max(1, round(height * factor))))
