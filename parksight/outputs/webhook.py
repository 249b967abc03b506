"""POST a site's counts and changes to an address, and keep trying until they are taken."""

import base64
import json
import time
from collections import deque
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from parksight.live.times import iso_time
from parksight.outputs import Output
from parksight.outputs.endpoints import Endpoint
from parksight.outputs.events import event_json
from parksight.site.state import LimitEvent, News, Place, SiteState

MOST_WAITING_CHANGES = 20_000
MOST_WAITING_EVENTS = 1_000
HEARTBEAT_S = 60.0
_CHANGES_A_POST, _EVENTS_A_POST = 500, 10
_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 30.0
_TIMEOUT_S = 8.0


def _summary(site: SiteState) -> object:
    """What is worth a message of its own when it changes, even if no space has."""
    health = [(camera.name, camera.status) for camera in site.cameras.values()]
    return health, site.counts, site.zones, site.kinds


class Webhook(Output):
    """Every message has the counts of now, so a retry never brings an old count."""

    name = "webhook"

    def __init__(self, url: str, ca_file: Path | None = None) -> None:
        self._endpoint = Endpoint.parse("webhook", url, {"http": 80, "https": 443}, ca_file)
        self._changes: deque[Place] = deque()
        self._events: deque[LimitEvent] = deque(maxlen=MOST_WAITING_EVENTS)
        self._missed = False
        self._sent_summary: object = None
        self._sent_at = self._next_try = time.monotonic()
        self._pause = _PAUSE_S

    def open(self, site: SiteState) -> None:
        self._site = site
        self._changes.extend(site.places.values())

    def handle(self, news: News) -> None:
        self._site = news.site
        self._changes.extend(news.places)
        if news.missed or len(self._changes) > MOST_WAITING_CHANGES + len(news.site.places):
            self._changes, self._missed = deque(news.site.places.values()), True
        self._missed |= len(self._events) + len(news.events) > MOST_WAITING_EVENTS
        self._events.extend(news.events)
        if news.places or news.events:
            self.tick()

    def tick(self) -> None:
        # A recording can bring changes much faster than a message each second would carry them.
        is_due = time.monotonic() >= self._next_try
        if is_due or (len(self._changes) > _CHANGES_A_POST and not self.fault):
            is_silent = time.monotonic() - self._sent_at >= HEARTBEAT_S
            is_new = self._changes or self._events or _summary(self._site) != self._sent_summary
            if is_new or is_silent or self.fault:
                self._send(is_running=True)

    def close(self) -> None:
        while self._is_more_than_one_message() and self._send(is_running=True):
            pass
        self._send(is_running=False)

    def _is_more_than_one_message(self) -> bool:
        return len(self._changes) > _CHANGES_A_POST or len(self._events) > _EVENTS_A_POST

    def _message(self, is_running: bool) -> dict[str, Any]:
        site, zone = self._site, self._site.zone
        return {
            "site": site.name,
            "time": iso_time(site.time, zone),
            "running": is_running,
            **site.counts,
            "zones": site.zones,
            "kinds": site.kinds,
            "cameras": [camera.to_json(zone) for camera in site.cameras.values()],
            "changes": [place.to_json(zone) for place in islice(self._changes, _CHANGES_A_POST)],
            "events": [event_json(event, zone) for event in islice(self._events, _EVENTS_A_POST)],
            "missed": self._missed,
        }

    def _send(self, is_running: bool) -> bool:
        message = self._message(is_running)
        failure = self._post(json.dumps(message).encode())
        self.fault = failure and f"{self._endpoint.address}: {failure}"
        if failure:
            self._next_try = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_S)
            return False
        for _ in message["changes"]:
            self._changes.popleft()
        for _ in message["events"]:
            self._events.popleft()
        self._sent_summary, self._missed = _summary(self._site), False
        self._sent_at, self._pause = time.monotonic(), _PAUSE_S
        self._next_try = self._sent_at + _PAUSE_S
        return True

    def _post(self, body: bytes) -> str:
        """Why the message was not taken; empty if it was."""
        endpoint, address = self._endpoint, self._endpoint.address
        headers = {"Content-Type": "application/json", "User-Agent": "Parksight"}
        if address.user:
            login = base64.b64encode(f"{address.user}:{address.password}".encode())
            headers["Authorization"] = f"Basic {login.decode()}"
        connection = (
            HTTPSConnection(address.host, endpoint.port, timeout=_TIMEOUT_S, context=endpoint.tls)
            if endpoint.tls
            else HTTPConnection(address.host, endpoint.port, timeout=_TIMEOUT_S)
        )
        target = quote("/" + endpoint.path.removeprefix("/"), safe="/?&=%:@+,;$!*'()")
        try:
            with closing(connection):
                connection.request("POST", target, body, headers)
                status = connection.getresponse().status
        except (OSError, HTTPException) as error:
            return endpoint.explain(error)
        if 300 <= status < 400:  # following it would turn the POST into a GET, and lose the message
            return f"it redirects ({status}); give the address that it leads to"
        return "" if status < 300 else f"it answered {status}"
