"""Files as people really save them."""

import io

import cv2
import numpy as np
import pytest
from helpers import png_claiming
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from apklot_tf.camera.homography import read_points
from parksight_core.errors import ParksightError
from parksight_core.files import atomic, exclusive, read_json
from parksight_core.images import decode_image, encode_image
from parksight_core.lots import Lot, Space
from parksight_core.tables import read_table, write_table
from pklot_tf.labels import read_labels

HEADER = "satellite_x,satellite_y,camera_x,camera_y"
PICTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (80, 60))


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n1.5,2,30,4.25\n",
        f"\ufeff{HEADER}\r\n1.5,2,30,4.25",
        f"{HEADER.replace(',', ';')}\n1,5;2;30;4,25\n;;;\n",
        f"{HEADER.replace(',', ';')}\n1.500;2;30;4.25\n",
        f"sep=;\n{HEADER.replace(',', ';')}\n1,5;2;30;4,25\n",
        "My points\n\nSatellite X\tSATELLITE_Y\tcamera-x\tcamera_y\n\n1.5\t2\t30\t4.25\n",
        'camera_y, camera_x, note, satellite_x, satellite_y\n"4,25", 30, kerb, "1,5", 2\n',
    ],
)
def test_points_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "é p.csv").write_bytes(text.encode())
    assert read_points(tmp_path / "é p.csv").tolist() == [[1.5, 2, 30, 4.25]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'{HEADER}\n"1,234",2,3,4', "line 2.*thousands"),
        (f"{HEADER.replace(',', ';')}\n1,234;2.5;3;4", "line 2.*thousands"),
        (f"{HEADER}\n1,5,2,3,4", "line 2.*5 cells"),
        (f"{HEADER}\nnan,2,3,4", "line 2.*not a plain number"),
        (f"{HEADER}\n1,2,3", "line 2.*camera_y"),
        ("1,2,3,4", "no header"),
        (f"{HEADER},é\n", "UTF-8"),
    ],
)
def test_ambiguous_or_wrong_points_are_named(tmp_path, content, cause):
    (tmp_path / "p.csv").write_bytes(content.encode("cp1252"))
    with pytest.raises(ParksightError, match=f"p.csv.*{cause}"):
        read_points(tmp_path / "p.csv")


@given(st.text("=+-@'\",;\n aé1", min_size=1).map(str.strip).filter(bool))
def test_text_survives_csv_and_never_starts_a_formula(home, text):
    write_table(home / "t.csv", ["name", "n"], [[text, -1]])
    assert read_table(home / "t.csv", ["name", "n"])[0]["name"] == text
    assert (home / "t.csv").read_text().split("\n", 1)[1].removeprefix('"')[0] not in "=+-@"


@given(st.binary(max_size=80))
def test_any_bytes_give_rows_or_a_clear_error(home, junk):
    (home / "junk.csv").write_bytes(HEADER.encode() + b"\n" + junk)
    try:
        assert np.isfinite(read_points(home / "junk.csv")).all()
    except ParksightError as error:
        assert "junk.csv" in str(error)


def test_labels_as_windows_and_excel_leave_them(tmp_path):
    lot = Lot(
        (99, 99), (Space.marked("007", "point", [9, 9]), Space.marked("A1", "point", [50, 9]))
    )
    path, frames = tmp_path / "l.csv", ["día 1/a.jpg"]
    path.write_text("Frame;Space;State\n.\\día 1\\A.JPG;7;Occupied\ndía 1/a.jpg;a1; empty\nx;y;\n")
    assert read_labels(path, frames, lot) == {(frames[0], "007"): 1, (frames[0], "A1"): 0}
    for row, cause in [
        ("b.jpg,A1,empty", "no picture 'b.jpg'"),
        ("día 1/a.jpg,Z,empty", "no space 'Z'"),
        ("día 1/a.jpg,A1,full", "'full'"),
        ("día 1/a.jpg,A1,empty\ndía 1/a.jpg,A1,occupied", "other state"),
    ]:
        path.write_text(f"frame,space,state\n{row}\n")
        with pytest.raises(ParksightError, match=cause):
            read_labels(path, frames, lot)


def test_unusual_pictures_read_as_the_plain_one():
    alpha = np.dstack([PICTURE[..., ::-1], np.full((60, 80), 255, np.uint8)])
    for pixels in (alpha, PICTURE[..., ::-1].astype(np.uint16) * 257):
        assert np.array_equal(decode_image(cv2.imencode(".png", pixels)[1].tobytes(), "x"), PICTURE)
    grey = PICTURE[..., 0]
    for pixels in (grey, grey.astype(np.uint16) * 257):
        assert np.array_equal(
            decode_image(encode_image(pixels, ".png"), "x"), np.dstack([grey] * 3)
        )
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(buffer, "JPEG", exif=exif, quality=98, subsampling=0)
    assert np.abs(decode_image(buffer.getvalue(), "x").astype(int) - PICTURE).mean() < 3


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp", ".tif"])
def test_a_truncated_picture_is_reported(suffix):
    whole = encode_image(PICTURE, suffix)
    with pytest.raises(ParksightError, match=r"^cut"):
        decode_image(whole[: len(whole) * 3 // 4], "cut")


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(side):
    with pytest.raises(ParksightError, match="over the limit"):
        decode_image(png_claiming(side), "x")


def test_an_oversized_or_bottomless_text_file_is_refused(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(1 << 32)
    (tmp_path / "deep.json").write_text("[" * 200_000)
    for name, cause in (("big.json", "over the limit"), ("deep.json", "not valid JSON")):
        with pytest.raises(ParksightError, match=cause):
            read_json(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(ParksightError, match="No space"), atomic(tmp_path / "f") as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_two_commands_cannot_write_one_folder(tmp_path):
    with (
        exclusive(tmp_path),
        pytest.raises(ParksightError, match="another command"),
        exclusive(tmp_path),
    ):
        pytest.fail("the second writer got in")
