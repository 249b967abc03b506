"""Synthetic datasets, and models trained on them, each made once."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from helpers import A, run, unavailable
from hypothesis import settings

from parksight.demo.datasets import CAMERAS, draw_apklot, draw_pklot
from parksight.demo.scenery import CarPark
from parksight_core.images import write_image
from parksight_core.lots import Lot, Space

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("PARKSIGHT_DATA")
    if not folder or not Path(folder).is_dir():
        unavailable("PARKSIGHT_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def pklot(home):
    draw_pklot(home / "PKLot", days=4, frames_a_day=6)
    return home / "PKLot"


@pytest.fixture(scope="session")
def records(pklot, home):
    run("pklot convert", pklot, "--out", home / "records")
    return home / "records"


@pytest.fixture(scope="session")
def trained(records, home):
    options = ["--camera", A, "--annotation", "polygon", "--epochs", 40]
    run("pklot train", records, *options, "--out", home / "run")
    return home / "run"


@pytest.fixture(scope="session")
def apklot(home):
    draw_apklot(home / "APKLOT", train=4)
    return home / "APKLOT"


@pytest.fixture(scope="session")
def block_records(apklot, home):
    run("apklot convert", apklot, "--out", home / "blocks", "--metres-per-pixel", 0.1)
    return home / "blocks"


@dataclass
class Scene:
    """One camera's view of the drawn car park, with its lot and reference picture on disk."""

    park: CarPark
    occupied: np.ndarray
    folder: Path

    def frame(self, occupied=None, seed=0, pose=CAMERAS[A]):
        occupied = self.occupied if occupied is None else occupied
        return self.park.from_camera(pose, occupied, np.random.default_rng(seed))

    def states(self, occupied=None):
        occupied = self.occupied if occupied is None else occupied
        return ["occupied" if taken else "empty" for taken in occupied]

    @property
    def lot(self):
        return self.folder / "north.json"

    @property
    def picture(self):
        return self.folder / "north.jpg"


@pytest.fixture(scope="session")
def scene(home):
    park = CarPark.random(0)
    scene = Scene(park, np.arange(30) % 3 == 0, home / "scene")
    write_image(scene.picture, scene.frame())
    outlines = park.outlines_from(CAMERAS[A])
    spaces = tuple(Space.marked(n, "polygon", outline) for n, outline in enumerate(outlines, 1))
    Lot(CAMERAS[A].image_size, spaces, reference=scene.picture).save(scene.lot)
    return scene
