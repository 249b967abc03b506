"""Where a picture lies on the Earth, from a GeoTIFF's tags or a world file beside it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import TiffImagePlugin

from apklot_tf.sensors import in_rgb_order, to_8_bits
from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, reading, require_extra
from parksight_core.files import read_text
from parksight_core.images import check_pixels

WORLD_SUFFIXES = (".pgw", ".pngw", ".jgw", ".jpgw", ".tfw", ".tifw", ".bpw", ".wld", ".prj")
_BITS_TAG, _GEO_KEYS_TAG = 258, 34735
_METRES_PER_DEGREE = 111_195
_COARSEST_DEGREES = 1e-4  # a pixel; in metres that would be a tenth of a millimetre
_MAX_WORLD_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Georeference:
    """`affine` maps pixels to map units. With no `to_degrees`, those units are not known."""

    origin: str
    affine: Array
    to_degrees: Callable[[Array], Array] | None = None

    def resolution(self, size_wh: Size) -> tuple[float, float]:
        """Across and down, on the ground: a Web Mercator "metre" is only 0.65 m at Vancouver."""
        steps = self.affine[:2, :2].T
        if self.to_degrees:
            here, *ends = self.to_degrees(np.array(size_wh) / 2 + [[0, 0], [1, 0], [0, 1]])
            steps = (ends - here) * _METRES_PER_DEGREE * [np.cos(np.radians(here[1])), 1]
        across, down = np.linalg.norm(steps, axis=1)
        return float(across), float(down)


def _on_earth(origin: str, affine: Array, crs: Any) -> Georeference:
    import rasterio.warp

    def to_degrees(pixels: Array) -> Array:
        x, y = geometry.transform(affine, pixels).T
        return np.column_stack(rasterio.warp.transform(crs, "EPSG:4326", x, y))

    known = crs and (crs.is_projected or crs.is_geographic)
    return Georeference(origin, affine, to_degrees if known else None)


def world_files(picture: Path) -> list[Path]:
    """The world file and projection that lie beside a picture."""
    endings = (case(suffix) for suffix in WORLD_SUFFIXES for case in (str.lower, str.upper))
    return [path for path in map(picture.with_suffix, endings) if path.is_file()]


def from_world_file(picture: Path) -> Georeference | None:
    files = world_files(picture)
    if not files or files[0].suffix.lower() == ".prj":
        return None
    with reading(files[0], "a world file of six numbers"):
        numbers = read_text(files[0], _MAX_WORLD_BYTES).replace(",", ".").split()
        affine = np.vstack([np.array(numbers, float).reshape(3, 2).T, [0, 0, 1]])
        if not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise ValueError("its pixels have no size")
    affine[:2, 2] -= affine[:2, :2].sum(axis=1) / 2  # it places the first pixel's centre
    origin = "the world file"
    if np.abs(affine[:2, :2]).max() < _COARSEST_DEGREES:
        return Georeference(origin, affine, lambda pixels: geometry.transform(affine, pixels))
    if files[-1].suffix.lower() != ".prj":
        return Georeference(origin, affine)
    require_extra("rasterio", "geo", f"{files[-1]}: a projection")
    import rasterio.crs

    with reading(files[-1], "a projection"):
        crs = rasterio.crs.CRS.from_wkt(read_text(files[-1], _MAX_WORLD_BYTES))
    return _on_earth(origin, affine, crs)


def tiff_layout(path: Path) -> tuple[bool, bool]:
    """Whether it has geo tags, and a sensor's bands. Pillow cannot open every such file."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            header = file.read(16)
            tags = TiffImagePlugin.ImageFileDirectory_v2(header if header[2] == 43 else header[:8])
            file.seek(tags.next)
            tags.load(file)
            bits = tags.get(_BITS_TAG, ())
    except (OSError, SyntaxError, ValueError, IndexError):
        return False, False
    return _GEO_KEYS_TAG in tags, len(bits) > 4 or max(bits, default=8) > 8


def read_raster(path: Path) -> tuple[Array, Georeference | None]:
    """Any TIFF as 8-bit RGB, with its place if its tags give one."""
    require_extra("rasterio", "geo", f"{path}: a GeoTIFF or a sensor's TIFF")
    import rasterio

    try:
        with (
            warnings.catch_warnings(
                action="ignore", category=rasterio.errors.NotGeoreferencedWarning
            ),
            rasterio.open(path, driver="GTiff", GEOREF_SOURCES="PAM,INTERNAL") as file,
        ):
            check_pixels((file.width, file.height), path)
            image, crs, transform = _rgb(file), file.crs, file.transform
    except rasterio.errors.RasterioError as error:
        raise ParksightError(f"{path}: the TIFF is damaged: {error}") from error
    if transform.is_identity:  # which is how a missing transform reads
        return image, None
    return image, _on_earth("the GeoTIFF", np.reshape(tuple(transform), (3, 3)), crs)


def _rgb(file: Any) -> Array:
    kinds = [kind.name for kind in file.colorinterp]
    if kinds[0] == "palette":
        return np.array(list(file.colormap(1).values()), np.uint8)[file.read(1), :3]
    tagged = {"red", "green", "blue"} <= set(kinds)
    if tagged:
        bands = [kinds.index(colour) + 1 for colour in ("red", "green", "blue")]
    else:
        bands = [1, 2, 3] if file.count >= 3 else [1, 1, 1]
    image = to_8_bits(np.dstack([file.read(band) for band in bands]), file.dataset_mask() > 0)
    return in_rgb_order(image) if file.count >= 4 and not tagged else image
