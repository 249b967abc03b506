"""`parksight watch`"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import FILE, POSITIVE, SECONDS
from parksight.commands.printing import by_state, print_json, table
from parksight.live import HOLD_S, INTERVAL_S, TIMEOUT_S


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    earlier = {s: signal.signal(s, lambda *_: stop.set()) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _live_table() -> Iterator[Callable[[Any], None]]:
    from rich.live import Live

    latest: dict[str, Any] = {}

    def render() -> Any:
        rows = [
            [
                name,
                f"{update.time.astimezone():%H:%M:%S}",
                *update.reading.counts.values(),
                update.reading.problem or by_state(update.reading).get("empty", ""),
            ]
            for name, update in sorted(latest.items())
        ]
        return table(["camera", "time", "occupied", "empty", "unknown", "empty spaces"], rows)

    with Live(get_renderable=render, refresh_per_second=2):
        yield lambda update: latest.update({update.camera: update})


def _print_changes(update: Any) -> None:
    for line in update.change_lines():
        print_json(line)


@click.command()
@click.argument("source", required=False)
@click.option("--lot", type=FILE, help="Lot file for SOURCE.")
@click.option("--settings", type=FILE, help="TOML file of several cameras, instead of SOURCE.")
@options.model
@click.option(
    "--json", "as_json", is_flag=True, help="JSON lines of changes, as when piped; not a table."
)
@click.option("--mqtt", metavar="URL", help="Publish to mqtt[s]://[user@]host[:port][/prefix].")
@click.option("--mqtt-ca", type=FILE, help="Certificate of the authority that signed the broker's.")
@click.option("--hold", type=SECONDS, default=HOLD_S, help="Seconds that a new state must last.")
@click.option(
    "--interval",
    type=SECONDS,
    default=INTERVAL_S,
    help="Least seconds between a live camera's frames.",
)
@click.option(
    "--timeout", type=POSITIVE, default=TIMEOUT_S, help="Seconds without a picture that mean lost."
)
@options.frozen_after
@options.framing
def watch(
    source: str | None,
    lot: Path | None,
    settings: Path | None,
    as_json: bool,
    mqtt: str | None,
    mqtt_ca: Path | None,
    **shared: Any,
) -> None:
    """Follow a camera and report steady states, until stopped.

    Passwords can come from PARKSIGHT_CAMERA_PASSWORD and PARKSIGHT_MQTT_PASSWORD.

    \b
    parksight watch rtsp://admin@camera.local/stream --lot north.json --mqtt mqtt://localhost
    """
    with ExitStack() as stack:
        stop = stack.enter_context(_stop_on_signals())
        from parksight.live.mqtt import Publisher
        from parksight.live.settings import read_settings
        from parksight.live.watching import Camera, watch_cameras
        from parksight_core.lots import Lot

        if settings and not source and not lot:
            cameras, broker = read_settings(settings, shared)
            mqtt = mqtt or broker
        elif source and lot and not settings:
            cameras = [Camera(source, Lot.load(lot), **shared)]
        else:
            raise click.UsageError("give SOURCE and --lot, or else --settings")
        publishers = {
            camera.lot.name: stack.enter_context(Publisher(mqtt, camera.lot, mqtt_ca))
            for camera in cameras
            if mqtt
        }
        for_people = sys.stdout.isatty() and not as_json
        show = stack.enter_context(_live_table()) if for_people else _print_changes
        for update in stack.enter_context(closing(watch_cameras(cameras, stop))):
            show(update)
            if publishers:
                publishers[update.camera].publish(update)
