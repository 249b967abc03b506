"""One connection's video, held undecoded so that only the frames that are needed cost anything."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

from parksight.live.frames import Frame, video_frame
from parksight_core.errors import ParksightError
from parksight_core.images import check_pixels, decode_image
from parksight_core.limits import MAX_PIXELS

_PICTURE_CODECS = ("mjpeg", "png")
_SELF_DESCRIBING_CODECS = ("h264", "hevc")
_USUAL_PAUSE_S = 1.0
_RAREST_KEYFRAMES_S = 4.0
_JITTER = 0.1  # of an interval
_MOST_HELD_BYTES = 64 << 20


@dataclass(frozen=True)
class Pace:
    """Frames are at least `pause` apart. Keyframes alone serve if they come within `patience`."""

    pause: float
    patience: float

    @classmethod
    def of(cls, interval: float | None, timeout: float) -> "Pace":
        patience = min(_RAREST_KEYFRAMES_S, timeout / 2)
        if interval is None:
            return cls(min(_USUAL_PAUSE_S, patience), patience)
        return cls(interval, interval)


@dataclass(frozen=True, eq=False)
class SentPacket:
    """`sent` is on the clock of `time.monotonic`."""

    packet: Any
    sent: float


@dataclass(frozen=True)
class Undecoded:
    """A picture that costs nothing until `decode`. One that `stands_alone` can wait for that."""

    sent: float
    stands_alone: bool
    decode: Callable[[], Frame | None]


def _limited(decoder: Any) -> Any:
    decoder.thread_count = 1  # more would each hold a frame back, and in memory
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    return decoder


def _time_at(sent: float) -> datetime:
    return datetime.now(UTC) - timedelta(seconds=time.monotonic() - sent)


class Feed:
    """The packets from the newest keyframe on. Whatever came before it is dropped unread.

    One thread adds packets, and another takes pictures.
    """

    def __init__(self, stream: Any, name: str, pace: Pace) -> None:
        if stream.cctx is None:
            raise ParksightError("its video is in a format that cannot be decoded")
        self._decoder, self._name, self._pace = _limited(stream.cctx), name, pace
        self._pixel_shape = stream.sample_aspect_ratio
        check_pixels((self._decoder.width, self._decoder.height), "the video")
        self.holds_pictures = self._decoder.name in _PICTURE_CODECS
        self._lock = threading.Lock()
        self._held: list[SentPacket] = []
        self._held_bytes = 0
        self._keyframe: SentPacket | None = None
        self._keyframe_gap = 0.0
        self._tried: SentPacket | None = None
        self._failed_keyframes = 0

    @property
    def _has_whole_keyframes(self) -> bool:
        """With intra refresh, a "keyframe" is only the first strip of a picture."""
        return self._failed_keyframes < 2

    def add(self, packet: Any, sent: float) -> None:
        held = SentPacket(packet, sent)
        with self._lock:
            if self.holds_pictures or (packet.is_keyframe and self._has_whole_keyframes):
                self._keyframe_gap = sent - self._keyframe.sent if self._keyframe else 0.0
                self._held, self._held_bytes, self._keyframe = [], 0, held
            if self._keyframe:
                self._held.append(held)
                self._held_bytes += packet.size
            if self._held_bytes > _MOST_HELD_BYTES:
                raise ParksightError("its keyframes are too far apart")

    def _keyframes_suffice(self) -> bool:
        first, newest = self._held[0], self._held[-1]
        gap = max(self._keyframe_gap, newest.sent - first.sent)
        often_enough = gap <= (1 + _JITTER) * self._pace.patience
        return first is self._keyframe and self._has_whole_keyframes and often_enough

    @property
    def is_between_keyframes(self) -> bool:
        """Whether the packets that come now will be dropped unread."""
        with self._lock:
            return len(self._held) > 1 and self._keyframes_suffice()

    def has_picture_after(self, last_sent: float) -> bool:
        with self._lock:
            if not self._held:
                return False
            held = self._held[0 if self._keyframes_suffice() else -1]
            is_due = held.sent - last_sent >= (1 - _JITTER) * self._pace.pause
            return is_due and held is not self._tried

    def _is_behind(self, last_sent: float) -> bool:
        """A machine that cannot keep the pace asked for catches up on a recent keyframe."""
        first, newest = self._held[0], self._held[-1]
        is_late = newest.sent - last_sent > self._pace.pause + _USUAL_PAUSE_S
        is_new = first is self._keyframe and first is not self._tried and self._has_whole_keyframes
        return is_late and is_new and newest.sent - first.sent < _RAREST_KEYFRAMES_S / 2

    def take_picture(self, last_sent: float) -> Undecoded:
        with self._lock:
            alone = self.holds_pictures or self._keyframes_suffice() or self._is_behind(last_sent)
            if alone:
                packets = self._held[:1]
            else:
                packets, self._held, self._held_bytes = self._held, [], 0
            self._tried = packets[-1]
            from_keyframe = packets[0] is self._keyframe
        return Undecoded(
            packets[-1].sent, alone, lambda: self._decode(packets, from_keyframe, alone)
        )

    def _decode(self, packets: list[SentPacket], from_keyframe: bool, alone: bool) -> Frame | None:
        from av.video.frame import PictureType

        last = packets[-1]
        if self.holds_pictures:
            return self._picture(last)
        decoder = self._keyframe_decoder() if alone else self._decoder
        if from_keyframe:
            decoder.flush_buffers()
        inputs = [held.packet for held in packets] + ([None] if alone else [])  # None drains
        keyframe, decoded = self._newest_frames(decoder, inputs)
        if keyframe is not None and (alone or keyframe.pict_type == PictureType.I):
            self._failed_keyframes = 0
        elif alone and decoded is None:
            self._failed_keyframes += 1
        if decoded is None:
            return None
        sent = last.sent
        if None not in (decoded.pts, last.packet.pts):  # B-frames come out in another order
            sent -= max(float((last.packet.pts - decoded.pts) * last.packet.time_base), 0)
        pixel_shape = decoder.sample_aspect_ratio or self._pixel_shape
        as_frame = pixel_shape, self._name, sent, _time_at(sent)
        frame = video_frame(decoded, *as_frame)
        if keyframe is None or keyframe is decoded:
            return frame
        return replace(frame, keyframe=video_frame(keyframe, *as_frame).image)

    def _keyframe_decoder(self) -> Any:
        """A new one each time, since one that is kept holds on to several frames' memory."""
        import av

        if self._decoder.name not in _SELF_DESCRIBING_CODECS:
            return self._decoder
        decoder = av.CodecContext.create(self._decoder.name, "r")
        decoder.extradata = self._decoder.extradata
        return _limited(decoder)

    def _picture(self, held: SentPacket) -> Frame:
        """FFmpeg would fill in the missing part of a truncated JPEG, and ignore EXIF."""
        try:
            image, problem = decode_image(bytes(held.packet), self._name), ""
        except ParksightError as error:
            image, problem = None, str(error)
        return Frame(self._name, image, held.sent, problem, _time_at(held.sent))

    def _newest_frames(self, decoder: Any, packets: list[Any]) -> tuple[Any, Any]:
        """The newest keyframe and the newest frame that come out, or none if any is damaged."""
        import av

        keyframe = newest = None
        with suppress(av.FFmpegError):
            for newest in chain.from_iterable(map(decoder.decode, packets)):
                if newest.is_corrupt:
                    break
                if newest.key_frame:
                    keyframe = newest
            else:
                return keyframe, newest
        self._wait_for_keyframe()
        return None, None

    def _wait_for_keyframe(self) -> None:
        """Frames that build on a damaged one show old parts of the picture as new."""
        with self._lock:
            if self._has_whole_keyframes and self._held[:1] != [self._keyframe]:
                self._held, self._held_bytes, self._keyframe = [], 0, None
