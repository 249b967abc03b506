"""`pklot matrix`, `pklot grid` and `apklot grid`: three commands on one job runner."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

import apklot_tf
import pklot_tf
from parksight.commands import options, pklot
from parksight.commands.options import COUNT, FILE, FOLDER
from parksight.commands.printing import print_json


def experiment(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` a grid to run its cells on, and report how they went."""

    @options.records
    @options.out_folder
    @click.option("--workers", type=COUNT, help="Worker processes. Without it: one for each core.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    @click.option("--dry-run", is_flag=True, help="List the cells and do nothing.")
    @options.as_json
    @wraps(command)
    def run(
        out: Path,
        workers: int | None,
        scheduler: str | None,
        dry_run: bool,
        as_json: bool,
        **arguments: Any,
    ) -> None:
        from parksight_core.learning.grids import Grid

        grid = Grid(out, workers, scheduler, dry_run)
        command(grid, **arguments)
        to_do = sum(cell["state"] == "to do" for cell in grid.planned)
        if as_json:
            print_json({"cells": grid.planned, "computed": grid.computed, "failed": grid.failed})
        elif dry_run:
            for cell in grid.planned:
                click.echo("{state:6} {cell}".format(**cell))
            click.echo(f"{to_do} of {len(grid.planned)} cells to do.")
        else:
            done = f"{grid.computed} cells computed, {len(grid.planned) - to_do} reused"
            click.echo(f"{done}. See {out / 'report.html'} and {out / 'results.csv'}.")
        if grid.failed:
            raise click.ClickException(f"{len(grid.failed)} cells failed; repeat to try them again")

    return run


def _sizes(_context: click.Context, _option: click.Parameter, text: str) -> list[int]:
    parts = [part.strip().upper().replace("K", "000") for part in text.split(",")]
    if not all(part.isdecimal() and int(part) for part in parts):
        raise click.BadParameter("give whole numbers above 0, such as 50,100,1K")
    return [int(part) for part in parts]


base_models = options.together(
    click.option(
        "--source", "sources", multiple=True, help="Train only on this camera; repeatable."
    ),
    click.option(
        "--annotation",
        "annotations",
        type=pklot.ANNOTATION,
        multiple=True,
        help="Only this type; repeatable.",
    ),
    click.option(
        "--epochs", type=COUNT, default=pklot_tf.MAX_EPOCHS, help="Most epochs for a base model."
    ),
    options.network,
    options.seed,
    options.deterministic,
)


def _paper_recipe(arguments: dict[str, Any]) -> Any:
    """Takes the recipe's settings out of `arguments`."""
    from pklot_tf.paper.recipe import PaperRecipe

    return PaperRecipe(**{key: arguments.pop(key) for key in ("epochs", "seed", "deterministic")})


@click.command()
@experiment
@base_models
def matrix(grid: Any, records: Path, **arguments: Any) -> None:
    """Table III: each annotation type and camera, tested on every camera.

    \b
    parksight pklot matrix tfrecords/pklot --out reports/matrix
    """
    from pklot_tf.paper.experiments import run_matrix

    recipe = _paper_recipe(arguments)
    run_matrix(grid, options.open_records(records, pklot_tf.TASK), recipe, **arguments)


@click.command("grid")
@experiment
@click.option(
    "--base", "bases", multiple=True, help="Run to start from; repeatable. Without it: the paper's."
)
@click.option("--target", "targets", multiple=True, help="Only this target camera; repeatable.")
@click.option(
    "--sizes", default="50,100,200,500,1K,2K,5K,10K,20K,50K", callback=_sizes, help="Values of N."
)
@click.option("--runs", type=COUNT, default=10, help="Random draws for each N.")
@options.guard
@base_models
def occupancy_grid(grid: Any, records: Path, bases: tuple[str, ...], **arguments: Any) -> None:
    """Figures 4 to 7: accuracy and forgetting after N labels from another camera.

    \b
    parksight pklot grid tfrecords/pklot --out reports/grid --sizes 50,100,1K
    """
    from parksight_core.litert import model_location
    from pklot_tf.classifier import BUNDLED_RUN
    from pklot_tf.paper.experiments import run_grid

    if bases and (arguments["sources"] or arguments["annotations"]):
        raise click.UsageError("--source and --annotation choose what to train; leave out --base")
    runs = [model_location(base, BUNDLED_RUN) for base in bases]
    recipe = _paper_recipe(arguments)
    run_grid(grid, options.open_records(records, pklot_tf.TASK), recipe, runs, **arguments)


@click.command("grid")
@experiment
@click.option(
    "--test", "tests", type=FOLDER, multiple=True, help="More records to test on; repeatable."
)
@click.option("--pairs", "pairs_file", type=FILE, help="Pairs file, to test in the camera's view.")
@click.option("--only", multiple=True, metavar="NAME", help="Only this run of the 15; repeatable.")
@options.unet_budget
def blocks_grid(grid: Any, records: Path, tests: tuple[Path, ...], **arguments: Any) -> None:
    """Table 3: the paper's 15 training runs, with its statistical tests.

    \b
    parksight apklot grid tfrecords/apklot --out reports/blocks --steps 300
    """
    from apklot_tf.paper.experiments import run_grid

    run_grid(
        grid,
        options.open_records(records, apklot_tf.TASK),
        [options.open_records(t, apklot_tf.TASK) for t in tests],
        **arguments,
    )
