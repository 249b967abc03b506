import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from parksight_core import geometry
from parksight_core.crops import Cropper, CropRule
from parksight_core.errors import ParksightError
from parksight_core.rows import divide_row

FRAME = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
nudges = st.lists(st.integers(-9, 9), min_size=8, max_size=8)
quads = st.builds(
    lambda nudge, width, height: (
        geometry.UNIT_SQUARE * (width, height) + 25 + np.reshape(nudge, (4, 2))
    ),
    nudges,
    st.integers(30, 90),
    st.integers(30, 70),
)


def crop(annotation, corners, frame=FRAME):
    rule = CropRule(annotation)
    return Cropper(rule.windows(geometry.as_quads([np.array(corners, float)])), 32)(frame)[0]


@given(quads, st.permutations(range(4)), st.sampled_from(["polygon", "box", "square", "context"]))
def test_a_crop_does_not_depend_on_corner_order(quad, order, annotation):
    assert np.array_equal(crop(annotation, quad), crop(annotation, quad[order]))


@given(quads)
def test_unit_square_homography_reaches_the_corners(quad):
    assume(geometry.is_convex(quad))
    assert np.allclose(
        geometry.transform(geometry.unit_square_to(quad), geometry.UNIT_SQUARE), quad
    )


@given(quads)
def test_rectified_crop_matches_opencv(quad):
    smooth = cv2.GaussianBlur(FRAME, (0, 0), 2)
    window = CropRule("polygon").windows(geometry.as_quads([quad]))[0]
    corners = (geometry.UNIT_SQUARE * 32 - 0.5).astype("f4")
    matrix = cv2.getPerspectiveTransform((window - 0.5).astype("f4"), corners)
    expected = cv2.warpPerspective(smooth, matrix, (32, 32))
    assert np.abs(crop("polygon", quad, smooth).astype(int) - expected).max() <= 2


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=3, max_size=9))
def test_any_outline_becomes_a_quad_around_it(points):
    points = np.array(points, float)
    assume(cv2.contourArea(cv2.convexHull(points.astype("f4"))) > 20)
    assert geometry.contains(geometry.grown(geometry.as_quad(points), 1.001), points).all()


def test_square_and_box_are_the_frames_own_pixels():
    assert np.array_equal(
        crop("square", [[50, 40], [90, 40], [90, 60], [50, 60]]), FRAME[34:66, 54:86]
    )
    assert np.array_equal(
        crop("box", [[26, 20], [42, 36], [26, 52], [10, 36]]), FRAME[20:52, 10:42]
    )


def test_a_crop_past_the_edge_is_padded():
    padded = crop("square", [[-4, -4], [4, -4], [4, 4], [-4, 4]])
    assert np.array_equal(padded[16:, 16:], FRAME[:16, :16])
    assert not padded[:16].any() and not padded[:, :16].any()


def test_a_row_is_divided_equally_on_the_ground():
    camera = np.array([[9, 2, 40], [0.5, 6, 30], [0.02, 0.01, 1]])
    ground = np.array([(geometry.UNIT_SQUARE + np.array([i, 0])) * (2.5, 5) for i in range(8)])
    corners = geometry.transform(camera, geometry.UNIT_SQUARE * (20, 5))
    for clicked in (corners, corners[[0, 1, 3, 2]]):
        assert np.allclose(divide_row(clicked, 8, level=False), geometry.transform(camera, ground))
    with pytest.raises(ParksightError, match="four corners"):
        divide_row(np.array([[0, 0], [1, 0], [2, 0], [3, 0.0]]), 2)


def test_a_slip_at_the_end_of_a_long_row_does_not_shift_its_middle():
    true = np.array([[100, 200], [900, 200], [920, 240], [80, 240.0]])
    slipped = true + np.array([[0, 0], [0, -2], [0, 2], [0, 0]])
    assert np.abs(divide_row(slipped, 20, level=False) - divide_row(true, 20)).max() > 15
    assert np.abs(divide_row(slipped, 20) - divide_row(true, 20)).max() < 2
    receding = np.array([[100, 200], [900, 260], [900, 310], [100, 370.0]])
    assert np.allclose(divide_row(receding, 20), divide_row(receding, 20, level=False))
