"""`parksight watch`"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from parksight.commands import options, site_options
from parksight.commands.options import FILE
from parksight.commands.printing import table

if TYPE_CHECKING:
    from rich.live import Live

    from parksight.site.supervisor import Supervisor


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    earlier = {s: signal.signal(s, lambda *_: stop.set()) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _site_table(supervisor: "Supervisor") -> Any:
    site, rows = supervisor.state, []
    for camera in site.cameras.values():
        time = camera.last_frame and f"{camera.last_frame.astimezone(site.zone):%H:%M:%S}"
        empty = " ".join(space.id for space in camera.spaces.values() if space.state == "empty")
        rows.append([camera.name, time, *camera.counts.values(), camera.problem or empty])
    if len(site.cameras) > 1:
        rows.append(["whole site", "", *site.counts.values(), ""])
    rows += [[name, "", "", "", "", fault] for name, fault in supervisor.faults.items()]
    return table(["camera", "time", "occupied", "empty", "unknown", "empty spaces"], rows)


def _live_table(supervisor: "Supervisor") -> "Live":
    from rich.live import Live

    return Live(get_renderable=lambda: _site_table(supervisor), refresh_per_second=2)


@click.command()
@click.argument("source", required=False)
@click.option("--lot", type=FILE, help="Lot file for SOURCE.")
@click.option("--settings", type=FILE, help="A site's TOML file, instead of SOURCE.")
@click.option(
    "--json", "as_json", is_flag=True, help="JSON lines of changes, as when piped; not a table."
)
@site_options.site
@site_options.cameras
@options.framing
def watch(
    source: str | None, lot: Path | None, settings: Path | None, as_json: bool, **given: Any
) -> None:
    """Follow a camera or a whole site, and report steady states until stopped.

    Passwords can come from PARKSIGHT_CAMERA_PASSWORD and PARKSIGHT_MQTT_PASSWORD.

    \b
    parksight watch rtsp://admin@camera.local/stream --lot north.json --mqtt mqtt://localhost
    """
    with _stop_on_signals() as stop:
        from parksight.outputs.dispatcher import OutputSetup
        from parksight.outputs.json_lines import JsonLines
        from parksight.site.settings import settings_of_one
        from parksight.site.site_file import SiteFile
        from parksight.site.supervisor import Supervisor

        for_site, for_cameras = site_options.split(given)
        for_people = sys.stdout.isatty() and not as_json
        outputs = {} if for_people else {"standard output": OutputSetup(JsonLines)}
        if settings and not source and not lot:
            file = SiteFile(settings, camera_defaults=for_cameras, overrides=for_site)
            supervisor = Supervisor(file, outputs)
        elif source and lot and not settings:
            supervisor = Supervisor(settings_of_one(source, lot, for_cameras, for_site), outputs)
        else:
            raise click.UsageError("give SOURCE and --lot, or else --settings")
        with _live_table(supervisor) if for_people else nullcontext():
            supervisor.run(stop)
