"""Find a car park's spaces in a camera's own pictures."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from parksight.live.addresses import shown
from parksight.live.frames import Frame
from parksight.live.matching import find_move
from parksight.live.recordings import files_of, is_picture, recorded_frames, spread_frames
from parksight.live.streams import is_stream, snapshot
from parksight_core import geometry
from parksight_core.arrays import Array, size_of
from parksight_core.console import log, progress
from parksight_core.drawing import STATE_COLOURS
from parksight_core.errors import ParksightError, some_of
from parksight_core.images import check_rgb, write_image
from parksight_core.litert import BUNDLED
from parksight_core.lots import Lot, Space
from pklot_tf.finder import fusing
from pklot_tf.finder.nudging import nudges
from pklot_tf.finder.proposals import Proposals
from pklot_tf.finder.scanning import Finder

Source = str | Path | Array
"""A picture, folder, video or camera's address, or an RGB array."""

MOST_FRAMES = 24
_MOST_HELPING_FRAMES = 12  # someone is waiting at the page
_MOST_VIEWS = 3
_LEAST_GAP_S = 5


class NoCarPark(ParksightError):
    """The pictures could be read, and show no spaces."""


@dataclass(frozen=True, eq=False)
class FoundSpaces:
    """`spaces` are in the lot's order, and in the pixels of `picture`, the clearest frame."""

    lot: Lot
    spaces: Proposals
    picture: Array
    frames: int

    @property
    def doubtful(self) -> list[str]:
        return [self.lot.ids[index] for index in np.flatnonzero(self.spaces.doubtful)]

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the lot file, and its reference picture beside it."""
        reference = Path(path).with_suffix(".reference.jpg")
        replace(self.lot, reference=reference, name="").save_new(Path(path), overwrite)
        write_image(reference, self.picture)

    def nudged(self, lot: Lot) -> tuple[Lot, Array]:
        """A lot of the same view with its spaces moved onto those found, and each one's move."""
        found = self.spaces.moved(np.linalg.inv(lot.to_frame(self.lot.image_size)))
        moves = nudges(lot.outlines, found)
        spaces = (replace(s, points=s.points + m) for s, m in zip(lot.spaces, moves, strict=True))
        return replace(lot, spaces=tuple(spaces)), moves

    def overlay(self) -> Array:
        """The picture with each space and its name; doubtful ones are thin and orange."""
        picture, font = self.picture.copy(), cv2.FONT_HERSHEY_SIMPLEX
        thin = max(round(picture.shape[1] / 1500), 1)
        spaces = self.spaces
        for index, name in enumerate(self.lot.ids):
            doubtful = spaces.doubtful[index]
            colour = STATE_COLOURS["occupied" if doubtful else "empty"]
            outline = geometry.fixed_point(spaces.quads[index])
            cv2.polylines(picture, [outline], True, colour, thin if doubtful else 2 * thin, 16, 4)
            if (scale := min(spaces.sizes[index] / 90, 0.6 * thin)) > 0.3:
                width, height = cv2.getTextSize(name, font, scale, 1)[0]
                x, y = (spaces.centres[index] + (-width / 2, height / 2)).astype(int).tolist()
                for ink, offset in (((0, 0, 0), 1), ((255, 255, 255), 0)):
                    cv2.putText(picture, name, (x + offset, y + offset), font, scale, ink, 1, 16)
        return picture


@dataclass(eq=False)
class _View:
    """The frames that show one place. Their proposals are in the pixels of the clearest."""

    name: str
    picture: Array
    evidence: float
    frames: list[Proposals]

    def with_frame(self, name: str, image: Array, proposals: Proposals, way: Array) -> "_View":
        """`way` is the matrix from this view's pixels to the frame's."""
        evidence = fusing.evidence(proposals)
        if evidence > self.evidence:
            return _View(name, image, evidence, [*(f.moved(way) for f in self.frames), proposals])
        self.frames.append(proposals.moved(np.linalg.inv(way)))
        return self

    @property
    def weight(self) -> tuple[int, float]:
        return len(self.frames), self.evidence


def _main_view(frames: Iterable[Frame], finder: Finder) -> tuple[_View | None, list[str]]:
    """The view that most frames with spaces show, and the faults of frames that have no picture."""
    views: list[_View] = []
    problems, with_spaces, readable = [], 0, False
    for frame in frames:
        if frame.image is None:
            problems.append(frame.problem)
            continue
        readable, proposals = True, finder(frame.image)
        if not len(fusing.settled([proposals], size_of(frame.image))):
            continue
        with_spaces += 1
        for index, view in enumerate(views):
            if (way := find_move(view.picture, frame.image)) is not None:
                views[index] = view.with_frame(frame.name, frame.image, proposals, way)
                break
        else:
            del views[_MOST_VIEWS - 1 :]
            views.append(_View(frame.name, frame.image, fusing.evidence(proposals), [proposals]))
        views.sort(key=lambda view: view.weight, reverse=True)
    if problems and not readable:
        raise ParksightError(problems[0])
    if views and (others := with_spaces - len(views[0].frames)):
        log.warning("left out frames of another view than %s: %d", views[0].name, others)
    return next(iter(views), None), problems


def _camera_frames(
    address: str, count: int, minutes: float, certificate: str | None
) -> Iterator[Frame]:
    """The camera is left alone between pictures, and may be away for some of them."""
    count = min(count, 1 + int(60 * minutes / _LEAST_GAP_S))
    start = time.monotonic()
    for delay in np.linspace(0, 60 * minutes, count):
        time.sleep(max(start + delay - time.monotonic(), 0))
        try:
            yield Frame(shown(address), snapshot(address, certificate=certificate))
        except ParksightError as error:
            if not delay:
                raise
            yield Frame(shown(address), None, problem=str(error))


def _sampled_frames(
    parts: Sequence[Source], minutes: float, certificate: str | None
) -> Iterator[Frame]:
    chosen = fusing.spread(parts, MOST_FRAMES)
    each = MOST_FRAMES // len(chosen)
    for part in chosen:
        if isinstance(part, np.ndarray):
            yield Frame("the picture", part)
        elif isinstance(part, str):
            yield from _camera_frames(part, each, minutes, certificate)
        elif is_picture(part):
            yield from recorded_frames([part])
        else:
            yield from spread_frames(part, each)


def find_spaces(
    sources: Source | Sequence[Source],
    model: Finder | str | Path = BUNDLED,
    minutes: float = 0,
    certificate: str | None = None,
) -> FoundSpaces:
    """Find the spaces in one camera's frames, of which up to `MOST_FRAMES` are looked at.

    A live camera gives one frame, or frames spread over `minutes`; `certificate` is its pin.
    Raises `NoCarPark` if there are no spaces.
    """
    parts: list[Source] = []
    for source in [sources] if isinstance(sources, str | Path | np.ndarray) else sources:
        if isinstance(source, np.ndarray):
            check_rgb(source)
            parts.append(source)
        elif isinstance(source, str) and is_stream(source):
            parts.append(source)
        else:
            parts.extend(files_of(Path(source)))
    if not parts:
        raise ParksightError("give at least one picture, folder, video or camera")
    finder = model if isinstance(model, Finder) else Finder.load(model)
    frames: Iterable[Frame] = _sampled_frames(parts, minutes, certificate)
    pictures = {str(part): part for part in parts if isinstance(part, Path) and is_picture(part)}
    if len(parts) > 1 or not pictures:
        total = min(len(parts), MOST_FRAMES) if len(pictures) == len(parts) else None
        frames = progress(frames, "Finding spaces", "frames", total)
    view, problems = _main_view(frames, finder)
    if problems:
        log.warning("left out what could not be read: %s", some_of(problems, 2))
    if view is None or not len(spaces := fusing.settled(view.frames, size_of(view.picture))):
        names = ("the picture" if isinstance(p, np.ndarray) else shown(str(p)) for p in parts)
        raise NoCarPark(f"found no parking spaces in {some_of(names, 2)}")
    marked = (Space.marked(n, "polygon", quad.round(1)) for n, quad in enumerate(spaces.quads, 1))
    lot = Lot(size_of(view.picture), tuple(marked), "lot", pictures.get(view.name))
    return FoundSpaces(lot, spaces, view.picture, len(view.frames))


def spaces_on(picture: Array, frames: Sequence[Path]) -> Proposals:
    """The spaces in a picture's own pixels, helped by those frames that show the same view."""
    finder = Finder.load()
    view = _View("", picture, np.inf, [finder(picture)])
    for frame in recorded_frames(fusing.spread(frames, _MOST_HELPING_FRAMES)):
        if frame.image is None or np.array_equal(frame.image, picture):
            continue
        if (way := find_move(picture, frame.image)) is not None:
            view = view.with_frame(frame.name, frame.image, finder(frame.image), way)
    return fusing.settled(view.frames, size_of(picture))
