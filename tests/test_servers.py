"""Cameras as they really behave and fail, against HTTP servers and MediaMTX on loopback."""

import json
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import count, islice, pairwise

import numpy as np
import pytest
from cameras import PASSWORD, http_camera, publishing, rtsp_server, self_signed
from helpers import COMMAND, free_port, noisy, process, refused, run, wait_for

from parksight import Lot, ParksightError
from parksight.live.frames import Frame
from parksight.live.streams import Stream, snapshot
from parksight.live.watching import Camera, Watcher, watch_camera
from parksight_core.images import encode_image, resize

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("PARKSIGHT_CAMERA_PASSWORD", PASSWORD)


@pytest.fixture
def camera(scene):
    with http_camera(scene.picture.read_bytes) as server:
        yield server


@pytest.fixture
def server(tmp_path):
    with rtsp_server(tmp_path) as running:
        yield running


def grey(level):
    return np.full((96, 128, 3), level, np.uint8)


def counting():
    """Pictures whose grey level is four times their number."""
    numbers = count(-1)  # the first is asked for its size alone
    return lambda: grey(4 * (next(numbers) % 60))


def number_of(frame):
    return round(frame.image.mean() / 4)


@contextmanager
def frames_of(source, **settings):
    with Stream(source, **settings) as stream:
        yield stream.frames(threading.Event())


def pictures(frames, wanted):
    return list(islice((frame for frame in islice(frames, 40) if not frame.problem), wanted))


def problem_of(source, **settings):
    with frames_of(source, timeout=1, **settings) as frames:
        problems = (frame.problem for frame in islice(frames, 30))
        return next(problem for problem in problems if "no picture came" not in problem)


@pytest.mark.parametrize("path", ["/snapshot", "/mjpeg", "/chunked.jpg", "/chunked.jpg?size=2"])
def test_http_cameras(camera, scene, path):
    result = run("predict", camera.address + path, "--lot", scene.lot)
    assert "10 occupied, 20 empty" in result.stdout and PASSWORD not in result.output
    assert {asked for asked, _ in camera.requests} == {path}
    camera.picture = lambda: scene.picture.read_bytes()[:20_000]
    assert "truncated" in refused("predict", camera.address + path, "--lot", scene.lot)


@pytest.mark.parametrize("path", ["/snapshot.jpg", "/chunked.jpg"])
def test_a_snapshot_with_a_thumbnail_inside_and_padding_behind(camera, scene, path):
    whole, thumbnail = scene.picture.read_bytes(), b"Exif\0\0" + encode_image(grey(9), ".jpg")
    segment = b"\xff\xe1" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    camera.picture = lambda: whole[:2] + segment + whole[2:] + bytes(500) + b"\r\n"
    with frames_of(camera.address + path) as frames:
        assert [frame.image.shape for frame in islice(frames, 2)] == [(540, 960, 3)] * 2


def test_a_frame_that_grew_old_while_it_waited_is_not_reported_as_live(scene):
    watcher = Watcher(Camera("rtsp://camera.local", Lot.load(scene.lot)))
    old = Frame("", scene.frame(), 0, time=datetime.now(UTC) - timedelta(seconds=11))
    assert watcher(old).reading.counts["unknown"] == 30
    assert watcher(Frame("", scene.frame(), 11)).reading.states == scene.states()


def test_a_stream_gives_its_newest_frame_and_notices_silence(camera):
    level, served = 10, []
    camera.picture = lambda: served.append(level) or (level and encode_image(grey(level), ".jpg"))
    with frames_of(camera.address + "/mjpeg", timeout=2, interval=0) as frames:
        assert pictures(frames, 1)[0].image.mean() == pytest.approx(10, abs=2)
        level = 200
        wait_for(lambda: served.count(200) > 15)
        assert next(frames).image.mean() == pytest.approx(200, abs=2)
        level = 0
        assert next(frame for frame in frames if frame.image is None).problem


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_only_keyframes_are_decoded_unless_a_shorter_interval_is_asked_for(server, codec):
    with publishing(server, counting(), rate=10, keyframe_every=10, codec=codec):
        with frames_of(server.address) as frames:
            assert [number_of(frame) % 10 for frame in pictures(frames, 2)] == [0, 0]
        with frames_of(server.address, interval=0.2) as frames:
            taken = pictures(frames, 6)
    assert any(frame.keyframe is not None for frame in taken)
    assert any(number_of(frame) % 10 for frame in taken)
    for before, after in pairwise(taken[1:]):
        filmed = (number_of(after) - number_of(before)) % 60 / 10
        assert after.seconds - before.seconds == pytest.approx(filmed, abs=0.3) and filmed > 0.1


@pytest.mark.parametrize(
    "encoding",
    [{"keyframe_every": 30}, {"keyframe_every": 5, "intra-refresh": "1"}],
    ids=["rare keyframes", "intra refresh"],
)
def test_the_other_frames_are_decoded_when_keyframes_do_not_serve(server, encoding):
    with (
        frames_of(server.address, timeout=3) as frames,
        publishing(server, counting(), rate=10, **encoding),
    ):
        assert any(number_of(frame) % 30 for frame in pictures(frames, 2))


def test_keyframes_are_skipped_until_a_change_and_then_read_after_all(server, scene):
    free, taken = scene.frame(), scene.frame(scene.occupied | (np.arange(30) == 1))
    picture, shown_at = free, []

    def film():
        if picture is taken:
            shown_at.append(datetime.now(UTC))
        return picture

    with publishing(server, film, rate=2, keyframe_every=2):
        updates = watch_camera(Camera(server.address, Lot.load(scene.lot)), threading.Event())
        seen = (update for update in islice(updates, 20) if not update.reading.problem)
        assert any((b.time - a.time).total_seconds() > 2.5 for a, b in pairwise(seen))
        picture = taken
        update = next(update for update in islice(updates, 20) if update.changes)
        updates.close()
    assert [change.id for change in update.changes] == ["2"]
    assert (update.since["2"] - shown_at[0]).total_seconds() < 2.5
    assert (update.time - update.since["2"]).total_seconds() == pytest.approx(3.5, abs=1)


def test_a_paused_server_gives_no_old_frame_a_new_time(server):
    with (
        publishing(server, counting(), rate=10, keyframe_every=5),
        frames_of(server.address, timeout=2, interval=0) as frames,
    ):
        pictures(frames, 1)
        server.process.send_signal(signal.SIGSTOP)
        paused = datetime.now(UTC)
        for frame in frames:
            if frame.problem:
                break
            assert (frame.time - paused).total_seconds() < 1
        assert (frame.time - paused).total_seconds() < 3.9  # one timeout, and not two
        assert next(frames).problem
        server.process.send_signal(signal.SIGCONT)
        assert pictures(frames, 1)


def test_a_slow_reader_gets_the_newest_keyframe_and_not_the_backlog(server):
    made = []
    source = counting()
    with (
        publishing(server, lambda: made.append(1) or source(), rate=10, keyframe_every=3),
        frames_of(server.address) as frames,
    ):
        (first,) = pictures(frames, 1)
        so_far = len(made)
        wait_for(lambda: len(made) > so_far + 25)
        assert next(frames).seconds - first.seconds > 1.5


def test_sound_without_video_is_a_lost_camera_that_is_called_again(server):
    image = grey(100)
    with (
        publishing(server, lambda: image, sound=True),
        frames_of(server.address, timeout=1.5) as frames,
    ):
        pictures(frames, 1)
        image = None
        problems = (frame.problem for frame in islice(frames, 30))
        assert any("video has stopped" in problem or "timed out" in problem for problem in problems)
        image = grey(200)
        assert pictures(frames, 1)[0].image.mean() == pytest.approx(200, abs=3)


def test_pixels_that_are_not_square(server, scene):
    squeezed = resize(scene.frame(), (704, 576))
    with publishing(server, lambda: squeezed, pixel_shape=Fraction(16, 11)):
        assert snapshot(server.address).shape == (576, 1024, 3)
        assert "10 occupied, 20 empty" in run("predict", server.address, "--lot", scene.lot).stdout


def test_a_camera_that_sends_another_shape_is_unknown_until_it_stops(camera, scene):
    camera.picture = lambda: encode_image(grey(90), ".jpg")
    settings = Camera(camera.address + "/mjpeg", Lot.load(scene.lot), interval=0)
    updates = watch_camera(settings, threading.Event())
    first = next(updates).reading
    assert first.counts["unknown"] == 30 and "another shape" in first.problem
    camera.picture = scene.picture.read_bytes
    assert any(update.reading.states == scene.states() for update in islice(updates, 200))
    updates.close()


def test_a_refused_login_is_named_and_not_repeated(camera, monkeypatch):
    wrong = camera.address.replace("admin", "admin:wrong%41secret") + "/snapshot"
    problem = problem_of(wrong)
    assert "401" in problem and "%25" in problem and "secret" not in problem
    monkeypatch.delenv("PARKSIGHT_CAMERA_PASSWORD")
    assert "PARKSIGHT_CAMERA_PASSWORD is not set" in problem_of(camera.address + "/snapshot")
    assert len([login for _, login in camera.requests if login]) == 2
    with pytest.raises(ParksightError, match="YARD_PASSWORD is not set"):
        Stream(camera.address, "YARD_PASSWORD")


def test_passwords_are_read_as_typed(tmp_path, scene):
    typed = "12/a#b?50%o@ff"
    with http_camera(scene.picture.read_bytes, typed) as camera:
        assert snapshot(camera.address.replace("admin", f"admin:{typed}") + "/a?b=c@d").any()
    with rtsp_server(tmp_path, password=typed) as server, publishing(server, lambda: grey(90)):
        assert snapshot(server.address.replace("admin", f"admin:{typed}")).any()


def test_a_self_signed_certificate_is_named_and_can_be_pinned(tmp_path, scene):
    (files, pin), (_, other_pin) = self_signed(tmp_path), self_signed(tmp_path, "other")
    with (
        http_camera(scene.picture.read_bytes, tls=files) as camera,
        rtsp_server(tmp_path, tls=files) as server,
        publishing(server, lambda: grey(90)),
    ):
        for address in (camera.address + "/snapshot", server.address):
            problem = problem_of(address)
            assert "self-signed" in problem and pin in problem
            assert "not the pinned one" in problem_of(address, certificate=other_pin)
        assert not camera.requests
        assert snapshot(server.address, certificate=pin).any()
        run("predict", camera.address + "/snapshot", "--lot", scene.lot, "--certificate", pin)


def test_tls_to_a_plain_port_is_named(camera):
    assert "try http://" in problem_of(camera.address.replace("http", "https"))


@contextmanager
def watching(*arguments):
    """Yields the states last printed; on leaving, checks for a clean stop on SIGTERM."""
    states, lines = {}, []
    with process(
        *COMMAND, "watch", *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as watcher:

        def read():
            for line in watcher.stdout:
                lines.append(line)
                if line.startswith("{") and "state" in (change := json.loads(line)):
                    states[change["id"]] = change["state"]

        reader = threading.Thread(target=read)
        reader.start()
        yield states
        watcher.terminate()
        assert watcher.wait(20) == 0
        reader.join()
    assert PASSWORD not in "".join(lines) and "Traceback" not in "".join(lines)


def test_an_rtsp_server_that_dies_and_returns(scene, tmp_path):
    port = free_port()

    @contextmanager
    def showing(occupied):
        takes = [noisy(scene.frame(occupied), rng) for _ in range(2)]
        with (
            rtsp_server(tmp_path, port) as server,
            publishing(server, lambda: takes[int(time.monotonic()) % 2]),
        ):
            yield

    source = f"rtsp://admin@127.0.0.1:{port}/lot"
    with watching(source, "--lot", scene.lot, "--timeout", 3) as states:
        with showing(scene.occupied):
            wait_for(lambda: list(states.values()) == scene.states())
        wait_for(lambda: set(states.values()) == {"unknown"})
        with showing(~scene.occupied):
            wait_for(lambda: list(states.values()) == scene.states(~scene.occupied))
