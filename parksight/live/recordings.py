"""Frames from pictures, folders and video files."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from parksight.live.addresses import redacted
from parksight.live.frames import Frame, VideoConverter, video_frame
from parksight.live.times import in_time_order, recording_time, time_zone
from parksight.live.workers import in_parallel, one_ahead
from parksight_core.console import log
from parksight_core.errors import ParksightError, some_of
from parksight_core.files import files_under
from parksight_core.headroom import MB, need_room
from parksight_core.images import IMAGE_SUFFIXES, check_pixels, read_image

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".asf", ".wmv", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".dav"),
    *(".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc"),
)
# What lies beside frames as a matter of course, and that nobody takes for a picture.
_NOTE_SUFFIXES = (".xml", ".json", ".txt", ".csv", ".md", ".toml", ".yaml", ".html", ".db", ".ini")
_USUAL_FRAME_RATE = 25
_ROOM_TO_DECODE = 100 * MB

TimedFile = tuple[Path, datetime]


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def files_of(source: Path) -> list[Path]:
    if not source.exists():
        raise ParksightError(f"{redacted(str(source))}: no such file or folder")
    if not source.is_dir():
        return [source]
    files, skipped = [], []
    for path in files_under(source, [""]):
        if path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES:
            files.append(path)
        elif path.suffix.lower() not in _NOTE_SUFFIXES:
            skipped.append(path.name)
    if skipped:
        log.warning("%s: skipped what is not a picture or video: %s", source, some_of(skipped, 3))
    if not files:
        raise ParksightError(f"{source}: holds no pictures or videos")
    return files


def _picture_frame(path: Path, time: datetime) -> Frame:
    try:
        return Frame(str(path), read_image(path), time=time)
    except ParksightError as error:
        need_room(_ROOM_TO_DECODE)  # or else the fault may not be the file's
        return Frame(str(path), None, problem=str(error), time=time)


@contextmanager
def _opened_video(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its video stream."""
    need_room(_ROOM_TO_DECODE)
    import av

    try:
        # A playlist passed off as a video must not reach the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video or container.streams.video[0].cctx is None:
                raise ParksightError(f"{path}: holds no video that can be decoded")
            stream = container.streams.video[0]
            check_pixels((stream.cctx.width, stream.cctx.height), path)
            yield container, stream
    except (MemoryError, BlockingIOError) as error:  # the latter, when a thread cannot start
        raise MemoryError from error
    except av.FFmpegError as error:
        need_room(_ROOM_TO_DECODE)
        raise ParksightError(f"{path}: not a picture or a whole video: {error.strerror}") from error


def _decoded(path: Path) -> Iterator[tuple[Any, bool, Any]]:
    """Each of PyAV's frames, whether it is damaged, and the shape of its pixels."""
    count = packets = 0
    with _opened_video(path) as (container, stream):
        stream.cctx.thread_type = "AUTO"
        for packet in container.demux(stream):
            packets += packet.size > 0
            for decoded in packet.decode():
                count += 1
                need_room(_ROOM_TO_DECODE)  # a decoder without it would call frames damaged
                yield decoded, decoded.is_corrupt or packet.is_corrupt, stream.sample_aspect_ratio
        # AVI counts dropped frames too, so only MP4's index tells of a missing end.
        if not count or ("mp4" in container.format.name and packets < stream.frames):
            raise ParksightError(f"{path}: the video is truncated after {count} frames")


def _video_frames(path: Path, start: datetime) -> Iterator[Frame]:
    convert, time, previous = VideoConverter(), start, None
    try:
        for number, (decoded, damaged, pixel_shape) in enumerate(_decoded(path)):
            name = f"{path}#{number}"
            seconds = number / _USUAL_FRAME_RATE if decoded.time is None else decoded.time
            if previous is not None:  # timestamps start again where recordings were joined
                time += timedelta(seconds=max(seconds - previous, 0))
            previous = seconds
            if damaged:
                yield Frame(name, None, seconds, f"{name}: the frame is damaged", time)
            else:
                yield convert(decoded, pixel_shape, name, seconds, time)
    except ParksightError as error:
        yield Frame(str(path), None, problem=str(error), time=time)


def spread_frames(path: Path, count: int) -> Iterator[Frame]:
    """Up to `count` keyframes from all over a video, found by seeking if it has a duration."""
    start = recording_time(path, time_zone())
    try:
        with _opened_video(path) as (container, stream):
            stream.cctx.skip_frame = "NONKEY"
            keyframes, shown = container.decode(stream), set()
            for number in range(count):
                if container.duration:
                    container.seek(
                        (container.start_time or 0) + container.duration * number // count
                    )
                    keyframes = container.decode(stream)
                decoded = next((frame for frame in keyframes if not frame.is_corrupt), None)
                if decoded and (decoded.pts is None or decoded.pts not in shown):
                    shown.add(decoded.pts)
                    name, time = (
                        f"{path}#keyframe-{number}",
                        start + timedelta(seconds=decoded.time or 0),
                    )
                    yield video_frame(decoded, stream.sample_aspect_ratio, name, None, time)
            if not shown:
                raise ParksightError(f"{path}: the video has no whole frame")
    except ParksightError as error:
        yield Frame(str(path), None, problem=str(error))


def _runs(files: Iterable[TimedFile]) -> Iterator[Generator[Frame, None, None]]:
    for are_pictures, group in groupby(files, lambda file: is_picture(file[0])):
        if are_pictures:
            yield in_parallel(partial(_picture_frame, *file) for file in group)
        else:
            yield from (one_ahead(_video_frames(*file)) for file in group)


def recorded_runs(
    files: Sequence[Path], zone: tzinfo | None = None
) -> Iterator[Generator[Frame, None, None]]:
    """The frames of each video, and of each run of pictures between them."""
    zone = zone or time_zone()
    return _runs((path, recording_time(path, zone)) for path in files)


def recorded_frames(files: Sequence[Path]) -> Iterator[Frame]:
    """Every frame, in the order of `files`."""
    return chain.from_iterable(recorded_runs(files))


def frames_in_time_order(files: Sequence[Path], zone: tzinfo | None = None) -> Iterator[Frame]:
    """One camera's frames. Videos whose times overlap, as those of copies do, follow each other."""
    latest = datetime.min.replace(tzinfo=UTC)
    for run in _runs(in_time_order(files, zone or time_zone())):
        delay = timedelta(0)
        for frame in run:
            delay = max(delay, latest - frame.time)
            latest = frame.time + delay
            yield replace(frame, time=latest)
