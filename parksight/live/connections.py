"""Keeping a connection to a camera, and saying why when there is none."""

import math
import re
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from parksight.live.addresses import Address, shown
from parksight.live.certificates import TLS_PORTS, check_pin, pinned_tunnel, tls_fault
from parksight.live.feeds import Feed, Pace
from parksight_core.console import log
from parksight_core.errors import ParksightError

USB = re.compile(r"(?:usb:|/dev/video)?(\d{1,2})|usb:(.+)|/dev/v4l/[\w/.:-]+")
_NETWORK_OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,srtp,udp,tcp,tls,http,https,crypto",  # never local files
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "tls_verify": "1",
    "ca_file": ssl.get_default_verify_paths().cafile or "",
}
# RTSP names its codec, so FFmpeg need not decode frames to find out.
_RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32"}
_TIMESTAMPED_FORMATS = ("rtsp", "mpegts", "flv")  # FFmpeg makes up the times of the others
_CLOCK_DRIFT = 0.001
# Waking for each packet costs a third more than reading several at once.
_CAUGHT_UP_S, BATCH_S = 0.05, 0.2
_SNAPSHOT_PAUSE_S = 1.0
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 15.0
# Many cameras lock an account after about five wrong passwords in half an hour.
_FIRST_LOGIN_RETRY_S, _LONGEST_LOGIN_RETRY_S = 120.0, 3600.0


def _cause(error: Exception) -> str:
    """Never FFmpeg's whole message, which has the address, password and all."""
    import av

    if isinstance(error, ParksightError):
        return str(error)
    if isinstance(error, av.ExitError | TimeoutError):
        return "timed out"
    if isinstance(error, av.HTTPServerError):
        return "it answered with a server error (5xx); it may have no video at this address"
    return str(getattr(error, "strerror", None) or "cannot be opened")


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


class Connection:
    """Reads a camera into `feed` from a thread of its own, and connects again whenever it must.

    `last_heard` is when the newest video packet was sent. `on_packet` is called after each.
    `is_refused` says that the last `failure` was of the login or of TLS.
    """

    def __init__(
        self,
        source: str,
        password_variable: str | None,
        certificate: str | None,
        timeout: float,
        pace: Pace,
        on_packet: Callable[[Feed], None],
    ) -> None:
        self.name = shown(source)
        self.feed: Feed | None = None
        self.last_heard, self.failure, self.is_refused = -math.inf, "", False
        self._source, self._password_variable = source, password_variable
        self._address = Address.parse(source, password_variable)
        self._uses_tls = self._address.scheme in TLS_PORTS
        self._pin = check_pin(certificate) if certificate and self._uses_tls else None
        self._timeout, self._pace, self._on_packet = timeout, pace, on_packet
        self._closed = threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)

    def open(self) -> None:
        self._reader.start()

    def close(self) -> None:
        self._closed.set()
        self._reader.join(1)

    def _keep_reading(self) -> None:
        import av

        retry, login_retry = _FIRST_RETRY_S, _FIRST_LOGIN_RETRY_S
        while not self._closed.is_set():
            heard_before, refusal, login_refused = self.last_heard, "", False
            try:
                if self._read_connection():
                    self._closed.wait(_SNAPSHOT_PAUSE_S)
                    continue
                failure = "the stream ended"
            except (av.FFmpegError, ParksightError, OSError, ValueError) as error:
                refusal = self._refusal(error)
                failure = refusal or _cause(error)
                login_refused = isinstance(error, av.HTTPUnauthorizedError)
            if self._closed.is_set():
                return
            if failure != self.failure:
                log.warning("%s: %s", self.name, failure)
            self.failure, self.is_refused = failure, bool(refusal)
            if login_refused and self._address.needs_password:
                return
            if self.last_heard > heard_before:
                retry, login_retry = _FIRST_RETRY_S, _FIRST_LOGIN_RETRY_S
            if login_refused:
                self._closed.wait(login_retry)
                login_retry = min(2 * login_retry, _LONGEST_LOGIN_RETRY_S)
            else:
                self._closed.wait(retry)
                retry = min(2 * retry, _LONGEST_RETRY_S)

    def _refusal(self, error: Exception) -> str:
        """The cause, if it lies in the login or in making the secure connection."""
        import av

        if isinstance(error, av.HTTPUnauthorizedError):
            return f"it refused the login (401){self._login_advice()}"
        if not self._uses_tls or isinstance(error, ParksightError | av.ExitError):
            return ""
        return tls_fault(self._address, self._pin, self._timeout)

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

        if usb := USB.fullmatch(self._source):
            device = usb[1] or usb[2]
            file, driver = {
                "darwin": (device, "avfoundation"),
                "win32": (f"video={device}", "dshow"),
            }.get(sys.platform, (f"/dev/video{usb[1]}" if usb[1] else self._source, "v4l2"))
            with av.open(file, format=driver, timeout=self._timeout) as container:
                yield container
            return
        tunnel = (
            pinned_tunnel(self._address, self._pin) if self._pin else nullcontext(self._address)
        )
        with tunnel as address:
            url, options = address.with_login(), dict(_NETWORK_OPTIONS)
            if address.scheme.startswith("rtsp"):
                options |= _RTSP_OPTIONS
            else:
                # FFmpeg takes a name that ends in .jpg for a file of known size. A fragment is
                # not sent to the camera, and makes it go by the content.
                url += "#"
                if self._pin:
                    options["headers"] = f"Host: {self.name.partition('://')[2]}\r\n"
            with av.open(url, options=options, timeout=self._timeout) as container:
                yield container

    def _read_connection(self) -> bool:
        """Read until the connection ends. True if it was a snapshot's, which ends at once."""
        clock, count = _SenderClock(), 0
        asked = time.monotonic()
        with self._opened() as container:
            if not container.streams.video:
                raise ParksightError("it sends no video")
            video = container.streams.video[0]
            feed, heard = Feed(video, self.name, self._pace), time.monotonic()
            tick = float(video.time_base) if container.format.name in _TIMESTAMPED_FORMATS else None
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
                if tick and packet.pts is not None:
                    sent = clock.sent(packet.pts * tick, now)
                    if now - sent > self._timeout / 2:
                        raise ParksightError("its video comes late")  # so drop the backlog
                feed.add(packet, sent)
                self.feed, self.last_heard, self.failure = feed, sent, ""
                heard, count = now, count + 1
                self._on_packet(feed)
                if tick and now - sent < _CAUGHT_UP_S and feed.is_between_keyframes:
                    time.sleep(BATCH_S)
        return count == 1 and feed.holds_pictures
