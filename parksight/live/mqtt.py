"""Publish a camera's states over MQTT, with Home Assistant discovery."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from parksight.live.addresses import Address
from parksight.live.readings import STATE_NAMES
from parksight.live.watching import Update
from parksight_core.console import log
from parksight_core.errors import ParksightError, require_extra
from parksight_core.lots import Lot

MQTT_PASSWORD = "PARKSIGHT_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_CONNECT_WAIT_S = 5


def topic_level(name: str) -> str:
    """Safe as one level of a topic and as a Home Assistant id; different names stay different."""
    return re.sub(r"[^A-Za-z0-9-]", lambda found: "_" + found[0].encode().hex("_"), name)


def discovery_messages(lot: Lot, base: str) -> dict[str, str]:
    node = f"parksight-{topic_level(lot.name)}"

    def entity(kind: str, key: str, name: str, topic: str, **details: Any) -> tuple[str, str]:
        config = {
            "name": name,
            "unique_id": f"{node}__{key}",
            "state_topic": f"{base}/{topic}",
            "availability_topic": f"{base}/availability",
            "device": {"identifiers": [node], "name": lot.name, "manufacturer": "Parksight"},
        }
        return f"homeassistant/{kind}/{node}/{key}/config", json.dumps(config | details)

    counts = [
        entity("sensor", state, state.title(), f"count/{state}", state_class="measurement")
        for state in STATE_NAMES
    ]
    spaces = [
        entity(
            "binary_sensor",
            f"space-{topic_level(name)}",
            f"Space {name}",
            f"space/{topic_level(name)}",
            device_class="occupancy",
            payload_on="occupied",
            payload_off="empty",
            # Home Assistant shows a binary sensor as unknown on the payload "None".
            value_template="{{ 'None' if value == 'unknown' else value }}",
        )
        for name in lot.ids
    ]
    return dict(counts + spaces)


class Publisher:
    """Holds the newest message of each topic, and sends all again whenever it (re)connects."""

    def __init__(self, url: str, lot: Lot, ca_file: Path | None = None) -> None:
        require_extra("paho", "mqtt", "--mqtt")
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self._address = address = Address.parse(url, MQTT_PASSWORD)
        try:
            parts = urlsplit(f"//{address.location}")
            host, port = parts.hostname or "", parts.port or _PORTS[address.scheme]
            if not host or address.scheme not in _PORTS or set("+#@") & set(address.location):
                raise ValueError
        except (ValueError, KeyError):
            raise ParksightError("--mqtt takes mqtt[s]://[user@]host[:port][/prefix]") from None
        self._base = f"{parts.path.strip('/') or 'parksight'}/{topic_level(lot.name)}"
        self._availability = f"{self._base}/availability"
        self._retained = discovery_messages(lot, self._base)
        self._retained |= {self._topic_of(name): "unknown" for name in lot.ids}
        self._lock, self._answered = threading.Lock(), threading.Event()
        self._trouble, self._refusal = "", ""
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if address.user:
            client.username_pw_set(address.user, address.password or None)
        if address.scheme == "mqtts":
            client.tls_set(str(ca_file) if ca_file else None)
        elif ca_file:
            raise ParksightError("--mqtt-ca needs an mqtts:// address")
        client.will_set(self._availability, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 15)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_failure
        client.connect_async(host, port, keepalive=15)

    def _topic_of(self, space: str) -> str:
        return f"{self._base}/space/{topic_level(space)}"

    def __enter__(self) -> "Publisher":
        self._client.loop_start()
        self._answered.wait(_CONNECT_WAIT_S)
        if self._refusal:
            self._client.loop_stop()
            raise ParksightError(f"{self._address}: the broker refused: {self._refusal}")
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.is_connected():
            with suppress(RuntimeError):  # the broker may go at this very moment
                self._client.publish(self._availability, "offline", 1, True).wait_for_publish(3)
        self._client.disconnect()
        self._client.loop_stop()

    def _warn_once(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s: %s; trying again", self._address, trouble)
        self._trouble = trouble
        self._answered.set()

    def _on_failure(self, *_: object) -> None:
        self._warn_once("cannot reach the broker, or cannot trust its certificate")

    def _on_connect(self, client: Any, _data: object, _flags: object, code: Any, _: object) -> None:
        if code.is_failure:
            self._refusal = str(code)
            self._warn_once(f"the broker refused: {code}")
            return
        self._trouble = ""
        with self._lock:
            for topic, payload in self._retained.items():
                client.publish(topic, payload, retain=True)
            client.publish(self._availability, "online", retain=True)
        self._answered.set()

    def publish(self, update: Update) -> None:
        if not update.changes:
            return
        messages: dict[str, str] = {self._topic_of(s.id): s.state for s in update.changes}
        messages |= {f"{self._base}/count/{k}": str(n) for k, n in update.reading.counts.items()}
        with self._lock:
            self._retained |= messages
            # QoS 0 queues nothing while the broker is away; reconnecting catches up.
            for topic, payload in messages.items():
                self._client.publish(topic, payload, retain=True)
