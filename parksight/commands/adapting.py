"""`parksight suggest` and `parksight adapt`"""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FILE, FOLDER, NEW_FILE
from parksight.commands.printing import percent, print_json, print_table
from parksight_core.console import log
from parksight_core.errors import ParksightError

frames_folder = click.argument("folder", metavar="FRAMES", type=FOLDER)


@click.command()
@frames_folder
@options.lot_file
@click.option("--count", type=COUNT, required=True, help="How many crops to suggest.")
@click.option(
    "--out", type=NEW_FILE, required=True, help="Labels file; labels already in it are kept."
)
@options.model
@options.framing
@options.seed
def suggest(folder: Path, count: int, out: Path, seed: int, **watching: Any) -> None:
    """Pick the crops most worth labelling, and write a page that shows them.

    \b
    parksight suggest frames --lot north.json --count 100 --out labels.csv
    """
    from parksight import surveying
    from parksight.live.monitor import Monitor
    from pklot_tf.labels import LabelRows, find_frames, read_label_rows, write_labels

    monitor, frames = Monitor(**watching), find_frames(folder)
    earlier = (
        read_label_rows(out, frames, monitor.lot) if out.exists() and out.stat().st_size else {}
    )
    done = {key: cells for key, cells in earlier.items() if any(cells.values())}
    picks, _ = surveying.suggest(monitor, frames, count, done, seed=seed)
    if len(picks) < count:
        log.warning("the frames hold only %d more crops", len(picks))
    rows: LabelRows = done | {key: {} for key in picks}
    write_labels(out, rows)
    sheet = surveying.write_sheet(out, surveying.samples_at(monitor, frames, picks), rows)
    click.echo(f"Fill in 'empty' or 'occupied' for {len(picks)} rows of {out}; {sheet} shows them.")


@click.command()
@frames_folder
@options.lot_file
@options.out_run
@click.option(
    "--labels",
    "labels_file",
    type=FILE,
    help="Labels file. Without it: only the corrections made on the page.",
)
@options.model
@options.framing
@options.seed
@options.as_json
def adapt(
    folder: Path,
    out: Path,
    overwrite: bool,
    labels_file: Path | None,
    seed: int,
    as_json: bool,
    **watching: Any,
) -> None:
    """Write a model that remembers your labels, each for its own space. One label is enough.

    \b
    parksight adapt frames --lot north.json --labels labels.csv --out runs/north
    """
    from parksight import adapting
    from parksight.live.monitor import Monitor
    from pklot_tf.labels import find_frames, labels_in, read_label_rows

    monitor, frames = Monitor(**watching), find_frames(folder)
    rows = read_label_rows(labels_file, frames, monitor.lot) if labels_file else {}
    if labels_file and not labels_in(rows):
        raise ParksightError(f"{labels_file}: no row has a state; fill some in")
    result = adapting.adapt(monitor, frames, rows, out, seed, overwrite)
    if as_json:
        print_json(result)
    else:
        _print_result(result, out)


def _print_result(result: dict[str, Any], out: Path) -> None:
    if result["kept_base"]:
        click.echo(f"Kept the base model in {out}: {result['reason']}.")
        return
    if result["labels"] > 1:
        rows = [
            [name, percent(result[key]["accuracy"]), percent(result[key]["balanced_accuracy"])]
            for name, key in (("before", "before"), ("adapted", "after"))
        ]
        title = f"On {result['labels']} labels, each held out"
        print_table(["model", "accuracy", "balanced"], rows, title)
    if result["contradicted"]:
        log.warning(
            "%d labels are outweighed by others that give the same look the other state",
            result["contradicted"],
        )
    click.echo(
        f"The adapted model is in {out}. Labels that put an answer right: "
        f"{result['corrected']} of {result['labels']}. Corrections that it carries: "
        f"{result['corrections']}."
    )
