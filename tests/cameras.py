"""Cameras on loopback: an HTTP one, and MediaMTX with a publisher."""

import base64
import hashlib
import json
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
from helpers import free_port, is_listening, process, program, wait_for

PASSWORD = "hunter2-s3cret"


def self_signed(folder, name="camera"):
    """A certificate for a factory address, as cameras make. Gives its files and fingerprint."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt group:prime256v1 -nodes -subj /CN=192.0.0.64"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()
    return (certificate, key), f"sha256:{digest}"


class _HttpCamera(BaseHTTPRequestHandler):
    """`/mjpeg` is a stream, `/chunked...` a snapshot of unstated length, all else a snapshot."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        login = base64.b64encode(f"admin:{self.server.password}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            self._head(401, {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0})
        elif self.path == "/mjpeg":
            self._stream()
        elif self.path.startswith("/chunked"):
            self._head(200, {"Content-Type": "image/jpeg", "Transfer-Encoding": "chunked"})
            picture = self.server.picture()
            for chunk in (picture[:1000], picture[1000:], b""):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        else:
            picture = self.server.picture()
            self._head(200, {"Content-Type": "image/jpeg", "Content-Length": len(picture)})
            self.wfile.write(picture)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self):
        self._head(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        with suppress(OSError):
            while not self.server.closing.wait(0.05):
                if picture := self.server.picture():
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                    self.wfile.write(head % len(picture) + picture + b"\r\n")

    def log_message(self, *_):
        pass


@contextmanager
def http_camera(picture, password=PASSWORD, tls=None):
    """Serves the JPEG bytes that `server.picture()` gives, at `server.address` + a path."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _HttpCamera) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.picture, server.password, server.requests = picture, password, []
        server.closing = threading.Event()
        server.address = f"{'https' if tls else 'http'}://admin@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@dataclass
class RtspServer:
    """`address` lacks the password. Anyone may publish at `publish_to`."""

    process: subprocess.Popen
    address: str
    publish_to: str


@contextmanager
def rtsp_server(folder, port=None, password=PASSWORD, tls=None):
    port = port or free_port()
    hashed = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
    settings = {
        **dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "playback"], False),
        "rtspTransports": ["tcp"],
        "rtspAddress": f"127.0.0.1:{port}",
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": f"sha256:{hashed}", "permissions": [{"action": "read"}]},
        ],
        "paths": {"lot": {}},
    }
    address, last_port = f"rtsp://admin@127.0.0.1:{port}/lot", port
    if tls:
        last_port = free_port()
        address = f"rtsps://admin@127.0.0.1:{last_port}/lot"
        settings["rtspEncryption"], settings["rtspsAddress"] = "optional", f"127.0.0.1:{last_port}"
        settings["rtspServerCert"], settings["rtspServerKey"] = map(str, tls)
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with process(program("mediamtx"), "mediamtx.yml", cwd=folder) as running:
        wait_for(lambda: is_listening(port) and is_listening(last_port))
        yield RtspServer(running, address, f"rtsp://127.0.0.1:{port}/lot")


ENCODERS = {
    "h264": ("libx264", {}),
    "h265": ("libx265", {"x265-params": "log-level=none:scenecut=0"}),
}


@contextmanager
def publishing(
    server, picture, rate=5, keyframe_every=3, codec="h264", sound=False, pixel_shape=1, **encoding
):
    """Encodes `picture()` in real time. While it gives None, no video is sent."""
    stop, started = threading.Event(), threading.Event()
    encoder, options = ENCODERS[codec]
    options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(keyframe_every), **options}

    def publish():
        with (
            suppress(av.FFmpegError),
            av.open(server.publish_to, "w", "rtsp", {"rtsp_transport": "tcp"}) as output,
        ):
            video = output.add_stream(encoder, rate, options | encoding)
            video.cctx.height, video.cctx.width = picture().shape[:2]
            video.cctx.sample_aspect_ratio = Fraction(pixel_shape)
            audio = output.add_stream("pcm_mulaw", 8000, layout="mono") if sound else None
            start, number = time.monotonic(), 0
            while not stop.wait(start + number / rate - time.monotonic()):
                if (image := picture()) is not None:
                    frame = av.VideoFrame.from_ndarray(image, "rgb24")
                    frame.pts = number
                    output.mux(video.encode(frame))
                if audio:
                    silence = av.AudioFrame.from_ndarray(
                        np.zeros((1, 8000 // rate), np.int16), layout="mono"
                    )
                    silence.sample_rate, silence.pts = 8000, number * 8000 // rate
                    output.mux(audio.encode(silence))
                number += 1
                started.set()

    thread = threading.Thread(target=publish, daemon=True)
    thread.start()
    try:
        assert started.wait(60), "could not publish"
        yield
    finally:
        stop.set()
        thread.join(5)
