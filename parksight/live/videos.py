"""Write the annotated video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import atomic
from parksight_core.images import resize

_STILL_MS = 500


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Array, float | None], None]]:
    """H.264 at the first frame's size, keeping a video's own pace."""
    import av

    if path.suffix.lower() not in (".mp4", ".mkv", ".mov"):
        raise ParksightError(f"{path}: the video's name must end in .mp4, .mkv or .mov")
    with atomic(path) as scratch, av.open(str(scratch), "w") as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast"})
        stream.cctx.time_base = millisecond = Fraction(1, 1000)
        clock, last_seconds = -1, None

        def write(picture: Array, seconds: float | None) -> None:
            nonlocal clock, last_seconds
            if clock < 0:
                stream.cctx.height, stream.cctx.width = (
                    side + side % 2 for side in picture.shape[:2]
                )
                clock = 0
            elif seconds is None or last_seconds is None or seconds <= last_seconds:
                clock += _STILL_MS
            else:
                clock += max(round(1000 * (seconds - last_seconds)), 1)
            frame = av.VideoFrame.from_ndarray(
                resize(picture, (stream.cctx.width, stream.cctx.height)), "rgb24"
            )
            frame.pts, frame.time_base, last_seconds = clock, millisecond, seconds
            container.mux(stream.encode(frame))

        yield write
        if clock < 0:
            raise ParksightError(f"{path}: there was no picture to write")
        container.mux(stream.encode())
