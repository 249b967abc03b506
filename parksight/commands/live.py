"""`parksight predict` and `parksight watch`"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FILE, NEW_FILE, NEW_FOLDER, POSITIVE, SECONDS
from parksight.commands.printing import print_json, table
from parksight.live import FROZEN_AFTER_S, HOLD_S, INTERVAL_S, TIMEOUT_S
from parksight_core.console import log

frozen_after = click.option(
    "--frozen-after",
    type=SECONDS,
    default=FROZEN_AFTER_S,
    help="Seconds of identical video that mean frozen; 0 for never.",
)


def _by_state(reading: Any) -> dict[str, str]:
    names: dict[str, list[str]] = {}
    for name, state in zip(reading.ids, reading.states, strict=True):
        names.setdefault(state, []).append(name)
    return {state: " ".join(names[state]) for state in sorted(names)}


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@options.lot_file
@options.model
@options.as_json
@click.option("--overlay", type=NEW_FOLDER, help="Folder for pictures with the states drawn in.")
@click.option("--csv", type=NEW_FILE, help="CSV to write, with a row for each frame and space.")
@click.option("--video", type=NEW_FILE, help="Annotated video to write (.mp4).")
@click.option("--frames", type=COUNT, default=1, help="Frames to take from a live camera.")
@options.framing
@frozen_after
def predict(
    sources: tuple[str, ...],
    as_json: bool,
    overlay: Path | None,
    csv: Path | None,
    video: Path | None,
    frames: int,
    **watching: Any,
) -> None:
    """Say which spaces are empty in pictures, folders, videos or a camera's view.

    \b
    parksight predict day/0800.jpg --lot north.json --overlay overlays
    """
    from parksight.live.monitor import Monitor
    from parksight.live.predicting import predict

    all_read = True
    for reading, readable in predict(Monitor(**watching), sources, frames, overlay, csv, video):
        if not readable:
            all_read = False
            log.error("%s", reading.problem)
        elif as_json:
            print_json(reading.to_json())
        else:
            counts = ", ".join(f"{count} {state}" for state, count in reading.counts.items())
            note = reading.problem or "the camera has moved" * (reading.alignment is not None)
            click.echo(f"{reading.frame}: {counts}" + f" ({note})" * bool(note))
            for state, names in _by_state(reading).items():
                click.echo(f"  {state}: {names}")
    if not all_read:
        raise click.exceptions.Exit(1)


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
                update.reading.problem or _by_state(update.reading).get("empty", ""),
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
@frozen_after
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
