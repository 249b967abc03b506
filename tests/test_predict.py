"""`predict` and `watch` on pictures, folders and video files."""

import csv
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import (
    COMMAND,
    completed,
    invoke,
    json_lines,
    noisy,
    process,
    refused,
    run,
    write_json,
    write_video,
)

import parksight
from parksight import Lot
from parksight.live.recordings import files_of, recorded_frames, spread_frames
from parksight_core import geometry
from parksight_core.images import resize, write_image


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def encoded(path, pictures, codec="libx264", container=None, pixel_shape=1, **options):
    with av.open(str(path), "w", container) as output:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = output.add_stream(codec, 25, {"g": "10", **quiet, **options})
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        stream.cctx.sample_aspect_ratio = Fraction(pixel_shape)
        for picture in pictures:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        output.mux(stream.encode())
    return path


def greys(count):
    return [np.full((64, 96, 3), 4 * number, np.uint8) for number in range(count)]


def test_predict_prints_the_contract_and_writes_its_files(scene, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / "in" / folder).mkdir(parents=True)
        shutil.copy(scene.picture, tmp_path / "in" / folder)
    (tmp_path / "in/cut.jpg").write_bytes(scene.picture.read_bytes()[:20_000])
    outputs = (
        "--overlay",
        tmp_path / "o",
        "--csv",
        tmp_path / "p.csv",
        "--video",
        tmp_path / "v.mp4",
    )
    result = invoke("predict", tmp_path / "in", "--lot", scene.lot, "--json", *outputs)
    assert result.exit_code == 1 and "cut.jpg: the picture is truncated" in result.stderr
    first, _ = json_lines(result.stdout)
    assert list(first) == ["frame", "occupied", "empty", "unknown", "spaces"]
    assert (first["occupied"], first["empty"], first["unknown"]) == (10, 20, 0)
    assert [space["state"] for space in first["spaces"]] == scene.states()
    assert len(list((tmp_path / "o").iterdir())) == 2
    assert [row["state"] for row in rows_of(tmp_path / "p.csv")] == scene.states() * 2
    with av.open(str(tmp_path / "v.mp4")) as video:
        assert len(list(video.decode())) == 2


def test_frames_read_side_by_side_keep_their_order_and_their_own_times(scene, tmp_path):
    taken = [np.arange(30) % (number + 2) == 0 for number in range(7)]
    for minute, occupied in enumerate(taken):
        write_image(tmp_path / f"in/2013-04-15_07_0{minute}_01.jpg", scene.frame(occupied))
    write_video(tmp_path / "in/20130415T080000.mp4", [scene.frame()] * 2, rate=1)
    options = "--csv", tmp_path / "p.csv", "--timezone", "America/Sao_Paulo"
    run("predict", tmp_path / "in", "--lot", scene.lot, *options)
    rows = rows_of(tmp_path / "p.csv")
    assert list(rows[0]) == ["frame", "space", "state", "probability", "time"]
    monitor, pictures = parksight.Monitor(scene.lot), sorted(tmp_path.glob("in/*.jpg"))
    one_by_one = [state for picture in pictures for state in monitor.read(picture).states]
    assert [row["state"] for row in rows[:210]] == one_by_one
    clocks = [f"07:0{minute}:01" for minute in range(7)] + ["08:00:00", "08:00:01"]
    assert [row["time"] for row in rows[::30]] == [f"2013-04-15T{t}-03:00" for t in clocks]


def test_a_video_frame_is_converted_only_if_some_part_has_changed(scene, tmp_path):
    free, taken = scene.frame(), scene.frame(scene.occupied | (np.arange(30) == 1))
    video = write_video(tmp_path / "clip.mp4", [free] * 12 + [taken] * 8, rate=25)
    images = [frame.image for frame in recorded_frames([video])]
    assert 4 <= len(set(map(id, images))) <= 12
    lines = json_lines(run("predict", video, "--lot", scene.lot, "--json").stdout)
    assert [line["frame"] for line in lines] == [f"{video}#{number}" for number in range(20)]
    assert [line["occupied"] for line in lines] == [10] * 12 + [11] * 8


def test_a_frozen_picture_is_told_from_a_still_scene_by_its_keyframes(scene, tmp_path):
    still, rng = resize(scene.frame(), (480, 270)), np.random.default_rng(0)
    live = [noisy(still, rng, 1) for _ in range(40)]
    # Coarse keyframes, which the frames between go on refining.
    video = encoded(tmp_path / "clip.mp4", live + [still] * 60, qp="20", i_qfactor="3")
    last = [frame.image for frame in recorded_frames([video])][-10:]
    assert not all(np.array_equal(image, last[0]) for image in last)
    lines = json_lines(
        run("predict", video, "--lot", scene.lot, "--frozen-after", 1, "--json").stdout
    )
    assert not any("problem" in line for line in lines[:40]) and "frozen" in lines[-1]["problem"]


def test_hold_follows_the_pictures_own_times_across_folders(scene, tmp_path):
    start, parked = datetime(2013, 4, 15, 7, tzinfo=UTC), scene.occupied | (np.arange(30) == 1)
    for step, occupied in enumerate([scene.occupied, parked, parked, parked, parked]):
        name = f"{start + timedelta(seconds=10 * step):%Y%m%dT%H%M%SZ}.jpg"
        write_image(tmp_path / ("sunny", "cloudy")[step % 2] / name, scene.frame(occupied, step))
    updates = list(parksight.watch(tmp_path, scene.lot, hold=15))
    assert [(update.time - start).seconds for update in updates] == [0, 10, 20, 30, 40]
    assert [len(update.changes) for update in updates] == [30, 0, 0, 1, 0]
    assert updates[3].since == {"2": start + timedelta(seconds=10)}


def test_a_video_of_another_shape_spoils_nothing_else(scene, tmp_path):
    (tmp_path / "in").mkdir()
    write_video(tmp_path / "in/a.mp4", greys(20))
    write_video(tmp_path / "in/b.mp4", [scene.frame()] * 2)
    result = invoke("predict", tmp_path / "in", "--lot", scene.lot, "--csv", tmp_path / "p.csv")
    assert result.exit_code == 1 and result.stderr.count("another shape") == 1
    assert "a.mp4" in result.stderr and "--fit" in result.stderr
    assert [row["state"] for row in rows_of(tmp_path / "p.csv")] == scene.states() * 2


def test_the_csv_is_finished_when_nobody_reads_the_output(scene, tmp_path):
    command = *COMMAND, "predict", *[scene.picture] * 5, "--lot", scene.lot
    with process(*command, "--csv", tmp_path / "p.csv", stdout=subprocess.PIPE) as predicting:
        predicting.stdout.close()
        assert predicting.wait(120) == 141
    assert len(rows_of(tmp_path / "p.csv")) == 150


def test_folders_hold_what_recorders_write_and_say_what_is_skipped(scene, tmp_path):
    for name, codec, container in [
        ("a.264", "libx264", "h264"),
        ("b.h265", "libx265", "hevc"),
        ("c.MTS", "libx264", "mpegts"),
        ("d.mpg", "mpeg2video", "mpeg"),
        ("e.flv", "libx264", "flv"),
    ]:
        encoded(tmp_path / name, greys(30), codec, container)
    shutil.copy(scene.picture, tmp_path / "f.jfif")
    for name in ("g.heic", "f.xml"):
        (tmp_path / name).touch()
    frames = list(recorded_frames(files_of(tmp_path)))
    assert len(frames) == 151 and not any(frame.problem for frame in frames)
    assert (frames[29].time - frames[0].time).total_seconds() == pytest.approx(29 / 25, abs=0.01)
    messages = invoke("predict", tmp_path, "--lot", scene.lot).stderr
    assert "g.heic" in messages and "f.xml" not in messages


def test_a_video_with_wide_pixels_fits_a_lot_marked_either_way(scene, tmp_path):
    stored = resize(scene.frame(), (704, 576))
    video = encoded(tmp_path / "pal.mp4", [stored], pixel_shape=Fraction(16, 11))
    lot = Lot.load(scene.lot)
    squeeze = geometry.scaling(lot.image_size, (704, 576))
    Lot((704, 576), tuple(space.moved(squeeze) for space in lot.spaces)).save(tmp_path / "pal.json")
    for marked in (scene.lot, tmp_path / "pal.json"):
        assert "10 occupied, 20 empty" in run("predict", video, "--lot", marked).stdout


@pytest.mark.parametrize("name", ["day.mp4", "day.ts", "day.h264"])
def test_a_few_frames_are_spread_over_a_video(tmp_path, name):
    levels = [frame.image.mean() for frame in spread_frames(encoded(tmp_path / name, greys(60)), 4)]
    assert len(levels) == 4 and np.diff(levels).min() > 0
    assert name == "day.h264" or levels[-1] > 140  # a bare stream has no duration to seek by


def test_bad_sources_are_named(scene, tmp_path):
    whole = write_video(tmp_path / "whole.mp4", [scene.frame()] * 2).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    for source in (
        tmp_path / "cut.mp4",
        tmp_path / "absent.jpg",
        write_json(tmp_path / "x.json", {}),
    ):
        for command in ("predict", "watch"):
            assert source.name in refused(command, source, "--lot", scene.lot)


@pytest.mark.parametrize("megabytes", [300, 700, 850])
def test_a_memory_cap_is_named_and_the_file_is_not_blamed(scene, tmp_path, megabytes):
    video = write_video(tmp_path / "clip.mp4", [scene.frame()])
    capped = "sh", "-c", f'ulimit -v {megabytes * 1000} && exec "$@"', "sh"
    result = completed(*capped, *COMMAND, "predict", video, "--lot", scene.lot)
    if result.returncode or megabytes == 300:
        assert result.stderr == "Error: this machine has too little memory for that\n"
    else:
        assert "10 occupied, 20 empty" in result.stdout
