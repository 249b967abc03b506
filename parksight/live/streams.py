"""Live cameras: RTSP, HTTP snapshots, MJPEG and USB."""

import re
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from parksight.live import TIMEOUT_S
from parksight.live.addresses import CAMERA_PASSWORD, Address, is_address
from parksight.live.recordings import Frame, upright_rgb
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.images import check_pixels, decode_image

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_PROTOCOLS = "rtsp,rtsps,rtp,srtp,udp,tcp,tls,http,https,crypto"  # and never local files
_USB = re.compile(r"(?:usb:|/dev/video)?(\d{1,2})|usb:(.+)|/dev/v4l/[\w/.:-]+")
_SNAPSHOT_PAUSE_S = 1.0
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 15.0


def is_stream(source: str) -> bool:
    return is_address(source) or bool(_USB.fullmatch(source))


def _opening(source: str, password_variable: str | None) -> tuple[str, dict[str, Any]]:
    """The name to show, and the arguments for `av.open`."""
    if usb := _USB.fullmatch(source):
        device = usb[1] or usb[2]
        file, driver = {
            "darwin": (device, "avfoundation"),
            "win32": (f"video={device}", "dshow"),
        }.get(sys.platform, (f"/dev/video{usb[1]}" if usb[1] else source, "v4l2"))
        return source, {"file": file, "format": driver}
    address = Address.parse(source, password_variable)
    if address.scheme not in _SCHEMES:
        raise ParksightError(f"a camera's address starts with {', '.join(_SCHEMES)} or usb:")
    options = {
        "protocol_whitelist": _PROTOCOLS,
        "rtsp_transport": "tcp",
        "analyzeduration": "500000",
        "fpsprobesize": "0",
        "tls_verify": "1",
        "ca_file": ssl.get_default_verify_paths().cafile or "",
    }
    return str(address), {"file": address.with_login(), "options": options}


class Stream:
    """Reads in a thread of its own and keeps only the newest frame, so it never lags behind."""

    def __init__(
        self,
        source: str,
        password_variable: str | None = CAMERA_PASSWORD,
        timeout: float = TIMEOUT_S,
    ) -> None:
        self.name, self._arguments = _opening(source, password_variable)
        self._timeout = timeout
        self._arrived = threading.Condition()
        self._newest: Callable[[], Array] | None = None
        self._failure = ""
        self._closed = threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)

    def __enter__(self) -> "Stream":
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._reader.join(1)

    def frames(self, stop: threading.Event, interval: float = 0.0) -> Iterator[Frame]:
        """At most one frame each `interval`; after `timeout` with none, one that says so."""
        deadline = time.monotonic() + self._timeout
        while not stop.is_set():
            with self._arrived:
                self._arrived.wait_for(lambda: self._newest, 0.1)
                picture, self._newest = self._newest, None
            now = time.monotonic()
            if picture or now > deadline:
                deadline = now + self._timeout
                try:
                    if picture is None:
                        raise ParksightError(f"{self.name}: {self._failure or 'no picture came'}")
                    frame = Frame(self.name, picture(), now)
                except ParksightError as error:
                    frame = Frame(self.name, None, now, str(error))
                yield frame
                stop.wait(now + interval - time.monotonic())

    def _keep_reading(self) -> None:
        import av

        retry = _FIRST_RETRY_S
        while not self._closed.is_set():
            count, failure = 0, "the stream ended"
            try:
                with av.open(**self._arguments, timeout=self._timeout) as container:
                    for picture in self._pictures(container):
                        with self._arrived:
                            self._newest, self._failure, count = picture, "", count + 1
                            self._arrived.notify()
                        if self._closed.is_set():
                            return
                if count == 1:  # a snapshot address
                    retry = _FIRST_RETRY_S
                    self._closed.wait(_SNAPSHOT_PAUSE_S)
                    continue
            except av.ExitError:
                failure = "timed out"
            except av.FFmpegError as error:
                failure = str(error.strerror)  # the whole message has the address, password and all
            except (ParksightError, OSError, ValueError) as error:
                failure = str(error) if isinstance(error, ParksightError) else "cannot be opened"
            if failure != self._failure:
                log.warning("%s: %s; trying again", self.name, failure)
            self._failure = failure
            retry = _FIRST_RETRY_S if count else min(2 * retry, _LONGEST_RETRY_S)
            self._closed.wait(retry)

    def _pictures(self, container: Any) -> Iterator[Callable[[], Array]]:
        """Each picture as a promise, so that the frames which nobody takes cost less."""
        if not container.streams.video:
            raise ParksightError("sends no video")
        stream = container.streams.video[0]
        check_pixels((stream.cctx.width, stream.cctx.height), "the video")
        for packet in container.demux(stream):
            if stream.cctx.name not in ("mjpeg", "png"):
                yield from (partial(upright_rgb, f) for f in packet.decode() if not f.is_corrupt)
            elif packet.size:
                # FFmpeg would fill in the missing part of a truncated JPEG, and ignore EXIF.
                yield partial(decode_image, bytes(packet), self.name)


def snapshot(source: str, password_variable: str | None = CAMERA_PASSWORD) -> Array:
    with Stream(source, password_variable) as stream:
        frame = next(stream.frames(threading.Event()))
    if frame.image is None:
        raise ParksightError(frame.problem)
    return frame.image
