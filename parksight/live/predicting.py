"""What `predict` does: read every frame once, and write the files asked for."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from parksight.live.frames import Frame
from parksight.live.monitor import Monitor
from parksight.live.readings import Reading
from parksight.live.recordings import files_of, is_picture, recorded_frames
from parksight.live.streams import Stream, is_stream
from parksight.live.videos import video_writer
from parksight_core.console import progress
from parksight_core.drawing import with_states
from parksight_core.errors import ParksightError
from parksight_core.files import check_not_input
from parksight_core.images import write_image
from parksight_core.tables import table_writer


def _stream_frames(source: str, count: int) -> Iterator[Frame]:
    with Stream(source) as stream:
        yield from islice(stream.frames(threading.Event()), count)


def frames_from(sources: Sequence[str], stream_frames: int = 1) -> Iterator[Frame]:
    """The frames of pictures, folders and videos, then `stream_frames` from each camera."""
    files = [file for source in sources if not is_stream(source) for file in files_of(Path(source))]
    streams = (_stream_frames(source, stream_frames) for source in sources if is_stream(source))
    return chain(recorded_frames(files), *streams)


def _overlay_path(folder: Path, frame_name: str, taken: set[str]) -> Path:
    """Named after the frame; frames of the same name from different folders are numbered."""
    file, index = re.fullmatch(r"(.*?)(?:#(\d+))?", frame_name, re.DOTALL).groups()  # type: ignore[union-attr]
    stem = re.sub(r"[^\w .-]", "_", Path(file).stem) + (f"-{int(index):06}" if index else "")
    name, number = stem, 1
    while name.lower() in taken:
        name = f"{stem}-{(number := number + 1)}"
    taken.add(name.lower())
    return folder / f"{name}.overlay.jpg"


def predict(
    monitor: Monitor,
    sources: Sequence[str],
    stream_frames: int = 1,
    overlay: Path | None = None,
    csv: Path | None = None,
    video: Path | None = None,
) -> Iterator[tuple[Reading, bool]]:
    """Each frame's reading, and whether the frame could be read at all."""
    streams = [source for source in sources if is_stream(source) and not Path(source).is_dir()]
    files = [file for source in sources if source not in streams for file in files_of(Path(source))]
    check_not_input([csv, video], files)
    frames = chain(recorded_frames(files), *(_stream_frames(s, stream_frames) for s in streams))
    total = len(files) if all(map(is_picture, files)) and not streams else None
    taken: set[str] = set()
    with ExitStack() as stack:
        columns = ("frame", "space", "state", "probability")
        write_rows = stack.enter_context(table_writer(csv, columns)) if csv else None
        write_video = stack.enter_context(video_writer(video)) if video else None
        for frame in frames if total == 1 else progress(frames, "Reading", "frames", total):
            try:
                reading, readable = monitor.read_frame(frame), frame.image is not None
            except ParksightError as error:
                if total is None:  # every frame of a video would fail alike
                    raise
                reading, readable = monitor.unknown(frame.name, str(error)), False
            if write_rows and readable:
                write_rows((frame.name, s.id, s.state, s.probability) for s in reading.spaces)
            if readable and frame.image is not None and (overlay or write_video):
                picture = with_states(frame.image, reading.outlines, reading.states)
                if overlay:
                    write_image(_overlay_path(overlay, frame.name, taken), picture)
                if write_video:
                    write_video(picture, frame.seconds)
            yield reading, readable
