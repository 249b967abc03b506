"""Frames from pictures, folders and video files."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from parksight.live.addresses import redacted
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import files_under
from parksight_core.images import IMAGE_SUFFIXES, check_pixels, read_image

VIDEO_SUFFIXES = (
    ".mp4",
    ".mkv",
    ".avi",
    ".mov",
    ".webm",
    ".ts",
    ".m4v",
    ".mjpeg",
    ".mjpg",
    ".h264",
)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, or the `problem` that stands in its place. A still has no `seconds`."""

    name: str
    image: Array | None
    seconds: float | None = None
    problem: str = ""


def files_of(source: Path) -> list[Path]:
    if not source.exists():
        raise ParksightError(f"{redacted(str(source))}: no such file or folder")
    files = files_under(source, IMAGE_SUFFIXES + VIDEO_SUFFIXES) if source.is_dir() else [source]
    if not files:
        raise ParksightError(f"{source}: holds no pictures or videos")
    return files


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def upright_rgb(decoded: Any) -> Array:
    """A PyAV frame as a picture, turned as a phone's video asks to be."""
    pixels = decoded.to_ndarray(format="rgb24")
    return np.ascontiguousarray(np.rot90(pixels, round(decoded.rotation / 90)))


def _video_frames(path: Path) -> Iterator[Frame]:
    import av

    count = 0
    try:
        # A playlist passed off as a video must not reach the network.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ParksightError(f"{path}: holds no video")
            stream = container.streams.video[0]
            check_pixels((stream.cctx.width, stream.cctx.height), path)
            packets = 0
            for packet in container.demux(stream):
                packets += packet.size > 0
                for decoded in packet.decode():
                    name, count = f"{path}#{count}", count + 1
                    seconds = count / 25 if decoded.time is None else decoded.time
                    if decoded.is_corrupt or packet.is_corrupt:
                        yield Frame(name, None, seconds, f"{name}: the frame is damaged")
                    else:
                        yield Frame(name, upright_rgb(decoded), seconds)
            # AVI counts dropped frames too, so only MP4's index tells of a missing end.
            if not count or ("mp4" in container.format.name and packets < stream.frames):
                raise ParksightError(f"{path}: the video is truncated after {count} frames")
    except av.FFmpegError as error:
        raise ParksightError(f"{path}: not a picture or a whole video: {error.strerror}") from error


def _frames(files: Sequence[Path]) -> Iterator[Frame]:
    for path in files:
        try:
            if is_picture(path):
                yield Frame(str(path), read_image(path))
            else:
                yield from _video_frames(path)
        except ParksightError as error:
            yield Frame(str(path), None, problem=str(error))


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def recorded_frames(files: Sequence[Path]) -> Iterator[Frame]:
    """Every frame in order. The next is decoded while the caller works on this one."""
    return _one_ahead(_frames(files))
