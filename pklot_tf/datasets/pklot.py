"""PKLot (Almeida et al., 2015): <camera>/<weather>/<day>/<time>.jpg, with an XML beside each."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from parksight_core import geometry
from parksight_core.arrays import Array, Size
from parksight_core.errors import ParksightError, reading, some_of
from parksight_core.files import files_under
from parksight_core.limits import MAX_COORDINATE
from parksight_core.lots import check_space_count
from parksight_core.xml_files import read_xml
from pklot_tf.datasets.frames import UNLABELLED, Camera, Frame, Marks, split_by_days

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)_(\d\d)_(\d\d)_(\d\d)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WEATHERS = ("sunny", "cloudy", "rainy")
_LABELS = {"0": 0, "1": 1, "": UNLABELLED}


def read_spaces(path: Path) -> tuple[list[str], list[Array], list[int]]:
    """Each space's id, corners and label."""
    root = read_xml(path)
    ids, outlines, labels = [], [], []
    with reading(path, "a PKLot XML file"):
        spaces = list(root.iter("space", "Space"))
        check_space_count(len(spaces))
        for space in spaces:
            ids.append(str(space.attrib["id"]).strip())
            state = space.get("occupied", "").strip()
            corners = [
                (float(point.get("x", "")), float(point.get("y", "")))
                for point in space.iter("point", "Point")
            ]
            if state not in _LABELS or len(corners) < 3:
                raise ValueError(f"space {ids[-1]} has {len(corners)} corners, occupied={state!r}")
            outlines.append(np.array(corners))
            labels.append(_LABELS[state])
        if not ids:
            raise ValueError("it has no <space>")
        if not (np.abs(np.concatenate(outlines)) <= MAX_COORDINATE).all():
            raise ValueError("a corner is not a plausible number")
    return ids, outlines, labels


def _marks(xml: Path, _: Size) -> Marks:
    ids, outlines, labels = read_spaces(xml)
    quads = geometry.as_quads(outlines)
    if (flat := geometry.signed_area(quads) < 1).any():
        raise ParksightError(f"{xml}: spaces with no area: {some_of(np.array(ids)[flat])}")
    return Marks(ids, quads, np.array(labels))


def _camera_and_weather(path: Path) -> tuple[str, str]:
    folder = path.parent.parent if _DAY.fullmatch(path.parent.name) else path.parent
    if folder.name.lower() in _WEATHERS:
        return folder.parent.name, folder.name.lower()
    return folder.name, "unknown"


def find_cameras(source: Path) -> list[Camera]:
    files: dict[str, dict[Path, dict[str, Path]]] = defaultdict(lambda: defaultdict(dict))
    for path in files_under(source, (".jpg", ".jpeg", ".xml"), skip="PKLotSegmented"):
        kind = "xml" if path.suffix.lower() == ".xml" else "image"
        files[_camera_and_weather(path)[0]][path.with_suffix("")][kind] = path
    return [_camera(name, pairs) for name, pairs in sorted(files.items())]


def _camera(name: str, pairs: dict[Path, dict[str, Path]]) -> Camera:
    frames: dict[str, Frame] = {}
    skipped = []
    for stem, pair in pairs.items():
        path = pair.get("image") or pair["xml"]
        # The date comes from the file's name: one folder of the full set is called 2013-14-16.
        time = _TIME.match(stem.name)
        if len(pair) < 2:
            skipped.append(f"{path}: has no {'XML' if 'image' in pair else 'picture'} beside it")
        elif not time:
            skipped.append(f"{path}: its name is not a time like 2012-09-11_15_16_58")
        elif stem.name in frames:
            skipped.append(f"{path}: the same frame as {frames[stem.name].image}")
        else:
            marks, weather = partial(_marks, pair["xml"]), _camera_and_weather(path)[1]
            stamp = "{}T{}:{}:{}".format(*time.groups())
            frames[stem.name] = Frame(path, marks, (pair["xml"],), stamp, weather)
    return Camera(name, "PKLot", split_by_days(list(frames.values())), skipped)
