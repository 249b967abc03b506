"""Run `serve` while its cameras, its broker and the service itself are killed at random.

Drawn cars come and go before four small RTSP cameras, in two overlapping pairs. Each second, what
the API and MQTT say is compared with what was drawn. The service is killed only in the first part,
so that its last run is long enough to show whether its memory grows.
"""

import argparse
import json
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np
import psutil
from common import PARKSIGHT, parksight, scratch

sys.path.append(str(Path(__file__).parent.parent / "tests"))  # for the tests' servers
from brokers import Broker
from cameras import PASSWORD, publishing, rtsp_server
from helpers import free_port, process

from parksight import Lot, Monitor
from parksight.demo.datasets import CAMERAS
from parksight.demo.scenery import CarPark
from parksight.live import TIMEOUT_S
from parksight_core.images import write_image
from parksight_core.lots import Space
from parksight_core.tables import read_table

SCENES = 6
KILLING_THE_SERVICE = 0.35  # of the run
NOTICES_S = TIMEOUT_S + 5  # by now a dead camera must be unknown
FOLLOWS_S = 12  # by now a change of cars must be reported
RECOVERS_S = 35  # by now whatever has come back must be in use again
STALL_S = 2
WARM_UP_S = 120
MOST_GROWTH = 0.05


class Part:
    """Something that can be killed, and that comes back."""

    def __init__(self, name):
        self.name, self.back_at, self.since = name, None, time.monotonic()
        self.running = ExitStack()

    def up_for(self, seconds):
        return self.back_at is None and time.monotonic() - self.since > seconds

    def down_for(self, seconds):
        return self.back_at is not None and time.monotonic() - self.since > seconds

    def fail(self, rng):
        self.kill(rng)
        self.since = time.monotonic()
        self.back_at = self.since + rng.uniform(2, 45)

    def kill(self, rng):
        self.running.close()

    def restart(self):
        self.running.close()
        self.start()
        self.back_at, self.since = None, time.monotonic()


class Zone:
    """A drawn car park, seen from two places. It keeps to scenes that the model reads rightly."""

    def __init__(self, name, rng):
        self.name, self.park = name, CarPark.random(int(rng.integers(1000)))
        poses = [replace(pose, image_size=(640, 360)) for pose in CAMERAS.values()]
        self.lots = [self._lot(pose) for pose in poses]
        monitors, self.scenes = [Monitor(lot) for lot in self.lots], []
        while len(self.scenes) < SCENES:
            taken = rng.permutation(30) < rng.integers(5, 25)
            views = [self.park.from_camera(pose, taken, rng) for pose in poses]
            margins = [
                m.read(v).probabilities - taken for m, v in zip(monitors, views, strict=True)
            ]
            if np.abs(margins).max() < 0.3:
                self.scenes.append((np.where(taken, "occupied", "empty").tolist(), views))
        self.change(rng)

    def _lot(self, pose):
        spaces = (
            replace(Space.marked(n, "polygon", outline), zone=self.name, bay=f"{self.name}{n}")
            for n, outline in enumerate(self.park.outlines_from(pose), 1)
        )
        return Lot(pose.image_size, tuple(spaces))

    def change(self, rng):
        self.states, self.views = self.scenes[rng.integers(SCENES)]
        self.changed_at = time.monotonic()

    @property
    def is_settled(self):
        return time.monotonic() - self.changed_at > FOLLOWS_S


class Camera(Part):
    """Its own MediaMTX, which is killed, or else frozen with its connections open."""

    def __init__(self, zone, view, site):
        super().__init__(f"{zone.name}{view + 1}")
        self.zone, self.view, self.port = zone, view, free_port()
        self.folder, self.rng = site / self.name, np.random.default_rng(view)
        self.sent_at, self.stalls = 0, 0
        self.grain = self.rng.normal(0, 3, zone.views[view].shape).astype(np.int8)
        write_image(self.folder / "camera.png", zone.views[view])
        replace(zone.lots[view], reference=self.folder / "camera.png").save(
            self.folder / "lot.json"
        )

    def picture(self):
        # On a starved machine the camera itself can stall, and must then be given time again.
        earlier, self.sent_at = self.sent_at, time.monotonic()
        if self.back_at is None and self.sent_at - max(earlier, self.since) > STALL_S:
            self.since, self.stalls = self.sent_at, self.stalls + 1
        grain = np.roll(self.grain, self.rng.integers(1, 360), axis=0)
        return cv2.add(self.zone.views[self.view], grain, dtype=cv2.CV_8U)

    def start(self):
        self.server = self.running.enter_context(rtsp_server(self.folder, self.port))
        self.running.enter_context(publishing(self.server, self.picture, 2, 2, crf="20"))
        self.running.callback(self.server.process.kill)

    def kill(self, rng):
        self.server.process.send_signal(rng.choice([signal.SIGKILL, signal.SIGSTOP]))

    def settings(self):
        source = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/lot"
        return f'[[camera]]\nsource = "{source}"\nlot = "{self.name}/lot.json"\n'


class Mosquitto(Part):
    def __init__(self, folder):
        super().__init__("broker")
        self.broker = Broker(folder)

    def start(self):
        self.broker.start()
        self.running.callback(self.broker.kill)


class Service(Part):
    def __init__(self, site, log):
        super().__init__("service")
        self.site, self.log, self.port = site, log, free_port()

    def start(self):
        command = *PARKSIGHT, "serve", self.site, "--port", self.port
        self.process = self.running.enter_context(process(*command, stderr=self.log))
        self.samples = []

    def get(self, path):
        with urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=20) as answer:
            return answer.read()

    def sample(self):
        with suppress(psutil.Error):
            own = psutil.Process(self.process.pid)
            self.samples.append((own.memory_info().rss / 1e6, own.num_threads(), own.num_fds()))


def api_checks(site, cameras):
    """Yields what was checked, and whether it held."""
    statuses = {entry["name"]: entry["status"] for entry in site["cameras"]}
    for camera in cameras:
        if camera.down_for(NOTICES_S):
            yield "API: a dead camera is not live", statuses[camera.name] != "live"
        elif camera.up_for(RECOVERS_S):
            yield "API: a working camera is live", statuses[camera.name] == "live"
    for zone in {camera.zone for camera in cameras}:
        states = [space["state"] for space in site["spaces"] if space["zone"] == zone.name]
        pair = [camera for camera in cameras if camera.zone is zone]
        dead = [camera for camera in pair if camera.down_for(NOTICES_S)]
        is_dying = any(camera.back_at and camera not in dead for camera in pair)
        if dead == pair:
            yield "API: an unseen zone is unknown", set(states) == {"unknown"}
        elif zone.is_settled and not is_dying and any(c.up_for(RECOVERS_S) for c in pair):
            yield "API: every bay is right", states == zone.states


def mqtt_checks(retained, cameras):
    for camera in cameras:
        base = f"parksight/{camera.name}"
        shown = retained.get(f"{base}/availability"), retained.get(f"{base}/count/empty")
        if camera.down_for(NOTICES_S):
            yield "MQTT: a dead camera is offline, with no count", shown == ("offline", None)
        elif camera.up_for(RECOVERS_S) and camera.zone.is_settled:
            right = "online", str(camera.zone.states.count("empty"))
            yield "MQTT: a working camera's count is right", shown == right
    yield "MQTT: no sign says FULL", retained.get("parksight/_site/soak/count/empty") != "0"


def checks(service, mosquitto, cameras):
    if service.back_at is None:
        yield "the service has not ended by itself", service.process.poll() is None
    if service.up_for(RECOVERS_S):
        yield from api_checks(json.loads(service.get("/api/site")), cameras)
        service.get("/metrics")
        service.get(f"/cameras/{cameras[0].name}/api/states")
        if mosquitto.up_for(RECOVERS_S):
            yield from mqtt_checks(mosquitto.broker.retained(), cameras)
    elif service.down_for(2) and mosquitto.back_at is None:
        yield (
            "MQTT: a dead service is offline",
            "online" not in mosquitto.broker.retained().values(),
        )


def soak(seconds, service, mosquitto, cameras, rng):
    """Gives how often each check was made and failed, and each part was killed."""
    made, failed, killed = Counter(), Counter(), Counter()
    start, zones = time.monotonic(), list(dict.fromkeys(camera.zone for camera in cameras))
    while (elapsed := time.monotonic() - start) < seconds:
        is_calm = elapsed > seconds - RECOVERS_S - 60  # so that it ends with all in use
        mean_lives = dict.fromkeys(cameras, 100) | {mosquitto: 200}
        mean_lives[service] = 70 if elapsed < KILLING_THE_SERVICE * seconds else np.inf
        for part, life in mean_lives.items():
            if part.back_at is not None and time.monotonic() > part.back_at:
                part.restart()
            elif part.back_at is None and not is_calm and rng.random() < 1 / life:
                print(f"{elapsed:5.0f} s: killing {part.name}", flush=True)
                part.fail(rng)
                killed[part.name] += 1
        for zone in zones:
            if not is_calm and rng.random() < 1 / 40:
                zone.change(rng)
        for check, has_held in checks(service, mosquitto, cameras):
            made[check] += 1
            if not has_held:
                failed[check] += 1
                print(f"{elapsed:5.0f} s: FAILED {check}", flush=True)
        service.sample()
        time.sleep(1)
    return made, failed, killed


def ends_right(service, mosquitto, cameras):
    drawn = sum(zone.states.count("empty") for zone in {camera.zone for camera in cameras})
    api = json.loads(service.get("/api/site"))["empty"]
    mqtt = mosquitto.broker.retained().get("parksight/_site/soak/count/empty")
    report = service.site / "report"
    parksight("report", service.site / "history.sqlite", "--out", report)
    stays = read_table(report / "stays.csv", ["end"])
    parked = sum(not stay["end"] for stay in stays)
    print(f"Empty at the end: drawn {drawn}, API {api}, MQTT {mqtt}.")
    print(
        f"The history has {len(stays)} stays, {parked} without an end; {60 - drawn} cars are there."
    )
    return (api, mqtt) == (drawn, str(drawn)) and len(stays) >= 60 - drawn


def memory_is_flat(service):
    samples = np.array(service.samples[min(WARM_UP_S, len(service.samples) // 2) :])
    quarters = np.array([np.median(part, axis=0) for part in np.array_split(samples, 4)])
    print(
        f"The last run, of {time.monotonic() - service.since:.0f} s, by quarters after warming up:"
    )
    for name, values in zip(("MB", "threads", "open files"), quarters.T, strict=True):
        print(f"  {name}: " + ", ".join(f"{value:.0f}" for value in values))
    return quarters[-1, 0] <= (1 + MOST_GROWTH) * quarters[0, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    with scratch() as work, (work / "log").open("w") as log, ExitStack() as stack:
        site, zones = work / "soak", [Zone(name, rng) for name in ("east", "west")]
        cameras = [Camera(zone, view, site) for zone in zones for view in (0, 1)]
        mosquitto, service = Mosquitto(work), Service(site, log)
        limit = '[[limit]]\nzone = "east"\nminutes = 1\npicture = true\n'
        settings = [
            f'mqtt = "{mosquitto.broker.address}"\n',
            *(c.settings() for c in cameras),
            limit,
        ]
        (site / "site.toml").write_text("".join(settings))
        for part in (*cameras, mosquitto, service):
            stack.enter_context(part.running)
            part.restart()
        made, failed, killed = soak(60 * options.minutes, service, mosquitto, cameras, rng)
        print("Killed: " + ", ".join(f"{name} {count}" for name, count in sorted(killed.items())))
        print(f"Cameras stalled by themselves {sum(camera.stalls for camera in cameras)} times.")
        for check in sorted(made):
            print(f"{check}: {made[check] - failed[check]} of {made[check]}")
        results = [ends_right(service, mosquitto, cameras), memory_is_flat(service), not failed]
        messages = (work / "log").read_text()
        print("The service's messages:")
        for message, count in Counter(messages.splitlines()).most_common(20):
            print(f"  {count} x {message}")
    if not all(results) or "Traceback" in messages or PASSWORD in messages:
        raise SystemExit("The soak failed.")


if __name__ == "__main__":
    main()
