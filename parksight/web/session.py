"""What the server keeps in memory for one camera's page."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from parksight.live.addresses import shown
from parksight.live.memory import memory_folder
from parksight.live.monitor import Monitor
from parksight.live.streams import is_stream, snapshot
from parksight.live.watching import Update
from parksight.site.editing import change_camera
from parksight.site.passwords import source_with_password
from parksight.site.settings import CameraSettings
from parksight.site.site_file import SiteFile
from parksight.site.supervisor import Supervisor
from parksight.site.worker import all_unknown
from parksight.web.workspace import Workspace
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps
from parksight_core.images import read_image
from parksight_core.lots import Lot
from pklot_tf.classifier import Classifier

T = TypeVar("T")
_FIRST_FRAME_WAIT_S = 3


class Session:
    """One camera's workspace, its model, and what the supervisor has seen through it."""

    def __init__(self, camera: CameraSettings, supervisor: Supervisor, file: SiteFile) -> None:
        self.name = camera.name
        self.workspace = Workspace(camera.folder, camera.lot)
        self._supervisor, self._file = supervisor, file
        self._results: dict[str, tuple[object, Any]] = {}
        self._parts: dict[object, Any] = {}
        self._making_part = threading.RLock()

    @property
    def settings(self) -> CameraSettings:
        return self._supervisor.settings.camera(self.name)

    @property
    def source(self) -> str | None:
        """The camera's address, as far as it may be shown."""
        return self.settings.source and shown(self.settings.source)

    def part(self, kind: Callable[["Session"], T]) -> T:
        """This camera's one instance of `kind`. Its `close`, if it has one, is called last."""
        with self._making_part:
            if kind not in self._parts:
                self._parts[kind] = kind(self)
            return self._parts[kind]

    def cached(self, name: str, key: object, compute: Callable[[], T]) -> T:
        entry = self._results.get(name)
        if entry is None or entry[0] != key:
            entry = self._results[name] = key, compute()
        return entry[1]

    def classifier(self) -> Classifier:
        return self._supervisor.models.of(self.settings)

    @contextmanager
    def monitor(self, lot: Lot, follow: bool = True) -> Iterator[Monitor]:
        camera = self.settings
        memory = memory_folder(camera.lot)
        yield Monitor(lot, self.classifier(), camera.fit, follow and camera.follow, memory=memory)

    def take_picture(self, address: str | None) -> Array:
        """An address is saved once it has given a picture."""
        camera, address = self.settings, (address or "").strip()
        is_new = bool(address) and address != camera.source
        if not is_stream(address or camera.source or ""):
            raise ParksightError("give a camera's address: rtsp://..., http://... or usb:0")
        if is_new:
            image = snapshot(address, None, camera.certificate)
            change_camera(self._file, self.name, address, {})
            return image
        # Many cameras take few connections, and a USB camera only one.
        update = self._supervisor.state.cameras[self.name].update
        if update and update.image is not None:
            return update.image
        variable = camera.password_env or None
        return snapshot(source_with_password(camera), variable, camera.certificate)

    def refresh(self) -> None:
        """Judge the last frame again now, by the files and corrections as they are."""
        self._results.pop("still", None)
        if worker := self._supervisor.workers.get(self.name):
            worker.refresh(reread=True)

    def latest(self) -> Update:
        """From the camera if there is one, else from the last of the frames."""
        lot = self.workspace.marked_lot()
        if self.settings.source is None:
            return self._last_frame(lot)
        if worker := self._supervisor.workers.get(self.name):
            worker.refresh()
            worker.wait_for_first_word(_FIRST_FRAME_WAIT_S)
        camera = self._supervisor.state.cameras[self.name]
        problem = camera.problem or "waiting for the camera"
        return camera.update or all_unknown(self.name, lot, problem)

    def _last_frame(self, lot: Lot) -> Update:
        path = self.workspace.last_frame() or lot.reference
        if path is None:
            raise ParksightError("add a camera or some frames first")

        def read() -> Update:
            image = read_image(path)
            with self.monitor(lot) as monitor:
                reading = monitor.read(image, path.name)
            taken = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            return Update(self.name, taken, reading, [], image, {})

        stamps = file_stamps([path, self.workspace.lot_file, lot.reference or path])
        return self.cached("still", (stamps, id(self.classifier()), self.settings), read)

    def close(self) -> None:
        for part in self._parts.values():
            if hasattr(part, "close"):
                part.close()
