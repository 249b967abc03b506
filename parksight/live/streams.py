"""Live cameras: RTSP, HTTP snapshots, MJPEG and USB."""

import math
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from parksight.live import TIMEOUT_S
from parksight.live.addresses import CAMERA_PASSWORD, Address, is_address, shown
from parksight.live.certificates import TLS_PORTS, check_pin, tls_fault, tls_options
from parksight.live.feeds import Feed, Pace
from parksight.live.frames import Frame
from parksight.live.workers import in_turn
from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_USB = re.compile(r"(?:usb:|/dev/video)?(\d{1,2})|usb:(.+)|/dev/v4l/[\w/.:-]+")
_NETWORK_OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,srtp,udp,tcp,tls,http,https,crypto",  # never local files
    "analyzeduration": "500000",
    "fpsprobesize": "0",
}
_RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
_TIMESTAMPED_FORMATS = ("rtsp", "mpegts", "flv")  # FFmpeg makes up the times of the others
_CLOCK_DRIFT = 0.001
_SNAPSHOT_PAUSE_S = 1.0
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 15.0
# Many cameras lock an account after about five wrong passwords in half an hour.
_FIRST_LOGIN_RETRY_S, _LONGEST_LOGIN_RETRY_S = 120.0, 3600.0
_STOP_WITHIN_S = 0.25


def is_stream(source: str) -> bool:
    return is_address(source) or (bool(_USB.fullmatch(source)) and not Path(source).is_dir())


def check_source(source: str, password_env: str | None, certificate: str | None = None) -> None:
    """Refuse what could never work, without connecting."""
    if certificate:
        check_pin(certificate)
    if not is_address(source):
        return
    address = Address.parse(source, password_env)
    if address.scheme not in _SCHEMES:
        raise ParksightError(f"a camera's address starts with {', '.join(_SCHEMES)} or usb:")
    if not address.host or (address.port or 0) > 65535:
        raise ParksightError(
            f"{address}: the host or port is not valid; in a password, write @ as %40 and / as %2F"
        )
    if address.needs_password and password_env not in (None, CAMERA_PASSWORD):
        raise ParksightError(f"{address}: the password's variable {password_env} is not set")


class _SenderClock:
    """When each packet was sent, from the camera's timestamps.

    The packet that came quickest is taken to have come at once. One that then waits, in the
    camera, the network or our own socket, keeps its true age.
    """

    def __init__(self) -> None:
        self._offset, self._arrived = math.inf, 0.0

    def sent(self, timestamp: float, arrived: float) -> float:
        drifted = self._offset + _CLOCK_DRIFT * (arrived - self._arrived)
        self._offset, self._arrived = min(drifted, arrived - timestamp), arrived
        return timestamp + self._offset


class Stream:
    """Reads in a thread of its own and keeps only what is newest, so it never lags behind."""

    def __init__(
        self,
        source: str,
        password_variable: str | None = CAMERA_PASSWORD,
        timeout: float = TIMEOUT_S,
        interval: float | None = None,
        certificate: str | None = None,
    ) -> None:
        check_source(source, password_variable, certificate)
        self.name = shown(source)
        self._source, self._password_variable = source, password_variable
        self._address = Address.parse(source, password_variable)
        self._pin = check_pin(certificate) if certificate else None
        self._timeout, self._pace = timeout, Pace.of(interval, timeout)
        self._feed: Feed | None = None
        self._last_heard = self._last_taken = -math.inf
        self._failure = ""
        self._has_picture, self._closed = threading.Event(), threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)

    def __enter__(self) -> "Stream":
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._reader.join(1)

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        """The newest frame each time; after `timeout` with none, one that says why."""
        reported = time.monotonic()
        while not stop.is_set():
            lost_at = min(self._last_heard, self._last_taken + self._pace.patience)
            time_left = max(lost_at, reported) + self._timeout - time.monotonic()
            if self._has_picture.wait(min(time_left, _STOP_WITHIN_S)):
                self._has_picture.clear()
                if frame := in_turn(self._newest_frame):
                    yield frame
                    continue
            if time_left <= 0:
                reported = time.monotonic()
                problem = f"{self.name}: {self._failure or 'no picture came'}"
                yield Frame(self.name, None, reported, problem)

    def _newest_frame(self) -> Frame | None:
        import av

        feed = self._feed
        if feed is None or not feed.has_picture_after(self._last_taken):
            return None
        try:
            picture = feed.take_picture()
        except av.FFmpegError:
            picture, self._failure = None, "its video cannot be decoded"
        except ParksightError as error:
            self._last_taken = time.monotonic()
            return Frame(self.name, None, self._last_taken, f"{self.name}: {error}")
        if picture is None:
            return None
        image, stored_size, sent = picture
        age = time.monotonic() - sent
        if age > self._timeout:
            return None
        self._last_taken, self._failure = sent, ""
        taken = datetime.now(UTC) - timedelta(seconds=age)
        return Frame(self.name, image, sent, time=taken, stored_size=stored_size)

    def _keep_reading(self) -> None:
        import av

        retry, login_retry = _FIRST_RETRY_S, _FIRST_LOGIN_RETRY_S
        while not self._closed.is_set():
            heard_before, login_refused = self._last_heard, False
            try:
                if self._read_connection():
                    self._closed.wait(_SNAPSHOT_PAUSE_S)
                    continue
                failure = "the stream ended"
            except (av.FFmpegError, ParksightError, OSError, ValueError) as error:
                failure = self._cause(error)
                login_refused = isinstance(error, av.HTTPUnauthorizedError)
            if self._closed.is_set():
                return
            if failure != self._failure:
                log.warning("%s: %s", self.name, failure)
            self._failure = failure
            if login_refused and self._address.needs_password:
                return
            if self._last_heard > heard_before:
                retry, login_retry = _FIRST_RETRY_S, _FIRST_LOGIN_RETRY_S
            if login_refused:
                self._closed.wait(login_retry)
                login_retry = min(2 * login_retry, _LONGEST_LOGIN_RETRY_S)
            else:
                self._closed.wait(retry)
                retry = min(2 * retry, _LONGEST_RETRY_S)

    def _cause(self, error: Exception) -> str:
        """In our own words, since FFmpeg's whole message has the address, password and all."""
        import av

        if isinstance(error, ParksightError):
            return str(error)
        if isinstance(error, av.ExitError | TimeoutError):
            return "timed out"
        if isinstance(error, av.HTTPUnauthorizedError):
            return f"it refused the login (401){self._login_advice()}"
        verifies = self._address.scheme in TLS_PORTS and not self._pin
        if verifies and (fault := tls_fault(self._address, self._timeout)):
            return fault
        return str(getattr(error, "strerror", None) or "cannot be opened")

    def _login_advice(self) -> str:
        if not self._address.user:
            return "; put the user's name in the address, as in rtsp://admin@host"
        if self._address.needs_password and self._password_variable:
            return f"; the address has no password, and {self._password_variable} is not set"
        if self._address.needs_password:
            return "; the address has no password"
        return "; in a password, write % as %25" if "%" in self._source else ""

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import av

        if usb := _USB.fullmatch(self._source):
            device = usb[1] or usb[2]
            file, driver = {
                "darwin": (device, "avfoundation"),
                "win32": (f"video={device}", "dshow"),
            }.get(sys.platform, (f"/dev/video{usb[1]}" if usb[1] else self._source, "v4l2"))
            with av.open(file, format=driver, timeout=self._timeout) as container:
                yield container
            return
        url, options = self._address.with_login(), _NETWORK_OPTIONS
        if self._address.scheme.startswith("rtsp"):
            options = options | _RTSP_OPTIONS
        else:
            # FFmpeg takes a name that ends in .jpg for a file of known size. A fragment is not
            # sent to the camera, and makes it go by the content.
            url += "#"
        with (
            tls_options(self._address, self._pin, self._timeout) as tls,
            av.open(url, options=options | tls, timeout=self._timeout) as container,
        ):
            yield container

    def _read_connection(self) -> bool:
        """Read until the connection ends. True if it was a snapshot's, which ends at once."""
        clock, count = _SenderClock(), 0
        asked = time.monotonic()
        with self._opened() as container:
            if not container.streams.video:
                raise ParksightError("it sends no video")
            video = container.streams.video[0]
            feed, heard = Feed(video, self._pace), time.monotonic()
            timestamped = container.format.name in _TIMESTAMPED_FORMATS
            for packet in container.demux():
                now = time.monotonic()
                if self._closed.is_set():
                    break
                # Sound alone keeps a connection busy; and a read that times out ends by handing
                # over the packet that FFmpeg had held back.
                if now - heard >= self._timeout:
                    raise ParksightError("its video has stopped")
                if packet.stream_index != video.index or not packet.size:
                    continue
                sent = now if count else asked
                if timestamped and packet.pts is not None:
                    sent = clock.sent(float(packet.pts * packet.time_base), now)
                    if now - sent > self._timeout / 2:
                        raise ParksightError("its video comes late")  # so drop the backlog
                feed.add(packet, sent)
                self._feed, self._last_heard, heard, count = feed, sent, now, count + 1
                if feed.has_picture_after(self._last_taken):
                    self._has_picture.set()
        return count == 1 and feed.holds_pictures


def snapshot(
    source: str, password_variable: str | None = CAMERA_PASSWORD, certificate: str | None = None
) -> Array:
    with Stream(source, password_variable, certificate=certificate) as stream:
        frame = next(stream.frames(threading.Event()))
    if frame.image is None:
        raise ParksightError(frame.problem)
    return frame.image
