"""From a camera's settings and files to its watcher, and again when the files change."""

from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

from parksight.live.memory import memory_folder
from parksight.live.recordings import files_of
from parksight.live.streams import check_source
from parksight.live.watching import Camera, Watcher
from parksight.site.models import Models, model_files
from parksight.site.passwords import source_with_password
from parksight.site.settings import TUNING, CameraSettings
from parksight_core.errors import ParksightError
from parksight_core.files import file_stamps
from parksight_core.lots import Lot


class NotSetUp(ParksightError):
    """Nothing is wrong yet: the camera lacks an address or spaces."""


def _marking(lot: Lot) -> object:
    """All of a lot that bears on the states. Zones, kinds and bays do not."""
    spaces = [(space.id, space.mark, space.points.tolist()) for space in lot.spaces]
    return spaces, lot.image_size, lot.square_size, lot.reference


class CameraFiles:
    """`lot` is the last one that could be read. `watcher` is None while anything is amiss."""

    def __init__(self, settings: CameraSettings, zone: tzinfo, models: Models) -> None:
        self._settings, self._zone, self._models = settings, zone, models
        self.lot: Lot | None = None
        self.camera: Camera | None = None
        self.watcher: Watcher | None = None
        self._stamps = {settings.lot: [("never read", 0, 0)]}
        self._watched_with: object = None

    @property
    def have_changed(self) -> bool:
        return any(file_stamps([path]) != stamps for path, stamps in self._stamps.items())

    def _note(self, *paths: Path) -> None:
        """Before they are read, so that an edit in between is not missed."""
        self._stamps = self._stamps | {path: file_stamps([path]) for path in paths}

    def load(self) -> None:
        self._stamps = {}
        try:
            lot = self._marked_lot()
            references = [lot.reference] if lot.reference else []
            self._note(*references, *model_files(self._settings))
            self.camera = self._camera(lot)
            # A new watcher would forget which changes are still waiting out their `hold`.
            watched_with = _marking(lot), file_stamps(references), id(self.camera.model)
            if self.watcher is None or watched_with != self._watched_with:
                self.watcher, self._watched_with = Watcher(self.camera), watched_with
        except Exception:
            self.camera = self.watcher = None
            raise

    def _marked_lot(self) -> Lot:
        path = self._settings.lot
        self._note(path)
        if not path.exists():
            self.lot = None
            raise NotSetUp(f"{path}: no such lot file; mark the camera's spaces")
        self.lot = replace(Lot.load(path), name=self._settings.name)
        if not self.lot.spaces:
            raise NotSetUp(f"the lot {self.lot.name} has no spaces yet")
        return self.lot

    def _camera(self, lot: Lot) -> Camera:
        settings = self._settings
        if settings.source is None:
            raise NotSetUp("the camera has no source yet")
        source, password_env = source_with_password(settings), settings.password_env or None
        check_source(source, password_env, settings.certificate)
        if settings.is_recording:
            self._note(Path(source))
            files_of(Path(source))
        return Camera(
            source,
            lot,
            self._models.of(settings),
            password_env=password_env,
            zone=self._zone,
            memory=memory_folder(settings.lot),
            learn=not settings.is_recording,
            **settings.model_dump(include=TUNING),
        )
