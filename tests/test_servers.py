"""`watch` against real servers on loopback, each killed mid-stream."""

import base64
import json
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from helpers import (
    COMMAND,
    free_port,
    is_listening,
    noisy,
    process,
    program,
    refused,
    run,
    wait_for,
)

from parksight.live.streams import Stream
from parksight_core.images import encode_image

PASSWORD = "hunter2-s3cret"


class HttpCamera(BaseHTTPRequestHandler):
    def do_GET(self):
        if (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        ):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Length", "0")
            return self.end_headers()
        self.send_response(200)
        if self.path == "/snapshot":
            picture = self.server.picture()
            self.send_header("Content-Type", "image/jpeg")
            self.send_header("Content-Length", str(len(picture)))
            self.end_headers()
            return self.wfile.write(picture)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            for _ in range(1200):
                if picture := self.server.picture():
                    head = "--frame\r\nContent-Type: image/jpeg\r\n"
                    head += f"Content-Length: {len(picture)}\r\n\r\n"
                    self.wfile.write(head.encode() + picture + b"\r\n")
                if self.server.closing.wait(0.05):
                    break
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def camera(scene, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), HttpCamera)
    server.picture, server.closing = scene.picture.read_bytes, threading.Event()
    server.address = f"http://admin@127.0.0.1:{server.server_port}"
    monkeypatch.setenv("PARKSIGHT_CAMERA_PASSWORD", PASSWORD)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("path", ["/snapshot", "/mjpeg"])
def test_http_cameras(camera, scene, path):
    result = run("predict", camera.address + path, "--lot", scene.lot, "--frames", 2)
    assert result.stdout.count("10 occupied, 20 empty") == 2 and PASSWORD not in result.output
    camera.picture = lambda: scene.picture.read_bytes()[:20_000]
    assert "truncated" in refused("predict", camera.address + path, "--lot", scene.lot)


def test_a_stream_gives_its_newest_frame_and_notices_silence(camera):
    level = 10
    camera.picture = lambda: level and encode_image(np.full((64, 64, 3), level, "u1"), ".jpg")
    with Stream(camera.address + "/mjpeg", timeout=2, interval=0) as stream:
        frames = stream.frames(threading.Event())
        assert next(frames).image.mean() == pytest.approx(10, abs=2)
        time.sleep(0.4)
        level = 200
        time.sleep(0.6)
        assert next(frames).image.mean() == pytest.approx(200, abs=2)
        level = 0
        assert next(frame for frame in frames if frame.image is None).problem


def test_a_wrong_password_is_reported_and_not_shown(camera):
    with Stream(
        camera.address.replace("admin", "admin:wrong-secret") + "/snapshot", timeout=1
    ) as stream:
        problem = next(stream.frames(threading.Event())).problem
    assert "401" in problem and "wrong-secret" not in problem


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
                if line.startswith("{"):
                    states[json.loads(line)["id"]] = json.loads(line)["state"]

        reader = threading.Thread(target=read)
        reader.start()
        yield states
        watcher.terminate()
        assert watcher.wait(10) == 0
        reader.join()
    assert PASSWORD not in "".join(lines) and "Traceback" not in "".join(lines)


@contextmanager
def rtsp_server(folder, port, frame):
    settings = {
        **dict.fromkeys(
            ["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"], False
        ),
        "rtspTransports": ["tcp"],
        "rtspAddress": f"127.0.0.1:{port}",
        "authInternalUsers": [
            {
                "user": "admin",
                "pass": PASSWORD,
                "permissions": [{"action": "publish"}, {"action": "read"}],
            }
        ],
        "paths": {"lot": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    url, stop = f"rtsp://admin:{PASSWORD}@127.0.0.1:{port}/lot", threading.Event()

    def publish():
        rng = np.random.default_rng(0)
        with (
            suppress(av.FFmpegError),
            av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output,
        ):
            stream = output.add_stream(
                "libx264", 5, {"preset": "ultrafast", "tune": "zerolatency", "g": "3"}
            )
            stream.cctx.height, stream.cctx.width = frame.shape[:2]
            while not stop.wait(0.2):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(noisy(frame, rng), "rgb24")))

    with process(program("mediamtx"), "mediamtx.yml", cwd=folder):
        wait_for(lambda: is_listening(port))
        threading.Thread(target=publish, daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def test_an_rtsp_server_that_dies_and_returns(scene, tmp_path, monkeypatch):
    program("mediamtx")
    monkeypatch.setenv("PARKSIGHT_CAMERA_PASSWORD", PASSWORD)
    port = free_port()
    with watching(
        f"rtsp://admin@127.0.0.1:{port}/lot", "--lot", scene.lot, "--timeout", 3
    ) as states:
        with rtsp_server(tmp_path, port, scene.frame()):
            wait_for(lambda: list(states.values()) == scene.states())
        wait_for(lambda: set(states.values()) == {"unknown"})
        with rtsp_server(tmp_path, port, scene.frame(~scene.occupied)):
            wait_for(lambda: list(states.values()) == scene.states(~scene.occupied))
