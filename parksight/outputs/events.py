"""A limit's event as JSON, the same in every output."""

import base64
from datetime import tzinfo
from typing import Any

from parksight.site.state import LimitEvent


def event_json(event: LimitEvent, zone: tzinfo) -> dict[str, Any]:
    picture = {"picture": base64.b64encode(event.picture).decode()} if event.picture else {}
    return event.to_json(zone) | picture
