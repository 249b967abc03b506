import json

import numpy as np
import pytest
from helpers import refused, run, write_json
from hypothesis import given
from hypothesis import strategies as st

from parksight.lots import import_lot
from parksight_core import geometry
from parksight_core.errors import ParksightError
from parksight_core.images import write_image
from parksight_core.lots import Lot

QUAD = [[10, 10], [60, 12], [58, 90], [8, 88]]
BOX = [[70, 10], [120, 10], [120, 90], [70, 90]]
SPACES = [
    {"id": "A1", "polygon": QUAD},
    {"id": "A2", "box": [70, 10, 120, 90]},
    {"id": "A3", "point": [150, 50]},
]


def load(folder, spaces=SPACES, **more):
    document = {"version": 1, "image_size": [200, 100], "spaces": spaces, **more}
    return Lot.load(write_json(folder / "lot.json", document))


@pytest.fixture
def picture(tmp_path):
    write_image(tmp_path / "cam.png", np.zeros((100, 200, 3), np.uint8))
    return tmp_path / "cam.png"


def test_a_lot_survives_being_saved_elsewhere(tmp_path):
    load(tmp_path, name="nörth", reference="pics\\n.jpg", square_size=40).save(
        tmp_path / "sub/l.json"
    )
    saved = json.loads((tmp_path / "sub/l.json").read_bytes())
    assert saved["spaces"] == SPACES
    assert (saved["name"], saved["reference"], saved["square_size"]) == (
        "nörth",
        "../pics/n.jpg",
        40,
    )


def test_crossed_corners_are_put_in_order(tmp_path):
    lot = load(tmp_path, [{"id": 1, "polygon": [QUAD[i] for i in (0, 1, 3, 2)]}])
    assert lot.spaces[0].points.tolist() == QUAD


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"id": "A1", "point": [5, 5]}, "repeated ids: A1"),
        ({"id": "X", "polygon": [[1, 1], [2, 2], [3, 3], [4, 4]]}, "no area: X"),
        ({"id": "X", "box": [5, 5, 5, 50]}, "no area: X"),
        ({"id": "X", "box": [300, 5, 350, 50]}, "outside the 200x100 picture: X"),
        ({"id": "X", "point": [201, 5]}, "outside the 200x100 picture: X"),
        ({"id": "X", "point": [float("nan"), 5]}, "space X"),
        ({"id": "X"}, "exactly one"),
        ({"point": [1, 1]}, "'id' is missing"),
    ],
)
def test_faulty_spaces_are_named(tmp_path, space, cause):
    with pytest.raises(ParksightError, match=f"lot.json.*{cause}"):
        load(tmp_path, [*SPACES, space])


def test_limits_and_newer_versions(tmp_path):
    with pytest.raises(ParksightError, match="over the limit of 10,000"):
        load(tmp_path, SPACES * 4000)
    with pytest.raises(ParksightError, match="version 2 is newer"):
        load(tmp_path, version=2)


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["id", "box", "polygon", "point"]), inner)
    ),
)


@given(
    st.sampled_from(["spaces", "image_size", "square_size", "reference", "version"]), json_values
)
def test_any_value_gives_a_lot_or_a_clear_error(home, key, value):
    try:
        assert np.isfinite(load(home, **{key: value}).outlines).all()
    except ParksightError as error:
        assert "lot.json" in str(error)


def test_other_resolutions_and_shapes(tmp_path):
    lot, centre = load(tmp_path), np.array([150.0, 50])
    assert geometry.transform(lot.to_frame((400, 200)), centre).tolist() == [300, 100]
    with pytest.raises(ParksightError, match=r"200x100.*100x100") as refusal:
        lot.to_frame((100, 100))
    assert "--fit" in refusal.value.on_command_line
    for fit, expected in (("stretch", [75, 50]), ("crop", [100, 50]), ("pad", [75, 50])):
        assert geometry.transform(lot.to_frame((100, 100), fit), centre).tolist() == expected


def test_export_and_import_again(tmp_path, picture):
    lot = load(tmp_path, reference="cam.png")
    run("lot export", tmp_path / "lot.json", "--format", "labelme", "--out", tmp_path / "l.json")
    assert [space.to_json() for space in import_lot(tmp_path / "l.json").spaces] == SPACES
    run(
        "lot export", tmp_path / "lot.json", "--format", "ultralytics", "--out", tmp_path / "u.json"
    )
    assert np.allclose(import_lot(tmp_path / "u.json", picture).outlines, lot.outlines, atol=0.5)
    again = ["lot import", tmp_path / "u.json", "--image", picture, "--out", tmp_path / "lot.json"]
    assert "--overwrite" in refused(*again)
    assert Lot.load(tmp_path / "lot.json").ids == lot.ids
