"""The demo's site: two cameras that overlap, and a drawn week of an office's parking."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from apklot_tf.camera.pose import CameraPose
from parksight.demo.replay import Replay
from parksight.demo.scenery import CarPark
from parksight.live.monitor import Monitor
from parksight.live.times import time_zone
from parksight.site.settings import SITE_FILE
from parksight.site.site_file import SiteFile
from parksight_core import geometry
from parksight_core.arrays import Array
from parksight_core.files import write_bytes
from parksight_core.images import write_image
from parksight_core.lots import Lot, Space

_POSES = {
    "west": CameraPose((960, 540), (115, 420), 22, 2, 42, 62),
    "east": CameraPose((960, 540), (285, 420), 22, -2, 42, 62),
}
_SETTINGS = """\
# Drawn by `parksight demo`. Each camera is one picture; a real one has an address as its source.
name = "Drawn car park"
history = "history.sqlite"
{cameras}
[[limit]]
kind = "loading"
minutes = 30

[[limit]]
zone = "visitors"
minutes = 180
"""
_CAMERA = '\n[[camera]]\nname = "{0}"\nsource = "{0}/frames"\nlot = "{0}/lot.json"\n'
_STEP = timedelta(minutes=5)
_DAYS, _LAST_HOUR = 7, 14
_FIRST_VISITORS, _FIRST_LOADING = 20, 28  # of the stalls, which lie in rows of ten
_LOST_STEPS = range(830, 865)


def _uses(stall: int) -> tuple[str, str | None]:
    """A stall's zone and kind."""
    if stall < _FIRST_VISITORS:
        return "staff", None
    return "visitors", "loading" if stall >= _FIRST_LOADING else None


def _arrivals_an_hour(stall: int, time: datetime) -> float:
    """At an empty stall. Those near the door, at the rows' ends, are taken first."""
    hour, (zone, kind) = time.hour + time.minute / 60, _uses(stall)
    nearness = 0.25 + (stall % 10 / 9) ** 2 + stall // 10 / 6

    def around(peak: float, hours: float) -> float:
        return float(np.exp(-(((hour - peak) / hours) ** 2)))

    if zone == "staff":
        busy = 1.5 * around(8.2, 1.1) + 0.4 * around(12.5, 2.5)
        return nearness * busy * (1, 1, 1, 1, 0.45, 0.04, 0.02)[time.weekday()]
    busy = (0.9 if kind else 2.6) * around(12, 3.2) + 0.25 * around(19, 1.5)
    return nearness * busy * (1, 1, 1, 1, 1, 0.45, 0.1)[time.weekday()]


def _draw_week(times: list[datetime], stalls: int, rng: np.random.Generator) -> Array:
    """For each time and stall, the number of the vehicle in it, or 0."""
    vehicles, steps_an_hour = np.zeros((len(times), stalls), int), timedelta(hours=1) / _STEP
    for stall in range(stalls):
        zone, kind = _uses(stall)
        usual_hours, spread = (7.5, 0.25) if zone == "staff" else (0.25 if kind else 1.1, 0.6)
        step = 0
        while step < len(times):
            if rng.random() < _arrivals_an_hour(stall, times[step]) / steps_an_hour:
                length = round(steps_an_hour * usual_hours * rng.lognormal(0, spread)) or 1
                vehicles[step : step + length, stall] = rng.integers(1, 1 << 30)
                step += length
            step += 1
    vehicles[-12, -1], vehicles[-11:, -1] = 0, 1  # so that there is an overstay to see
    return vehicles


def _mark(park: CarPark, pose: CameraPose, name: str, reference: Path) -> tuple[Lot, Array]:
    """The lot of the stalls that the camera sees whole, and which stalls those are."""
    outlines = park.outlines_from(pose)
    stalls = np.flatnonzero(geometry.visible_share(outlines, pose.image_size) > 0.999)
    spaces = []
    for number, stall in enumerate(stalls.tolist(), 1):
        zone, kind = _uses(stall)
        entry = {"id": number, "polygon": outlines[stall].tolist(), "zone": zone, "kind": kind}
        spaces.append(Space.from_json(entry | {"bay": f"{'ABC'[stall // 10]}{stall % 10 + 1}"}))
    return Lot(pose.image_size, tuple(spaces), name, reference), stalls


def draw_site(out: Path, seed: int = 0) -> None:
    """The week ends on the latest afternoon, with the pictures that the cameras then show."""
    park, rng, zone = CarPark.random(seed), np.random.default_rng(seed), time_zone()
    end = datetime.now(zone) - timedelta(hours=_LAST_HOUR)
    end = end.replace(hour=_LAST_HOUR, minute=0, second=0, microsecond=0)
    start = (end.replace(hour=0) - timedelta(_DAYS)).astimezone(UTC)
    times = [start + step * _STEP for step in range((end - start) // _STEP + 1)]
    vehicles = _draw_week([time.astimezone(zone) for time in times], len(park.stalls), rng)
    lots, stalls, appearances = {}, {}, {}
    for name, pose in _POSES.items():
        picture = park.from_camera(pose, vehicles[-1] > 0, rng, "Sunny", vehicles[-1])
        write_image(out / name / "reference.jpg", picture)
        write_image(out / name / f"frames/{times[-1]:%Y%m%dT%H%M%SZ}.jpg", picture)
        lots[name], stalls[name] = _mark(park, pose, name, out / name / "reference.jpg")
        lots[name].save(out / name / "lot.json")
        appearances[name] = Monitor(lots[name]).read(picture).appearances
    cameras = "".join(map(_CAMERA.format, _POSES))
    write_bytes(out / SITE_FILE, _SETTINGS.format(cameras=cameras).encode())
    with Replay(SiteFile(out / SITE_FILE).settings, lots) as replay:
        for step, time in enumerate(times):
            for name in _POSES:
                problem = (
                    "the camera was unplugged" if name == "east" and step in _LOST_STEPS else ""
                )
                codes = (vehicles[step, stalls[name]] > 0).astype(int)
                replay.show(name, time, codes, appearances[name], problem)
