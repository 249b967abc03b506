"""`parksight predict`"""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, NEW_FILE, NEW_FOLDER
from parksight.commands.printing import by_state, print_json
from parksight_core.console import log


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
@options.frozen_after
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
            for state, names in by_state(reading).items():
                click.echo(f"  {state}: {names}")
    if not all_read:
        raise click.exceptions.Exit(1)
