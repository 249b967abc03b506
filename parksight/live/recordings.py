"""Frames from pictures, folders and video files."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timedelta, tzinfo
from itertools import groupby
from pathlib import Path
from typing import Any

from parksight.live.addresses import redacted
from parksight.live.frames import Frame, video_picture
from parksight.live.times import in_time_order, recording_time, time_zone
from parksight_core.console import core_count, log
from parksight_core.errors import ParksightError, some_of
from parksight_core.files import files_under
from parksight_core.images import IMAGE_SUFFIXES, check_pixels, read_image

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".asf", ".wmv", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".dav"),
    *(".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc"),
)
# What lies beside frames as a matter of course, and that nobody takes for a picture.
_NOTE_SUFFIXES = (".xml", ".json", ".txt", ".csv", ".md", ".toml", ".yaml", ".html", ".db", ".ini")
_USUAL_FRAME_RATE = 25
_MOST_PICTURES_AHEAD = 4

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
        return Frame(str(path), None, problem=str(error), time=time)


def picture_frames(files: Iterable[TimedFile]) -> Generator[Frame, None, None]:
    """In order. The next few are decoded while the caller works on this one."""
    ahead = min(core_count(), _MOST_PICTURES_AHEAD)
    coming: deque[Future[Frame]] = deque()
    with ThreadPoolExecutor(ahead) as pool:
        for path, time in files:
            coming.append(pool.submit(_picture_frame, path, time))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def _decoded(path: Path) -> Iterator[tuple[Any, bool, Any]]:
    """Each of PyAV's frames, whether it is damaged, and the shape of its pixels."""
    import av

    count = packets = 0
    try:
        # A playlist passed off as a video must not reach the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ParksightError(f"{path}: holds no video")
            stream = container.streams.video[0]
            stream.cctx.thread_type = "AUTO"
            check_pixels((stream.cctx.width, stream.cctx.height), path)
            for packet in container.demux(stream):
                packets += packet.size > 0
                for decoded in packet.decode():
                    count += 1
                    damaged = decoded.is_corrupt or packet.is_corrupt
                    yield decoded, damaged, stream.sample_aspect_ratio
            # AVI counts dropped frames too, so only MP4's index tells of a missing end.
            if not count or ("mp4" in container.format.name and packets < stream.frames):
                raise ParksightError(f"{path}: the video is truncated after {count} frames")
    except MemoryError:
        raise  # PyAV's is an FFmpegError too, and is not the file's fault
    except av.FFmpegError as error:
        raise ParksightError(f"{path}: not a picture or a whole video: {error.strerror}") from error


def _video_frames(path: Path, start: datetime) -> Iterator[Frame]:
    time, previous = start, None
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
                image, stored_size = video_picture(decoded, pixel_shape)
                yield Frame(name, image, seconds, time=time, stored_size=stored_size)
    except ParksightError as error:
        yield Frame(str(path), None, problem=str(error), time=time)


def video_frames(path: Path, start: datetime) -> Generator[Frame, None, None]:
    """In order. The next is decoded while the caller works on this one."""
    frames = _video_frames(path, start)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = pool.submit(next, frames, None)
            yield frame


def with_times(files: Iterable[Path], zone: tzinfo | None = None) -> Iterator[TimedFile]:
    zone = zone or time_zone()
    return ((path, recording_time(path, zone)) for path in files)


def _frames(files: Iterable[TimedFile], one_after_another: bool) -> Iterator[Frame]:
    latest = None
    for are_pictures, group in groupby(files, lambda file: is_picture(file[0])):
        if are_pictures:
            yield from picture_frames(group)
            continue
        for path, start in group:
            if one_after_another and latest:
                start = max(start, latest)
            for frame in video_frames(path, start):
                latest = frame.time
                yield frame


def recorded_frames(files: Sequence[Path], zone: tzinfo | None = None) -> Iterator[Frame]:
    """Every frame, in the order of `files`."""
    return _frames(with_times(files, zone), one_after_another=False)


def frames_in_time_order(files: Sequence[Path], zone: tzinfo | None = None) -> Iterator[Frame]:
    """One camera's frames. Videos whose times overlap, as those of copies do, follow each other."""
    return _frames(in_time_order(files, zone or time_zone()), one_after_another=True)
