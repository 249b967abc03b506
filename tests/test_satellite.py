"""Satellite pictures as people have them: any scale, any bit depth, tagged or not."""

import json

import cv2
import numpy as np
import pytest
import rasterio
from helpers import refused, run, run_json

from apklot_tf.satellite import open_satellite, read_satellite
from parksight_core import geometry
from parksight_core.images import read_image, rescale, write_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture(scope="module")
def tile(apklot):
    return apklot / "PASCAL_format/JPEGImages/synthetic val 0.jpg"


def write_tiff(path, bands, mask=None, **tags):
    height, width, count = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **tags) as file:
        file.write(bands.transpose(2, 0, 1))
        if mask is not None:
            file.write_mask(mask)
    return path


@pytest.mark.parametrize(
    ("crs", "origin", "step", "dtype"),
    [
        ("EPSG:32610", (500_000, 5_455_000), (0.1, 0.1), "uint8"),
        ("EPSG:3857", (-13_692_297, 6_317_000), (0.153, 0.153), "uint16"),
        ("EPSG:4326", (-123, 49.25), (1.377e-6, 0.899e-6), "uint8"),
    ],
)
def test_a_geotiff_gives_its_resolution_and_place(tile, tmp_path, crs, origin, step, dtype):
    affine = rasterio.Affine(step[0], 0, origin[0], 0, -step[1], origin[1])
    with rasterio.open(tmp_path / "g.tif", "w", "GTiff", 400, 400, 3, crs, affine, dtype) as file:
        file.write(
            read_image(tile).transpose(2, 0, 1).astype(dtype) * (8 if dtype == "uint16" else 1)
        )
    (result,) = run_json("apklot segment", tmp_path / "g.tif", "--out", tmp_path / "out")["images"]
    assert result["metres_per_pixel"] == pytest.approx(0.1, rel=0.01)
    features = json.loads((tmp_path / "out/g.geojson").read_text())["features"]
    assert sum(f["properties"]["area_m2"] for f in features) == pytest.approx(
        30 * 2.7 * 5.2, rel=0.3
    )
    ring = np.array(features[0]["geometry"]["coordinates"][0])
    assert np.allclose(ring, [-123, 49.25], atol=0.01) and geometry.signed_area(ring - ring[0]) > 0


@pytest.mark.parametrize("scale", [0.045, 0.2])
def test_the_scale_is_estimated_when_none_is_given(tile, tmp_path, scale):
    write_image(tmp_path / "map.png", rescale(read_image(tile), 0.1 / scale))
    result = run_json("apklot stalls", tmp_path / "map.png", "--out", tmp_path / "lot.json")
    assert (result["resolution_from"], result["resolution_doubt"]) == ("estimated", "")
    assert result["metres_per_pixel"] == pytest.approx(scale, rel=0.12)
    assert 22 <= result["spaces"] <= 33


def test_a_picture_with_no_stalls_says_that_its_scale_is_a_guess(tmp_path):
    write_image(tmp_path / "field.png", np.full((150, 150, 3), (80, 120, 70), np.uint8))
    result = run("apklot segment", tmp_path / "field.png", "--out", tmp_path / "out")
    assert "a guess" in result.stdout and "--metres-per-pixel" in result.stderr


def test_a_coordinate_system_without_a_transform_gives_no_place(tile, tmp_path):
    path = write_tiff(tmp_path / "g.tif", read_image(tile), crs="EPSG:32610")
    assert read_satellite(path)[1] is None


@pytest.mark.parametrize(
    ("numbers", "crs", "origin"),
    [
        ("1.377e-6 0 0 -0.899e-6 -123 49.25", None, "the world file"),
        ("0,153 0 0 -0,153 -13692297 6317000", "EPSG:3857", "the world file"),
        ("0.1 0 0 -0.1 500000 5455000", None, "the world file"),
        ("0.328 0 0 -0.328 500000 5455000", None, "estimated"),  # feet
    ],
)
def test_a_world_file_gives_the_scale(tile, tmp_path, numbers, crs, origin):
    write_image(tmp_path / "map.png", read_image(tile))
    (tmp_path / "map.PGW").write_text(numbers.replace(" ", "\r\n"), "utf-8-sig")
    if crs:
        (tmp_path / "map.prj").write_text(rasterio.crs.CRS.from_string(crs).to_wkt())
    satellite = open_satellite(tmp_path / "map.png")
    assert satellite.resolution_from == origin
    assert satellite.metres_per_pixel == pytest.approx(0.1, 0.12 if origin == "estimated" else 0.01)


def test_a_damaged_world_file_is_named(tile, tmp_path):
    write_image(tmp_path / "map.png", read_image(tile))
    (tmp_path / "map.pgw").write_text("0.1\n0\n0\n")
    message = refused("apklot segment", tmp_path / "map.png", "--out", tmp_path / "out")
    assert "map.pgw: not a world file" in message


@pytest.mark.parametrize("form", ["plain", "png", "fill", "masked", "glint", "bgrn", "rgbn"])
def test_sensor_data_gives_the_same_picture_however_it_is_stored(tile, tmp_path, form):
    picture, path = read_image(tile), tmp_path / "sensor.tif"
    bands = picture.astype(np.uint16) * 7 + np.uint16([90, 150, 220])  # eleven bits, and haze
    mask = None
    if form in ("fill", "masked"):
        bands = np.hstack([bands, np.full_like(bands, 65535 if form == "fill" else 40000)])
    if form == "masked":
        mask = bands[..., 0] < 40000
    if form == "glint":
        bands[np.random.default_rng(0).random(bands.shape[:2]) < 0.004] = 60000
    if form in ("bgrn", "rgbn"):
        bands = np.dstack([bands[..., ::-1] if form == "bgrn" else bands, bands[..., 1]])
    if form == "png":
        cv2.imwrite(path := tmp_path / "sensor.png", bands[..., ::-1])
    else:
        write_tiff(path, bands, mask)
    image = read_satellite(path)[0]
    low, high = np.percentile(picture, (1, 98), axis=(0, 1))
    expected = (25 + 190 * (picture - low) / (high - low)).clip(0, 255)
    assert np.median(np.abs(image[:, :400] - expected).max(axis=-1)) < 4
    assert not image[:, 400:].any()
