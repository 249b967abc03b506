"""What `predict` does: read every frame once, and write the files asked for."""

import re
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from itertools import chain, islice
from pathlib import Path

from parksight.live.frames import Frame
from parksight.live.monitor import Monitor
from parksight.live.readings import Reading
from parksight.live.recordings import files_of, is_picture, recorded_runs
from parksight.live.streams import Stream, is_stream
from parksight.live.times import iso_time, time_zone
from parksight.live.videos import video_writer
from parksight.live.workers import in_parallel
from parksight_core.arrays import Array
from parksight_core.console import progress
from parksight_core.drawing import with_states
from parksight_core.errors import ParksightError
from parksight_core.files import check_not_input
from parksight_core.headroom import MB, need_room
from parksight_core.images import write_image
from parksight_core.tables import table_writer

_COLUMNS = ("frame", "space", "state", "probability", "time")
_ROOM_TO_READ = 150 * MB  # most of it for matching the picture of a camera that has moved


@dataclass(frozen=True, eq=False)
class Prediction:
    """One frame's reading, and the frame with the states drawn in if that was asked for."""

    frame: Frame
    reading: Reading
    drawn: Array | None


Outcome = Prediction | ParksightError


def _stream_frames(stream: Stream, count: int) -> Generator[Frame, None, None]:
    with stream:
        yield from islice(stream.frames(threading.Event()), count)


def _overlay_path(folder: Path, frame_name: str, taken: set[str]) -> Path:
    """Named after the frame; frames of the same name from different folders are numbered."""
    file, index = re.fullmatch(r"(.*?)(?:#(\d+))?", frame_name, re.DOTALL).groups()  # type: ignore[union-attr]
    stem = re.sub(r"[^\w .-]", "_", Path(file).stem) + (f"-{int(index):06}" if index else "")
    name, number = stem, 1
    while name.lower() in taken:
        name = f"{stem}-{(number := number + 1)}"
    taken.add(name.lower())
    return folder / f"{name}.overlay.jpg"


def _finish(frame: Frame, read: Callable[[], Reading], draw: bool, overlay: Path | None) -> Outcome:
    reading, drawn = replace(read(), frame=frame.name), None
    if draw and frame.image is not None:
        drawn = with_states(frame.image, reading.outlines, reading.states)
        if overlay:
            write_image(overlay, drawn)
    return Prediction(frame, reading, drawn)


def _tasks(
    monitor: Monitor,
    runs: Iterable[Generator[Frame, None, None]],
    draw: bool,
    overlays: Path | None,
) -> Iterator[Callable[[], Outcome]]:
    """Does what depends on the frames before, and leaves the rest of each to any thread."""
    taken: set[str] = set()
    for run in runs:
        with closing(run):
            last_image, read = None, None
            for frame in run:
                if frame.image is None:
                    yield partial(ParksightError, frame.problem)
                    continue
                need_room(_ROOM_TO_READ)
                is_repeat, last_image = frame.image is last_image, frame.image
                frame = frame.as_marked(monitor.lot.image_size)
                try:
                    read = read if read and is_repeat else monitor.begin(frame)
                except ParksightError as error:
                    yield partial(ParksightError, str(error), on_command_line=error.on_command_line)
                    if frame.seconds is not None:
                        break  # every frame of this video would fail alike
                    continue
                overlay = _overlay_path(overlays, frame.name, taken) if overlays else None
                yield partial(_finish, frame, read, draw, overlay)


def predict(
    monitor: Monitor,
    sources: Sequence[str],
    stream_frames: int = 1,
    overlay: Path | None = None,
    csv: Path | None = None,
    video: Path | None = None,
    *,
    zone: tzinfo | None = None,
    certificate: str | None = None,
) -> Iterator[Reading | ParksightError]:
    """Each frame's reading, or why it has none. The files are in place once this has ended."""
    zone = zone or time_zone()
    streams = [Stream(s, interval=0, certificate=certificate) for s in sources if is_stream(s)]
    files = [file for source in sources if not is_stream(source) for file in files_of(Path(source))]
    check_not_input([csv, video], files)
    runs = chain(recorded_runs(files, zone), (_stream_frames(s, stream_frames) for s in streams))
    total = len(files) + stream_frames * len(streams) if all(map(is_picture, files)) else None
    with ExitStack() as stack:
        write_rows = stack.enter_context(table_writer(csv, _COLUMNS)) if csv else None
        write_video = stack.enter_context(video_writer(video)) if video else None
        tasks = _tasks(monitor, runs, bool(overlay or video), overlay)
        outcomes = stack.enter_context(closing(in_parallel(tasks)))
        for outcome in outcomes if total == 1 else progress(outcomes, "Reading", "frames", total):
            if isinstance(outcome, ParksightError):
                yield outcome
                continue
            frame, reading = outcome.frame, outcome.reading
            if write_rows:
                time = iso_time(frame.time, zone)
                write_rows((frame.name, s.id, s.state, s.probability, time) for s in reading.spaces)
            if write_video and outcome.drawn is not None:
                write_video(outcome.drawn, frame.seconds)
            yield reading
