"""Prints docs/commands.md from the commands' own help."""

from collections.abc import Iterator

import click

from parksight.cli import main


def _sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    settings = {**command.context_settings, "terminal_width": 100, "max_content_width": 100}
    context = click.Context(command, parent, name, **settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child, subcommand in command.commands.items():
            yield from _sections(subcommand, child, context)


def reference() -> str:
    heading = "# Commands\n\n`make docs` generates this page from `--help`.\n"
    return "\n".join([heading, *_sections(main, "parksight", None)])


if __name__ == "__main__":
    print(reference(), end="")
