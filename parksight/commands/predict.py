"""`parksight predict`"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FILE, NEW_FILE, NEW_FOLDER
from parksight.commands.printing import by_state, print_json
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.headroom import MB, need_room

if TYPE_CHECKING:
    from parksight.live.readings import Reading
    from parksight_core.lots import Lot


def _found_lot(sources: tuple[str, ...], certificate: str | None) -> "Lot":
    from parksight.finding import find_spaces

    lot = find_spaces(sources, certificate=certificate).lot
    log.info(
        "Found %d spaces. To keep them, run `parksight lot detect SOURCE --out site/lot.json`; "
        "to correct them, `parksight serve site`.",
        len(lot.spaces),
    )
    return lot


def _print_reading(reading: "Reading", as_json: bool) -> None:
    if as_json:
        print_json(reading.to_json())
        return
    line = f"{reading.frame}: " + ", ".join(f"{n} {state}" for state, n in reading.counts.items())
    if reading.problem:
        line += f" ({reading.problem})"
    elif reading.alignment is not None:
        line += " (the camera has moved)"
    click.echo(line)
    for state, names in by_state(reading).items():
        click.echo(f"  {state}: {names}")


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--lot", type=FILE, help="Lot file. Without it, the spaces are found first.")
@options.model
@options.as_json
@click.option("--overlay", type=NEW_FOLDER, help="Folder for pictures with the states drawn in.")
@click.option("--csv", type=NEW_FILE, help="CSV to write, with a row for each frame and space.")
@click.option("--video", type=NEW_FILE, help="Annotated video to write (.mp4).")
@click.option("--frames", type=COUNT, default=1, help="Frames to take from a live camera.")
@click.option("--timezone", metavar="NAME", help="For times in file names and the CSV.")
@click.option("--certificate", metavar="sha256:HEX", help="Trust this camera certificate.")
@options.framing
@options.frozen_after
def predict(
    sources: tuple[str, ...],
    lot: Path | None,
    as_json: bool,
    overlay: Path | None,
    csv: Path | None,
    video: Path | None,
    frames: int,
    timezone: str | None,
    certificate: str | None,
    **watching: Any,
) -> None:
    """Say which spaces are empty in pictures, folders, videos or a camera's view.

    \b
    parksight predict carpark.jpg --overlay overlays
    parksight predict day --lot north.json --csv states.csv
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the cores
    need_room(250 * MB, for_libraries=300 * MB)
    from parksight.live.monitor import Monitor
    from parksight.live.predicting import predict
    from parksight.live.times import time_zone

    zone = time_zone(timezone)
    monitor = Monitor(lot or _found_lot(sources, certificate), **watching)
    outputs = overlay, csv, video
    all_read, closed_pipe = True, None
    for outcome in predict(monitor, sources, frames, *outputs, zone=zone, certificate=certificate):
        if isinstance(outcome, ParksightError):
            all_read = False
            log.error("%s", "; ".join(filter(None, [str(outcome), outcome.on_command_line])))
        elif not closed_pipe:
            try:
                _print_reading(outcome, as_json)
            except BrokenPipeError as error:
                if not any(outputs):
                    raise
                closed_pipe = error  # as after `| head`: the files are still wanted
    if closed_pipe:
        raise closed_pipe
    if not all_read:
        sys.exit(1)
