"""Open a satellite image and work out its ground resolution, and for a GeoTIFF its place."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import TiffImagePlugin

from apklot_tf import APKLOT_METRES_PER_PIXEL
from apklot_tf.outlines import Block
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.errors import ParksightError, require_extra
from parksight_core.images import check_pixels, read_image

_GEO_KEYS_TAG = 34735
_METRES_PER_DEGREE = 111_195


@dataclass(frozen=True, eq=False)
class Satellite:
    """`resolution` is metres per pixel across and down; they differ on a grid of degrees."""

    image: Array
    resolution: tuple[float, float]
    resolution_from: str
    to_degrees: Callable[[Array], Array] | None = None

    @property
    def metres_per_pixel(self) -> float:
        return float(np.sqrt(np.prod(self.resolution)))

    def about(self) -> dict[str, Any]:
        return {"metres_per_pixel": self.metres_per_pixel, "resolution_from": self.resolution_from}

    def geojson(self, blocks: list[Block]) -> dict[str, Any]:
        def closed(ring: Array, outer: bool) -> list[list[float]]:
            assert self.to_degrees
            degrees = self.to_degrees(ring)
            # GeoJSON wants outer rings anticlockwise on the map, and holes the other way.
            if (geometry.signed_area(degrees - degrees[0]) > 0) != outer:
                degrees = degrees[::-1]
            return np.vstack([degrees, degrees[:1]]).round(8).tolist()

        def feature(block: Block) -> dict[str, Any]:
            rings = [closed(block.outer, True), *(closed(hole, False) for hole in block.holes)]
            pixels = abs(
                sum(float(geometry.signed_area(ring)) for ring in (block.outer, *block.holes))
            )
            return {
                "type": "Feature",
                "properties": {"area_m2": round(pixels * self.metres_per_pixel**2, 1)},
                "geometry": {"type": "Polygon", "coordinates": rings},
            }

        return {"type": "FeatureCollection", "features": [feature(block) for block in blocks]}


def open_satellite(path: Path, metres_per_pixel: float | None = None) -> Satellite:
    given = (metres_per_pixel, metres_per_pixel) if metres_per_pixel else None
    if _is_geotiff(path) and (find_spec("rasterio") or not given):
        require_extra("rasterio", "geo", f"{path}: a GeoTIFF's resolution")
        image, to_degrees = _read_geotiff(path)
        resolution = given or _ground_resolution(to_degrees, np.array(size_of(image)) / 2)
        return Satellite(image, resolution, "given" if given else "the GeoTIFF", to_degrees)
    usual = (APKLOT_METRES_PER_PIXEL, APKLOT_METRES_PER_PIXEL)
    return Satellite(read_image(path), given or usual, "given" if given else "APKLOT's default")


def _is_geotiff(path: Path) -> bool:
    """From the tags alone: Pillow cannot open every layout of bands that GeoTIFFs use."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            header = file.read(16)
            tags = TiffImagePlugin.ImageFileDirectory_v2(header if header[2] == 43 else header[:8])
            file.seek(tags.next)
            tags.load(file)
    except (OSError, SyntaxError, ValueError, IndexError):
        return False
    return _GEO_KEYS_TAG in tags


def _read_geotiff(path: Path) -> tuple[Array, Callable[[Array], Array]]:
    import rasterio
    import rasterio.warp

    try:
        with rasterio.open(path, driver="GTiff") as file:
            check_pixels((file.width, file.height), path)
            kinds = [kind.name for kind in file.colorinterp]
            bands = [1, 2, 3] if file.count >= 3 else [1, 1, 1]
            if {"red", "green", "blue"} <= set(kinds):
                bands = [kinds.index(colour) + 1 for colour in ("red", "green", "blue")]
            image = np.dstack([file.read(band) for band in bands])
            if kinds[0] == "palette":
                image = np.array(list(file.colormap(1).values()), np.uint8)[image[..., 0], :3]
            crs, affine, nodata = file.crs, np.reshape(tuple(file.transform), (3, 3)), file.nodata
    except rasterio.errors.RasterioError as error:
        raise ParksightError(f"{path}: the GeoTIFF is damaged: {error}") from error
    if not crs or not (crs.is_projected or crs.is_geographic):
        raise ParksightError(f"{path}: the GeoTIFF has no coordinate system on the Earth")
    if image.dtype != np.uint8:  # sensors fill only part of their range
        sample = image[::8, ::8]
        brightest = np.nanpercentile(np.where(sample == nodata, np.nan, sample), 99.9)
        image = cv2.convertScaleAbs(image.clip(0, None), alpha=255 / max(brightest, 1e-6))

    def to_degrees(pixels: Array) -> Array:
        x, y = geometry.transform(affine, pixels).T
        return np.column_stack(rasterio.warp.transform(crs, "EPSG:4326", x, y))

    return image, to_degrees


def _ground_resolution(to_degrees: Callable[[Array], Array], centre: Array) -> tuple[float, float]:
    """Measured on the ground: a Web Mercator "metre" is only 0.65 m at Vancouver."""
    here, *steps = to_degrees(centre + np.array([[0, 0], [1, 0], [0, 1]]))
    metres = (steps - here) * _METRES_PER_DEGREE * [np.cos(np.radians(here[1])), 1]
    across, down = np.linalg.norm(metres, axis=1)
    return float(across), float(down)
