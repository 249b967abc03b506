"""The `parksight` command. Commands import what they need when run, so help is instant."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from parksight.commands import (
    adapting,
    apklot,
    demo,
    detect,
    experiments,
    export,
    lots,
    pklot,
    predict,
    pretrain,
    report,
    satellite,
    serve,
    watch,
)
from parksight.live.addresses import redacted
from parksight_core.console import log
from parksight_core.errors import ParksightError
from parksight_core.headroom import within_memory_cap
from parksight_core.process import configure_own_process

_BROKEN_PIPE_STATUS = 141  # what a shell reports for SIGPIPE


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.title()}: " if record.levelno > logging.INFO else ""
        click.echo(level + record.getMessage(), err=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """A user's mistake, or a full disk, is a message and never a traceback."""
    try:
        yield
    except click.UsageError as error:
        if (hidden := redacted(error.format_message())) != error.format_message():
            raise click.UsageError(hidden, error.ctx) from None  # it quotes the arguments
        raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(_BROKEN_PIPE_STATUS) from None
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        raise click.ClickException(cause) from error
    except ModuleNotFoundError as error:
        package = "TensorFlow" if error.name == "tensorflow" else error.name
        advice = "in Parksight's folder, run pip install ."
        raise click.ClickException(f"this command needs {package}: {advice}") from error
    except MemoryError as error:
        raise click.ClickException("this machine has too little memory for that") from error
    except ParksightError as error:
        advice = f"; {error.on_command_line}" if error.on_command_line else ""
        raise click.ClickException(f"{error}{advice}") from error


class _App(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with _plain_errors(), within_memory_cap():
            return super().invoke(ctx)


@click.group(
    cls=_App, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="parksight")
@click.option("--quiet", "-q", is_flag=True, help="Show warnings and errors only, no progress.")
def main(quiet: bool) -> None:
    """Parking-lot vision: which spaces are empty, and where the parking blocks are.

    \b
    parksight demo
    """
    configure_own_process()
    log.handlers, log.propagate = [_ToStandardError()], False
    log.setLevel(logging.WARNING if quiet else logging.INFO)


for command in (experiments.matrix, experiments.occupancy_grid):
    pklot.pklot.add_command(command)
pklot.pklot.add_command(pretrain.pretrain)
pklot.pklot.add_command(detect.train_finder)
lots.lot.add_command(detect.detect)
lots.lot.add_command(detect.nudge)
for command in (
    satellite.segment,
    satellite.homography,
    satellite.project,
    satellite.stalls,
    experiments.blocks_grid,
):
    apklot.apklot.add_command(command)
for command in (
    pklot.pklot,
    apklot.apklot,
    lots.lot,
    predict.predict,
    watch.watch,
    adapting.suggest,
    adapting.adapt,
    export.export,
    serve.serve,
    report.report,
    demo.demo,
):
    main.add_command(command)
