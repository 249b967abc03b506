"""Recordings have their own time."""

import os
from datetime import UTC, datetime

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from parksight.live.times import in_time_order, iso_time, recording_time, time_zone
from parksight_core.errors import ParksightError

PRAGUE = time_zone("Europe/Prague")
SAVED = "2020-09-13T14:26:40+02:00"


def picture(path, saved=1_600_000_000, **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[k]: v for k, v in tags.items()})
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8)).save(path, exif=exif)
    os.utime(path, (saved, saved))
    return path


def shown(path):
    return iso_time(recording_time(path, PRAGUE), PRAGUE)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("2015-11-12_0715", "2015-11-12T07:15:00+01:00"),
        ("2013-04-15_07_00_01", "2013-04-15T07:00:01+02:00"),
        ("20130415T070001", "2013-04-15T07:00:01+02:00"),
        ("1366002001", "2013-04-15T07:00:01+02:00"),
        ("cam2_1366002001250", "2013-04-15T07:00:01+02:00"),
        ("20130415T050001Z", "2013-04-15T07:00:01+02:00"),
        ("2013-04-15T02:00:01-03:00", "2013-04-15T07:00:01+02:00"),
        ("2013-04-15_07-00-01-0100", "2013-04-15T07:00:01+02:00"),
        ("192.168.1.64_01_20130415070001250_TIMING", "2013-04-15T07:00:01+02:00"),
        ("IMG_20130415_070001", "2013-04-15T07:00:01+02:00"),
        ("S_2016-01-12_13.50_C06_240", "2016-01-12T13:50:00+01:00"),
        ("2015-11-12_0715_99", "2015-11-12T07:15:00+01:00"),
        ("Screenshot 2013-04-15 at 7.00.01 PM", "2013-04-15T19:00:01+02:00"),
        ("2013-04-15/07-00-01", "2013-04-15T07:00:01+02:00"),
        ("2013-14-16_07_00_01", SAVED),
        ("2013-04-15", SAVED),
        ("frame0001", SAVED),
        ("2999999999", SAVED),
    ],
)
def test_a_name_gives_the_time(tmp_path, name, time):
    assert shown(picture(tmp_path / f"{name}.jpg")) == time


def test_exif_comes_after_the_name_and_before_the_file(tmp_path):
    taken = {"DateTimeOriginal": "2019:01:02 03:04:05"}
    assert shown(picture(tmp_path / "a.jpg", **taken)) == "2019-01-02T03:04:05+01:00"
    abroad = picture(tmp_path / "b.jpg", **taken, OffsetTimeOriginal="-05:00")
    assert shown(abroad) == "2019-01-02T09:04:05+01:00"
    assert shown(picture(tmp_path / "2015-11-12_0715.jpg", **taken)).startswith("2015")
    assert shown(picture(tmp_path / "c.jpg", DateTimeOriginal="0000:00:00 00:00:00")) == SAVED


@pytest.mark.parametrize(
    ("metadata", "start"),
    [
        ({"creation_time": "2019-01-02T03:04:05Z"}, "2019-01-02T04:04:05+01:00"),
        ({}, "2020-09-13T14:26:30+02:00"),
    ],
)
def test_a_video_began_when_it_says_or_its_length_before_it_was_saved(tmp_path, metadata, start):
    with av.open(tmp_path / "clip.mp4", "w") as video:
        video.metadata.update(metadata)
        stream = video.add_stream("mpeg4", rate=1, width=16, height=16)
        for _ in range(10):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        video.mux(stream.encode())
    os.utime(tmp_path / "clip.mp4", (1_600_000_000, 1_600_000_000))
    assert shown(tmp_path / "clip.mp4") == start


def test_a_day_spread_over_folders_is_put_in_order(tmp_path):
    names = ["Cloudy/2013-04-15_0900.jpg", "Sunny/2013-04-15_0800.jpg", "Sunny/2013-04-15_1000.jpg"]
    files = [picture(tmp_path / name) for name in names]
    assert [path for path, _ in in_time_order(files, PRAGUE)] == [files[1], files[0], files[2]]


def test_the_hour_that_the_clocks_repeat_is_told_apart(tmp_path):
    clock = ["0230", "0250", "0210", "0230", "0310"]
    files = [picture(tmp_path / f"n{n}_2026-10-25_{time}.jpg") for n, time in enumerate(clock)]
    times = [f"{time:%H%M}" for _, time in in_time_order(files, PRAGUE)]
    assert times == ["0030", "0050", "0110", "0130", "0210"]
    second = datetime(2026, 10, 25, 1, 30, tzinfo=UTC)
    alone = picture(tmp_path / "2026-10-25_0230.jpg", saved=second.timestamp() + 2)
    assert recording_time(alone, PRAGUE) == second


def test_files_copied_in_one_go_keep_the_order_of_their_names(tmp_path):
    files = [picture(tmp_path / f"{n}.jpg", saved=1_600_000_000 - n / 100) for n in range(3)]
    paths, times = zip(*in_time_order(files, PRAGUE), strict=True)
    assert list(paths) == files
    assert [time.timestamp() - 1_600_000_000 for time in times] == [-2, -1, 0]


def test_an_unknown_time_zone_is_named():
    with pytest.raises(ParksightError, match="'Prague' is not a time zone"):
        time_zone("Prague")
