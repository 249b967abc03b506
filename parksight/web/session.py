"""What the server keeps in memory for a workspace: models, results and the live camera."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from apklot_tf.outlines import Block, trace_blocks
from apklot_tf.satellite import Satellite, open_satellite
from apklot_tf.segmenter import Segmenter
from apklot_tf.stalls import find_stalls
from parksight.live.addresses import CAMERA_PASSWORD
from parksight.live.monitor import Monitor
from parksight.live.streams import is_stream, snapshot
from parksight.live.watching import Camera, Update, watch_camera
from parksight.web.adapt_job import AdaptJob
from parksight.web.workspace import Workspace
from parksight_core.arrays import Array
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps
from parksight_core.images import read_image
from parksight_core.lots import Lot
from parksight_core.runs import LITERT_FILE
from pklot_tf.classifier import Classifier

T = TypeVar("T")
_FIRST_FRAME_WAIT_S = 3


class _LiveCamera:
    def __init__(self, camera: Camera) -> None:
        self.latest: Update | None = None
        self.failure = "waiting for the camera"
        self.stop = threading.Event()
        threading.Thread(target=self._follow, args=(camera,), daemon=True).start()

    def _follow(self, camera: Camera) -> None:
        try:
            for update in watch_camera(camera, self.stop):
                self.latest = update
        except ParksightError as error:
            self.failure = str(error)
        finally:
            self.latest = None
            self.stop.set()


class Session:
    """A camera's address is held here alone, so that its password never reaches the disk."""

    def __init__(self, workspace: Workspace, source: str | None = None) -> None:
        self.workspace, self.source = workspace, source
        self.adaptation = AdaptJob(workspace)
        self._given_source = source
        self._results: dict[str, tuple[object, Any]] = {}
        self._occupancy, self._blocks, self._watching = (threading.RLock() for _ in range(3))

    def _cached(self, name: str, key: object, compute: Callable[[], T]) -> T:
        if name not in self._results or self._results[name][0] != key:
            self._results[name] = key, compute()
        return self._results[name][1]

    def _model_key(self) -> object:
        return file_stamps([self.workspace.model_folder / LITERT_FILE])

    @contextmanager
    def monitor(self, lot: Lot, follow: bool = True) -> Iterator[Monitor]:
        """The model serves one request at a time."""
        with self._occupancy:
            model = self._cached(
                "model", self._model_key(), lambda: Classifier.load(self.workspace.model())
            )
            yield Monitor(lot, model, follow=follow)

    def reference(self) -> Array | None:
        lot = self.workspace.lot()
        if lot is None or lot.reference is None:
            return self.workspace.reference()
        key = file_stamps([lot.reference]), lot.image_size
        return self._cached("reference", key, self.workspace.reference)

    def _satellite_key(self) -> tuple[Any, ...]:
        path = self.workspace.satellite_file()
        if path is None:
            raise ParksightError("add a satellite image first")
        return path, self.workspace.settings().get("metres_per_pixel"), file_stamps([path])

    def satellite(self) -> Satellite:
        key = self._satellite_key()
        return self._cached("satellite", key, lambda: open_satellite(*key[:2]))

    def stalls_and_blocks(self) -> tuple[dict[str, Array], list[Block]]:
        def find() -> tuple[dict[str, Array], list[Block]]:
            stalls, mask = find_stalls(Segmenter.load(), self.satellite())
            return stalls, trace_blocks(mask)

        with self._blocks:
            return self._cached("stalls", self._satellite_key(), find)

    def _password_variable(self, source: str) -> str | None:
        """An address typed into the page must not be sent the environment's password."""
        return CAMERA_PASSWORD if source == self._given_source else None

    def take_picture(self, source: str | None) -> Array:
        source = source or self.source
        if not source or not is_stream(source):
            raise ParksightError("give a camera's address: rtsp://..., http://... or usb:0")
        image = snapshot(source, self._password_variable(source))
        self.source = source
        return image

    def latest(self) -> Update:
        """From the camera if there is one, else from the last of the frames."""
        lot = self.workspace.marked_lot()
        key = self.workspace.revision(self.workspace.lot_file), self._model_key(), self.source
        if self.source:
            return self._from_camera(lot, self.source, key)
        path = self.workspace.last_frame() or lot.reference
        if path is None:
            raise ParksightError("add a camera or some frames first")

        def read() -> Update:
            image = read_image(path)
            with self.monitor(lot) as monitor:
                reading = monitor.read(image, path.name)
            taken = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            return Update(lot.name, taken, reading, [], image)

        return self._cached("still", (key, file_stamps([path])), read)

    def _from_camera(self, lot: Lot, source: str, key: object) -> Update:
        def start() -> _LiveCamera:
            self.stop_watching()
            camera = Camera(source, lot, self.workspace.model(), interval=0.5)
            live = _LiveCamera(replace(camera, password_env=self._password_variable(source)))
            deadline = time.monotonic() + _FIRST_FRAME_WAIT_S
            while not live.latest and time.monotonic() < deadline and not live.stop.wait(0.05):
                pass
            return live

        with self._watching:
            live = self._cached("live", key, start)
            if update := live.latest:
                return update
            if live.stop.is_set():
                self.stop_watching()  # so that the next request tries again
        with self.monitor(lot, follow=False) as monitor:
            return Update(lot.name, datetime.now(UTC), monitor.unknown("", live.failure), [], None)

    def stop_watching(self) -> None:
        if entry := self._results.pop("live", None):
            entry[1].stop.set()

    def close(self) -> None:
        self.stop_watching()
        self.adaptation.cancel()
