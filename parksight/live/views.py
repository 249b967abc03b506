"""Views of a lot in other lights, which a camera learns and keeps as further references."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parksight_core.arrays import Array
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.files import check_version, read_bytes, write_bytes

VIEWS_VERSION = 1
MOST_VIEWS = 6


@dataclass(frozen=True, eq=False)
class View:
    """A grey thumbnail of a frame, and the matrix from the lot's reference picture to it."""

    grey: Array
    from_reference: Array


def load_views(path: Path, key: str) -> list[View]:
    """The views that were saved under the same `key`. Lost ones are simply learnt again."""
    if not path.exists():
        return []
    try:
        with np.load(io.BytesIO(read_bytes(path))) as stored:
            check_version({"version": stored["version"]}, VIEWS_VERSION, path)
            if stored["key"] != key:
                return []
            return list(map(View, stored["thumbnails"], stored["matrices"]))
    except (ParksightError, OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        log.warning("%s: cannot be read, so its views will be learnt again (%s)", path, error)
        return []


def save_views(path: Path, key: str, views: list[View]) -> None:
    """`key` names the reference and the framing that the views belong to."""
    content = io.BytesIO()
    np.savez_compressed(
        content,
        version=VIEWS_VERSION,
        key=key,
        thumbnails=[view.grey for view in views],
        matrices=[view.from_reference for view in views],
    )
    try:
        write_bytes(path, content.getvalue())
    except ParksightError as error:  # a full disk must not stop the watching
        log.warning("%s", error)
