"""Keep the broker's topics in step with the site."""

import json
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from parksight.outputs import Output
from parksight.outputs.endpoints import Endpoint
from parksight.outputs.events import event_json
from parksight.outputs.mqtt import discovery, topics
from parksight.outputs.mqtt.connection import Connection
from parksight.outputs.mqtt.topics import Tree, topic_level
from parksight.site.state import CameraState, News, SiteState
from parksight_core.errors import ParksightError

_CONNECT_WAIT_S = 5.0
_GOODBYE_WAIT_S = 3.0
_RECORDING_ENDED_AFTER_S = 10.0


class _Publisher:
    """One tree. Its messages are built again only when what they are built from has changed."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._layout: object = None
        self._state: object = None
        self._discovery: dict[str, str] = {}

    def describe(self, layout: object, build: Callable[[Tree], dict[str, str]]) -> None:
        if layout != self._layout:
            self._layout, self._state, self._discovery = layout, None, build(self.connection.tree)

    def show(self, state: object, build: Callable[[], dict[str, str]], is_online: bool) -> None:
        if (state, is_online) != self._state:
            self._state, base = (state, is_online), self.connection.tree.base
            messages = {f"{base}/{topic}": payload for topic, payload in build().items()}
            self.connection.show(self._discovery | messages, is_online)


def _close(publishers: Iterable[_Publisher], erase: bool) -> None:
    connections = [publisher.connection for publisher in publishers]
    for connection in connections:
        connection.begin_closing(erase)
    deadline = time.monotonic() + _GOODBYE_WAIT_S
    for connection in connections:
        connection.close(deadline)


class Mqtt(Output):
    name = "mqtt"

    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        self._broker = Endpoint.parse("mqtt", url, {"mqtt": 1883, "mqtts": 8883}, ca_file)
        self._prefix = self._broker.path.strip("/") or "parksight"
        if set("+#@?\0") & set(self._prefix):
            raise ParksightError("the path of an mqtt address cannot hold +, #, @ or ?")
        self._cameras: dict[str, _Publisher] = {}
        self._heard_at: dict[str, float] = {}

    def open(self, site: SiteState) -> None:
        self._site = site
        self._start_site()
        for camera in site.cameras.values():
            self._show_camera(camera)
        deadline = time.monotonic() + _CONNECT_WAIT_S
        for publisher in self._publishers:
            publisher.connection.answered.wait(deadline - time.monotonic())
        self.tick()
        if any(publisher.connection.was_refused for publisher in self._publishers):
            self.close()
            raise ParksightError(self.fault)

    def handle(self, news: News) -> None:
        earlier, self._site = self._site, news.site
        site = news.site
        if news.update:
            self._heard_at[news.update.camera] = time.monotonic()
        if site.name != earlier.name:
            _close([self._whole], erase=True)
            self._start_site()
        removed = self._cameras.keys() - site.cameras.keys()
        _close([self._cameras.pop(name) for name in removed], erase=True)
        for camera in site.cameras.values():
            if news.missed or camera is not earlier.cameras.get(camera.name):
                self._show_camera(camera)
        self._show_site()
        for event in news.events:
            connection = self._whole.connection
            payload = json.dumps(event_json(event, site.zone))
            connection.announce(f"{connection.tree.base}/event", payload)

    def tick(self) -> None:
        for camera in self._site.cameras.values():
            if camera.is_recording:
                self._show_camera(camera)
        troubles = (publisher.connection.trouble for publisher in self._publishers)
        trouble = next(filter(None, troubles), "")
        self.fault = trouble and f"{self._broker.address}: {trouble}"

    def close(self) -> None:
        _close(self._publishers, erase=False)

    @property
    def _publishers(self) -> list[_Publisher]:
        return [self._whole, *self._cameras.values()]

    def _start_site(self) -> None:
        tree = Tree.of_site(self._prefix, topic_level(self._site.name))
        self._whole = _Publisher(Connection(self._broker, tree, self._clear_removed_camera))
        self._show_site()
        self._whole.connection.start()

    def _clear_removed_camera(self, leftover: str) -> None:
        """A status that the site no longer publishes tells of a camera removed between runs."""
        connection = self._whole.connection
        pattern = rf"{re.escape(connection.tree.base)}/camera/([^/]+)/status"
        if found := re.fullmatch(pattern, leftover):
            connection.clear_if_offline(Tree.of_camera(self._prefix, found[1]))

    def _show_site(self) -> None:
        site = self._site
        cameras = site.cameras.values()
        layout = [(camera.name, camera.lot) for camera in cameras]
        self._whole.describe(layout, lambda tree: discovery.site_discovery(tree, site))
        health = [(camera.status, camera.problem) for camera in cameras]
        state = site.places, health, len(site.overstays), site.zone
        self._whole.show(state, lambda: topics.site_messages(site), is_online=True)

    def _show_camera(self, camera: CameraState) -> None:
        is_new, zone = camera.name not in self._cameras, self._site.zone
        if is_new:
            tree = Tree.of_camera(self._prefix, topic_level(camera.name))
            self._cameras[camera.name] = _Publisher(Connection(self._broker, tree))
        publisher = self._cameras[camera.name]
        publisher.describe([camera.lot], lambda tree: discovery.camera_discovery(tree, camera))
        publisher.show(
            (camera.spaces, zone),
            lambda: topics.camera_messages(camera, zone),
            is_online=topics.sees_something(camera) and not self._has_ended(camera),
        )
        if is_new:
            publisher.connection.start()

    def _has_ended(self, camera: CameraState) -> bool:
        silent_for = time.monotonic() - self._heard_at.get(camera.name, 0)
        return camera.is_recording and silent_for > _RECORDING_ENDED_AFTER_S
