"""Home Assistant's discovery messages: a device for each camera, and one for the site."""

import json
from typing import Any, get_args

from parksight.live.readings import STATE_NAMES
from parksight.outputs.mqtt.topics import Tree, bays, groups, topic_level
from parksight.site.state import CameraState, SiteState, Status

_UNKNOWN_IF_CLEARED = "{{ value or 'None' }}"
_EVENT = '{"event_type": "{{ value_json.event }}", "space": {{ value_json.id | to_json }} }'


class _Device:
    """Collects the entities of one tree. Home Assistant shows the payload "None" as unknown."""

    def __init__(self, tree: Tree, name: str) -> None:
        self._tree, self._name = tree, name
        self.messages: dict[str, str] = {}

    def add(self, platform: str, key: str, name: str, topic: str, **details: Any) -> None:
        node = self._tree.node
        config = {
            "name": name,
            "unique_id": f"{node}__{key}",
            "state_topic": f"{self._tree.base}/{topic}",
            "availability_topic": self._tree.availability,
            "device": {"identifiers": [node], "name": self._name, "manufacturer": "Parksight"},
        }
        self.messages[f"homeassistant/{platform}/{node}/{key}/config"] = json.dumps(
            config | details
        )

    def add_number(self, key: str, name: str, topic: str) -> None:
        details = {"state_class": "measurement", "value_template": _UNKNOWN_IF_CLEARED}
        self.add("sensor", key, name, topic, **details)

    def add_counts(self) -> None:
        for state in STATE_NAMES:
            self.add_number(state, state.title(), f"count/{state}")

    def add_space(self, key: str, name: str, topic: str, since_topic: str) -> None:
        self.add(
            "binary_sensor",
            key,
            name,
            topic,
            device_class="occupancy",
            payload_on="occupied",
            payload_off="empty",
            value_template="{{ 'None' if value == 'unknown' else value }}",
            json_attributes_topic=f"{self._tree.base}/{since_topic}",
            json_attributes_template="{{ {'since': value} | to_json }}",
        )


def camera_discovery(tree: Tree, camera: CameraState) -> dict[str, str]:
    device = _Device(tree, camera.name)
    device.add_counts()
    for name in camera.spaces:
        level = topic_level(name)
        device.add_space(f"space-{level}", f"Space {name}", f"space/{level}", f"since/{level}")
    return device.messages


def site_discovery(tree: Tree, site: SiteState) -> dict[str, str]:
    device = _Device(tree, f"{site.name} (whole site)")
    device.add_counts()
    for branch, names in groups(site).items():
        for name in names:
            level = topic_level(name)
            for state in STATE_NAMES:
                topic = f"{branch}/{level}/count/{state}"
                device.add_number(f"{branch}-{level}-{state}", f"{name} {state}", topic)
    for bay in bays(site):
        level = topic_level(bay.id)
        device.add_space(
            f"bay-{level}", f"Bay {bay.id}", f"bay/{level}/state", f"bay/{level}/since"
        )
    for name in site.cameras:
        device.add(
            "sensor",
            f"camera-{topic_level(name)}",
            f"Camera {name}",
            f"camera/{topic_level(name)}/status",
            device_class="enum",
            options=get_args(Status),
            value_template=_UNKNOWN_IF_CLEARED,
            entity_category="diagnostic",
        )
    device.add_number("overstays", "Overstays", "overstays")
    event_types = ["overstay", "overstay_ended"]
    device.add("event", "limit", "Limit", "event", event_types=event_types, value_template=_EVENT)
    return device.messages
