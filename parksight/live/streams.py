"""Live cameras' frames: RTSP, HTTP snapshots, MJPEG and USB."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from parksight.live import TIMEOUT_S
from parksight.live.addresses import CAMERA_PASSWORD, Address, is_address, shown
from parksight.live.certificates import check_pin
from parksight.live.connections import BATCH_S, USB, Connection
from parksight.live.feeds import Feed, Pace, Undecoded
from parksight.live.frames import Frame, Skipping
from parksight.live.workers import in_turn
from parksight_core.arrays import Array
from parksight_core.console import core_count
from parksight_core.errors import ParksightError

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_STOP_WITHIN_S = 0.25
_LONGEST_SKIP = 0.65  # of the timeout
_JITTER_S = 0.1
_open_streams: set["Stream"] = set()


def is_stream(source: str) -> bool:
    return is_address(source) or (bool(USB.fullmatch(source)) and not Path(source).is_dir())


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


class Stream:
    """Gives the newest frame whenever one is asked for, so it never lags behind."""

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
        self._timeout, self._pace = timeout, Pace.of(interval, timeout)
        self._may_skip = interval is None
        self._connection = Connection(
            source, password_variable, certificate, timeout, self._pace, self._notice_packet
        )
        self._has_picture = threading.Event()
        self._last_taken = self._last_given = -math.inf
        self._decoding_seconds = 0.0
        self._skipping = Skipping()
        self._skipped: list[Undecoded] = []

    def __enter__(self) -> "Stream":
        self._connection.open()
        _open_streams.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open_streams.discard(self)
        self._connection.close()

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        """After `timeout` with no picture, a frame that says why."""
        reported, has_spoken = time.monotonic(), False
        while not stop.is_set():
            lost_at = min(self._connection.last_heard, self._last_given + self._expected_gap)
            time_left = max(lost_at, reported) + self._timeout - time.monotonic()
            frame = None
            if self._has_picture.wait(min(time_left, _STOP_WITHIN_S)):
                self._has_picture.clear()
                frame = in_turn(self._newest_frame)
            elif self._skipped and not self._may_wait_until(time.monotonic()):
                frame = in_turn(lambda: self._given(self._skipped.pop()))  # no newer one came
            if not frame and (time_left <= 0 or (self._connection.is_refused and not has_spoken)):
                reported = time.monotonic()
                frame = Frame(self.name, None, reported, f"{self.name}: {self._why_lost()}")
            if frame:
                has_spoken = True
                yield frame

    @property
    def _expected_gap(self) -> float:
        return 0.0 if self._may_skip else self._pace.pause

    def _why_lost(self) -> str:
        if time.monotonic() - self._connection.last_heard < self._timeout / 2:
            return "its video comes, but no picture could be decoded in time"
        return self._connection.failure or "no picture came"

    def _notice_packet(self, feed: Feed) -> None:
        if feed.has_picture_after(self._last_taken):
            self._has_picture.set()

    def _can_skip(self, picture: Undecoded) -> bool:
        if not self._may_skip or not picture.stands_alone:
            return False
        hold, gap = self._skipping.allowed_seconds - _JITTER_S, picture.sent - self._last_taken
        waited = picture.sent - self._skipped[0].sent if self._skipped else 0.0
        if waited >= hold or not self._may_wait_until(picture.sent + gap):
            return False
        # If the next keyframe could already confirm a change, going back delays the report. That
        # must still come within `hold` and two keyframe intervals, were all cameras to go back.
        one_frame_each = sum(stream._decoding_seconds for stream in _open_streams.copy())
        time_to_go_back = (len(self._skipped) + 2) * one_frame_each / core_count()
        return waited + gap < hold or time_to_go_back + BATCH_S < hold - waited

    def _may_wait_until(self, moment: float) -> bool:
        return moment - self._last_given < _LONGEST_SKIP * self._timeout

    def _newest_frame(self) -> Frame | None:
        feed = self._connection.feed
        if feed is None or not feed.has_picture_after(self._last_taken):
            return None
        picture = feed.take_picture(self._last_taken)
        if self._can_skip(picture):
            self._skipped.append(picture)
            self._last_taken = picture.sent
            return None
        return self._given(picture)

    def _given(self, picture: Undecoded) -> Frame | None:
        # Going back would upset a decoder that is in the middle of a run of frames.
        skipped = self._skipped if picture.stands_alone else []
        self._skipped = []
        self._skipping = Skipping([earlier.decode for earlier in skipped])
        started = time.thread_time()
        frame = picture.decode()
        self._decoding_seconds = time.thread_time() - started
        if frame is None or time.monotonic() - picture.sent > self._timeout:
            return None
        self._last_taken = self._last_given = picture.sent
        return replace(frame, skipping=self._skipping)


def snapshot(
    source: str, password_variable: str | None = CAMERA_PASSWORD, certificate: str | None = None
) -> Array:
    with Stream(source, password_variable, certificate=certificate) as stream:
        frame = next(stream.frames(threading.Event()))
    if frame.image is None:
        raise ParksightError(frame.problem)
    return frame.image
