"""`parksight demo`"""

from pathlib import Path

import click

from parksight.commands import options
from parksight.commands.options import FOLDER, NEW_FOLDER


@click.command()
@click.option("--data", type=FOLDER, help="Real PKLot to use, instead of a drawn car park.")
@click.option("--out", type=NEW_FOLDER, default="parksight-demo", help="Folder to write.")
@options.seed
def demo(data: Path | None, out: Path, seed: int) -> None:
    """Run both pipelines end to end, and leave a site with a week of history to open.

    \b
    parksight demo
    """
    from parksight.demo.tour import run_demo

    root = click.get_current_context().find_root().command

    def run(arguments: list[str]) -> None:
        if root.main(arguments, standalone_mode=False):
            raise click.ClickException("that step of the demo failed")

    run_demo(out, data, seed, run, click.secho)
