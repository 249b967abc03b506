"""Notice where cars keep parking outside any space. The page offers those places to add."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from parksight.outputs import Output
from parksight.site.state import News
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.errors import reading
from parksight_core.files import check_version, read_json, write_json
from parksight_core.lots import Lot

if TYPE_CHECKING:
    from pklot_tf.finder.scanning import Finder

OFFERS_FILE = "offers.json"
OFFERS_VERSION = 1
LOOK_EVERY = timedelta(minutes=15)
OFFERED_AFTER_MINUTES = 180
_LONGEST_GAP = timedelta(minutes=70)  # between two looks that count as one stay
_FORGOTTEN_AFTER = timedelta(days=7)
_MOST_SPOTS = 500


@dataclass(frozen=True, eq=False)
class Spot:
    """A place outside the lot's spaces, in its pixels, where vehicles have stood for `minutes`."""

    polygon: Array
    minutes: float
    last_seen: datetime


def read_spots(folder: Path, lot: Lot) -> list[Spot]:
    """Those noted for a picture of another size no longer hold."""
    if not (path := folder / OFFERS_FILE).is_file():
        return []
    document = read_json(path)
    check_version(document, OFFERS_VERSION, path)
    with reading(path, "a list of offered spaces"):
        if tuple(document["image_size"]) != lot.image_size:
            return []
        return [
            Spot(
                np.array(spot["polygon"], float).reshape(4, 2),
                float(spot["minutes"]),
                datetime.fromisoformat(spot["last_seen"]),
            )
            for spot in document["spots"]
        ]


def _write_spots(folder: Path, lot: Lot, spots: list[Spot]) -> None:
    entries = [
        {
            "polygon": spot.polygon.round(1).tolist(),
            "minutes": round(spot.minutes, 1),
            "last_seen": spot.last_seen.isoformat(),
        }
        for spot in spots
    ]
    document = {"version": OFFERS_VERSION, "image_size": lot.image_size, "spots": entries}
    write_json(folder / OFFERS_FILE, document)


def clear_of(quads: Array, others: Array) -> Array:
    """Which quads neither have their centre in one of the others, nor hold the centre of one."""
    clear = np.array([not geometry.contains(q, others.mean(axis=1)).any() for q in quads], bool)
    for other in others:
        clear &= ~geometry.contains(other, quads.mean(axis=1))
    return clear


def with_vehicles(spots: list[Spot], vehicles: Array, now: datetime, last: datetime) -> list[Spot]:
    """Only the time between two looks that both saw a vehicle counts, so traffic adds none."""
    spots = [spot for spot in spots if now - spot.last_seen < _FORGOTTEN_AFTER]
    centres = np.array([spot.polygon.mean(axis=0) for spot in spots]).reshape(-1, 2)
    for vehicle in vehicles:
        under = np.flatnonzero(geometry.contains(geometry.grown(vehicle, 0.8), centres))
        if not len(under):
            spots.append(Spot(vehicle, 0, now))
        elif (spot := spots[under[0]]).last_seen < now:  # a recording may be played again
            stood = spot.last_seen == last and now - last <= _LONGEST_GAP
            minutes = spot.minutes + ((now - last).total_seconds() / 60 if stood else 0)
            shift = (vehicle - spot.polygon).mean(axis=0) / 4
            spots[under[0]] = replace(
                spot, polygon=spot.polygon + shift, minutes=minutes, last_seen=now
            )
    return sorted(spots, key=lambda spot: (spot.minutes, spot.last_seen))[-_MOST_SPOTS:]


class Offers(Output):
    """Runs the finder on one frame of each camera every `LOOK_EVERY`. It never writes a lot."""

    name = "offers"

    def __init__(self) -> None:
        self._last_looks: dict[str, datetime] = {}

    @cached_property
    def _finder(self) -> "Finder":
        from pklot_tf.finder.scanning import Finder

        return Finder.load(threads=1)

    def handle(self, news: News) -> None:
        update = news.update
        if news.camera is None or update is None or update.image is None or update.reading.problem:
            return
        camera = news.site.cameras[news.camera]
        # The first frame only starts the clock, so that a site's start costs nothing more.
        last = self._last_looks.setdefault(camera.name, update.time)
        lot = camera.lot
        if abs(update.time - last) < LOOK_EVERY or lot is None or lot.ids != update.reading.ids:
            return
        self._last_looks[camera.name] = update.time
        # The outlines give the whole way back, however the frame is fitted or the camera has moved.
        in_frame, in_lot = update.reading.outlines.reshape(-1, 2), lot.outlines.reshape(-1, 2)
        found = self._finder(update.image).moved(cv2.findHomography(in_frame, in_lot)[0])
        vehicles = found[~found.doubtful & (found.occupied > 0.5)].quads
        strays = vehicles[clear_of(vehicles, lot.outlines)]
        strays = strays[geometry.visible_share(strays, lot.image_size) > 0.6]
        spots = read_spots(camera.folder, lot)
        if spots or len(strays):
            _write_spots(camera.folder, lot, with_vehicles(spots, strays, update.time, last))
