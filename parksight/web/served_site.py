"""A site as the server holds it: the supervisor, and a session for each camera's page."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parksight.outputs.dispatcher import AnOutput
from parksight.site.settings import CameraSettings, SiteSettings
from parksight.site.site_file import SiteFile
from parksight.site.standard_outputs import page_outputs
from parksight.site.state import SiteState
from parksight.site.supervisor import Supervisor
from parksight.web.session import Session


class ServedSite:
    def __init__(self, file: SiteFile) -> None:
        self.file, self.folder = file, file.path.parent.resolve()
        self.supervisor = Supervisor(file, page_outputs())
        self._sessions: dict[tuple[str, Path], Session] = {}
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.supervisor:
            yield
            for session in self._sessions.values():
                session.close()

    @property
    def settings(self) -> SiteSettings:
        return self.supervisor.settings

    @property
    def state(self) -> SiteState:
        return self.supervisor.state

    def output(self, kind: type[AnOutput]) -> AnOutput | None:
        return self.supervisor.outputs.find(kind)

    def shortened(self, message: str) -> str:
        """The page names files from the site's folder."""
        return message.replace(f"{self.folder}/", "")

    def _is_the_folder(self, camera: CameraSettings) -> bool:
        return camera.folder.resolve() == self.folder

    @property
    def is_one_workspace(self) -> bool:
        """Then the first page is that camera's, and not the home screen."""
        cameras = self.settings.cameras
        return len(cameras) == 1 and self._is_the_folder(cameras[0])

    @property
    def default_camera(self) -> str | None:
        """The camera that is meant where none is named."""
        cameras = self.settings.cameras
        if len(cameras) == 1:
            return cameras[0].name
        return next((camera.name for camera in cameras if self._is_the_folder(camera)), None)

    def session(self, name: str) -> Session:
        with self._lock:
            settings = self.settings
            present = {(camera.name, camera.lot) for camera in settings.cameras}
            for key in self._sessions.keys() - present:
                self._sessions.pop(key).close()
            camera = settings.camera(name)
            if (name, camera.lot) not in self._sessions:
                self._sessions[name, camera.lot] = Session(camera, self.supervisor, self.file)
            return self._sessions[name, camera.lot]
