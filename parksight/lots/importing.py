"""Make a lot of another tool's marks, in the pixels of the user's picture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from parksight.live.recordings import is_picture, recorded_frames
from parksight.lots.formats import read_marks
from parksight.lots.found import Found
from parksight.lots.questions import Answers, Question
from parksight_core import geometry
from parksight_core.arrays import Array, Size, size_of
from parksight_core.errors import ParksightError, reading
from parksight_core.files import write_bytes
from parksight_core.images import encode_image, read_image
from parksight_core.lots import SAME_SHAPE_WITHIN, Lot

_OPENING_FRAMES = 250
_BLANK_SPREAD = 8


@dataclass(frozen=True, eq=False)
class Imported:
    """`skipped` names what was no space. `video_frame` is set when the picture was a video."""

    lot: Lot
    skipped: list[str]
    video_frame: Array | None = None

    def save(self, out: Path, overwrite: bool) -> None:
        """Write the lot. A video's frame goes beside it, as the lot's reference picture."""
        if self.video_frame is None:
            self.lot.save_new(out, overwrite)
            return
        reference = out.with_name(f"{out.stem}-reference.png")
        content = encode_image(self.video_frame, ".png")
        if reference.exists() and not overwrite and reference.read_bytes() != content:
            raise ParksightError(f"{reference}: exists and differs; move it, or write elsewhere")
        replace(self.lot, reference=reference).save_new(out, overwrite)
        write_bytes(reference, content)


def _first_frame(video: Path) -> Array:
    """Videos often open with a blank picture, which would be of no use as a reference."""
    problem = f"{video}: its first frames are blank; give a picture of the car park instead"
    for frame in islice(recorded_frames([video]), _OPENING_FRAMES):
        if frame.image is not None and frame.image[::8, ::8].std() > _BLANK_SPREAD:
            return frame.image
        problem = frame.problem or problem
    raise ParksightError(problem)


def _checked_lot(found: Found, marked_wh: Size) -> Lot:
    try:
        return Lot(marked_wh, tuple(found.spaces))
    except ParksightError as error:
        if found.size or "outside" not in str(error):
            raise ParksightError(f"{error}; correct or remove those in the file") from error
        message = f"{error}; give a picture of the size that they were marked at"
        raise Question(message, "picture") from error


def _to_picture(marked_wh: Size, picture_wh: Size, may_stretch: bool) -> Array:
    # A mask is often a pixel larger than its video; that is a margin, not another scale.
    if np.abs(np.subtract(marked_wh, picture_wh)).max() <= 1:
        return np.eye(3)
    matrix = geometry.scaling(marked_wh, picture_wh)
    if not may_stretch and abs(matrix[0, 0] / matrix[1, 1] - 1) > SAME_SHAPE_WITHIN:
        raise Question(
            "it was marked at {}x{} but the picture is {}x{}, another shape; "
            "give the picture that was marked".format(*marked_wh, *picture_wh),
            "picture",
        )
    return matrix


def _lot(found: Found, picture: Path | None, picture_wh: Size | None, answers: Answers) -> Lot:
    if not found.spaces:
        raise ParksightError(
            "found no spaces in it; the simplest file that is read has a line for each space, "
            "with the x and y of its four corners"
        )
    if picture_wh is None and found.picture:
        picture, picture_wh = found.picture, size_of(read_image(found.picture))
    marked_wh = found.size or answers.size_wh or picture_wh or answers.picture_size()
    picture_wh = picture_wh or answers.size_wh or marked_wh
    marked = _checked_lot(found, marked_wh)
    matrix = _to_picture(marked_wh, picture_wh, may_stretch=found.size is None)
    spaces = tuple(space.moved(matrix) for space in marked.spaces)
    return Lot(picture_wh, spaces, reference=picture)


def import_marks(
    path: Path,
    picture: Path | None = None,
    *,
    size_wh: Size | None = None,
    categories: Sequence[str] = (),
    box_wh: Size | None = None,
    layout: str | None = None,
    picture_name: str | None = None,
) -> Imported:
    """Read a file of marks. What it leaves open is raised as a `Question` about one parameter.

    The lot is in the pixels of `picture`, which may be a video, or else of `size_wh` or the file.
    Given both, `size_wh` is the size that the picture was shown at while it was marked.
    """
    video_frame, picture_wh = None, None
    if picture:
        picture_name = picture_name or picture.name
        if is_picture(picture):
            picture_wh = size_of(read_image(picture))
        else:
            video_frame, picture = _first_frame(picture), None
            picture_wh = size_of(video_frame)
    answers = Answers(size_wh or picture_wh, picture_name, categories, box_wh, layout)
    with reading(path, "a file of parking spaces"):
        try:
            found = read_marks(path, answers)
            return Imported(_lot(found, picture, picture_wh, answers), found.skipped, video_frame)
        except Question as asked:
            raise Question(f"{path}: {asked}", asked.parameter, asked.choices) from None


def import_lot(path: Path, image: Path | None = None, size_wh: Size | None = None) -> Lot:
    """`import_marks`, for a file that leaves nothing open."""
    return import_marks(path, image, size_wh=size_wh).lot


def parse_size(text: str) -> Size:
    if not (found := re.fullmatch(r"\s*([1-9]\d*)\s*[xX\u00d7]\s*([1-9]\d*)\s*", text)):
        raise ParksightError(f"a size is written like 1280x720, not {text!r}")
    return int(found[1]), int(found[2])
