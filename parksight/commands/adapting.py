"""`parksight suggest` and `parksight adapt`"""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options
from parksight.commands.options import COUNT, FILE, FOLDER, NEW_FILE
from parksight.commands.printing import percent, print_json, print_table
from parksight_core.console import log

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
    from parksight.live.monitor import Monitor
    from parksight.surveying import suggestions
    from pklot_tf.adapt.suggestions import write_sheet
    from pklot_tf.labels import find_frames, read_label_rows, write_labels

    monitor, frames = Monitor(**watching), find_frames(folder)
    earlier = (
        read_label_rows(out, frames, monitor.lot) if out.exists() and out.stat().st_size else {}
    )
    done = {key: cells for key, cells in earlier.items() if any(cells.values())}
    seen, rows = suggestions(monitor, frames, count, done, seed)
    if len(rows) < count:
        log.warning("the frames hold only %d more crops", len(rows))
    write_labels(out, done | {seen.key(row): {} for row in rows})
    sheet = write_sheet(out, seen, rows, first_line=len(done) + 2)
    click.echo(f"Fill in 'empty' or 'occupied' for {len(rows)} rows of {out}; {sheet} shows them.")


@click.command()
@frames_folder
@options.lot_file
@options.out_run
@click.option(
    "--labels", "labels_file", type=FILE, help="Labels file. Without it: the frames alone."
)
@options.model
@options.framing
@options.seed
@options.as_json
@click.option("--progress-json", is_flag=True, hidden=True)
def adapt(
    folder: Path,
    out: Path,
    overwrite: bool,
    labels_file: Path | None,
    seed: int,
    as_json: bool,
    progress_json: bool,
    **watching: Any,
) -> None:
    """Adapt a model to your camera. If it comes out worse, the base model is kept.

    \b
    parksight adapt frames --lot north.json --labels labels.csv --out runs/north
    """
    from parksight.adapting import adapt_to_frames
    from parksight.live.monitor import Monitor

    def report(share: float) -> None:
        if progress_json:
            print_json({"progress": share})

    monitor, model = Monitor(**watching), watching["model"]
    result = adapt_to_frames(monitor, model, folder, labels_file, out, seed, overwrite, report)
    if as_json:
        print_json(result)
        return
    if result["labels"]:
        rows = [
            [name, percent(result[key]["accuracy"]), percent(result[key]["balanced_accuracy"])]
            for name, key in (("base", "before"), ("adapted", "after"))
        ]
        print_table(
            ["model", "accuracy", "balanced"], rows, f"On {result['labels']} labels, each held out"
        )
    else:
        click.echo("With no labels, the gain cannot be measured.")
    if result["kept_base"]:
        click.echo(f"Kept the base model in {out}: {result['reason']}.")
    else:
        click.echo(f"The adapted model is in {out}.")
