"""The options that `watch` and `serve` share. The site's settings check their values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import FILE
from parksight.live import HOLD_S, TIMEOUT_S
from parksight.live.addresses import is_address

_FOR_THE_SITE = ("mqtt", "mqtt_ca", "webhook", "webhook_ca", "history", "timezone")

site = options.together(
    click.option("--mqtt", metavar="URL", help="Publish to mqtt[s]://[user@]host[:port][/prefix]."),
    click.option(
        "--mqtt-ca", type=FILE, help="Certificate of the authority that signed the broker's."
    ),
    click.option("--webhook", metavar="URL", help="POST every change to this address."),
    click.option(
        "--webhook-ca", type=FILE, help="Certificate of the authority that signed the webhook's."
    ),
    click.option(
        "--history", metavar="FILE|URL", help="Keep the history in SQLite, or postgresql://..."
    ),
    click.option(
        "--timezone", help="The site's, such as Europe/Prague. Without it: the machine's."
    ),
)
cameras = options.together(
    click.option(
        "--model",
        help="Run folder, .tflite file or 'bundled'. Without it: the workspace's, else bundled.",
    ),
    click.option("--hold", type=float, default=HOLD_S, help="Seconds that a new state must last."),
    click.option(
        "--interval",
        type=float,
        help="Seconds between a live camera's frames. Without it: each keyframe.",
    ),
    click.option(
        "--timeout", type=float, default=TIMEOUT_S, help="Seconds without a picture that mean lost."
    ),
    options.frozen_after,
    click.option(
        "--certificate", metavar="sha256:HEX", help="Trust this self-signed camera certificate."
    ),
)


def split(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings given for the site, and those given for its cameras."""
    values = {name: value for name, value in given.items() if value is not None}
    if values.get("history") and not is_address(values["history"]):
        values["history"] = Path(values["history"])  # relative to here, not to the settings file
    for_site = {name: values.pop(name) for name in _FOR_THE_SITE if name in values}
    return for_site, values
