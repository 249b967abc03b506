"""Pictures that were offered or replaced, kept under their tokens so that a swap can be undone."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from parksight.web.editing.removed import remove_frames
from parksight.web.workspace import Conflict, Workspace
from parksight_core.errors import ParksightError
from parksight_core.files import read_bytes, remove, write_bytes
from parksight_core.images import read_image, write_image
from parksight_core.limits import MAX_IMAGE_BYTES

MOST_SHELVED = 20
_NEVER_A_FRAME = ".reference"  # the name of a picture that was not uploaded, and has no copy


class Shelf:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.removed_folder / "pictures"

    def put(self, token: str, files: Mapping[str, bytes]) -> None:
        """What the shelf has under this token already is the same picture, and stays."""
        folder = self._workspace.inside(self._folder / token)
        if not folder.exists():
            for name, content in files.items():
                write_bytes(folder / name, content)
        os.utime(folder)
        newest_first = sorted(self._folder.iterdir(), key=lambda p: -p.stat().st_mtime_ns)
        for old in newest_first[MOST_SHELVED:]:
            remove(old)

    def files(self, token: str) -> list[Path]:
        paths = sorted(filter(self._workspace.holds, (self._folder / token).glob("*")))
        if not paths:
            raise Conflict("that picture is no longer kept; upload it again")
        return paths

    def keep_camera_picture(self) -> Path | None:
        """Shelve the picture that is marked on, and say where it now lies."""
        picture = self._workspace.marked_picture()
        if picture is None or picture.path is None:
            return None
        self.put(picture.token, {_NEVER_A_FRAME: read_bytes(picture.path, MAX_IMAGE_BYTES)})
        return self.files(picture.token)[0]

    def write_reference(self, shelved: Path) -> None:
        write_image(self._workspace.reference_file, read_image(shelved))

    def swap_frames(self, leaving: Path | None, coming: Path | None) -> None:
        """An uploaded picture is a frame too, until it is replaced, or for good once labelled."""
        workspace = self._workspace
        # The swap is saved by now, and a fault among the frames or labels must not disown it.
        with suppress(ParksightError):
            if leaving and leaving.name != _NEVER_A_FRAME:
                content, labelled = leaving.read_bytes(), {f for f, _ in workspace.label_rows()}
                copies = [
                    name
                    for name, path in workspace.frames().items()
                    if name.startswith(leaving.stem) and name not in labelled
                    if path.stat().st_size == len(content) and path.read_bytes() == content
                ]
                remove_frames(workspace, copies[:1])
        with suppress(ParksightError):
            if coming and coming.name != _NEVER_A_FRAME:
                workspace.add_frame(coming.name, coming.read_bytes())

    def swap_satellite(self, token: str | None) -> None:
        workspace = self._workspace
        coming = {path.name: path.read_bytes() for path in self.files(token)} if token else {}
        leaving = workspace.satellite_files()
        if present := workspace.satellite_token():
            self.put(present, {path.name: path.read_bytes() for path in leaving})
        for name, content in coming.items():
            write_bytes(workspace.folder / name, content)
        for path in leaving:
            if path.name not in coming:
                path.unlink()
