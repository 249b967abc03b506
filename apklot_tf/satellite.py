"""Open a satellite image and work out its ground resolution, and for a GeoTIFF its place."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from apklot_tf.georeference import Georeference, from_world_file, read_raster, tiff_layout
from apklot_tf.outlines import Block
from apklot_tf.scale import agree, estimate_scale
from apklot_tf.sensors import to_8_bits
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.files import read_bytes
from parksight_core.images import decode_image
from parksight_core.limits import MAX_IMAGE_BYTES


@dataclass(frozen=True, eq=False)
class Satellite:
    """`resolution` is metres per pixel across and down; they differ on a grid of degrees.

    `doubt` says why it may be wrong, if it may.
    """

    image: Array
    resolution: tuple[float, float]
    resolution_from: str
    to_degrees: Callable[[Array], Array] | None = None
    doubt: str = ""

    @property
    def metres_per_pixel(self) -> float:
        return float(np.sqrt(np.prod(self.resolution)))

    def about(self) -> dict[str, Any]:
        return {
            "metres_per_pixel": self.metres_per_pixel,
            "resolution_from": self.resolution_from,
            "resolution_doubt": self.doubt,
        }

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


def read_satellite(path: Path) -> tuple[Array, Georeference | None]:
    """The picture as 8-bit RGB, and its place if the files give one."""
    has_geo_tags, has_sensor_bands = tiff_layout(path)
    if has_geo_tags or has_sensor_bands:
        image, place = read_raster(path)
    else:
        image, place = _read_picture(path), None
    return image, place or from_world_file(path)


def _read_picture(path: Path) -> Array:
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
    return to_8_bits(decode_image(read_bytes(path, MAX_IMAGE_BYTES), path, flags))


def open_satellite(path: Path, metres_per_pixel: float | None = None) -> Satellite:
    """The resolution is the one given, else the files' own, else estimated from the stalls."""
    if metres_per_pixel and not find_spec("rasterio"):
        image, place = _read_picture(path), None
    else:
        image, place = read_satellite(path)
    to_degrees = place.to_degrees if place else None
    if metres_per_pixel:
        return Satellite(image, (metres_per_pixel, metres_per_pixel), "given", to_degrees)
    stated = place and Satellite(image, place.resolution(size_of(image)), place.origin, to_degrees)
    if stated and to_degrees:
        return stated
    estimate = estimate_scale(image)
    # Map units with no projection are mostly metres, but may be feet or Web Mercator's.
    if stated and (estimate.doubt or agree(stated.metres_per_pixel, estimate.metres_per_pixel)):
        return stated
    return Satellite(
        image,
        (estimate.metres_per_pixel, estimate.metres_per_pixel),
        "estimated" if estimate.stalls else "a guess",
        doubt=estimate.doubt and f"The scale is unsure: {estimate.doubt}.",
    )
