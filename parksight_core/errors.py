"""The error that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class ParksightError(Exception):
    """Bad input or an impossible request. The message names the file and the cause.

    `on_command_line` is advice that names a flag. Only the command line shows it.
    """

    def __init__(self, message: str = "", on_command_line: str = "") -> None:
        super().__init__(message)
        self.on_command_line = on_command_line


@contextmanager
def reading(source: object, expected: str) -> Iterator[None]:
    """Name `source` in whatever goes wrong while its parsed content is interpreted."""
    try:
        yield
    except ParksightError as error:
        if not str(error).startswith(str(source)):
            error.args = (f"{source}: {error}",)
        raise
    except KeyError as error:
        raise ParksightError(f"{source}: not {expected}: {error} is missing") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise ParksightError(f"{source}: not {expected}: {error}") from error


def some_of(names: Iterable[object], most: int = 8) -> str:
    """List the first few names, for a message that must stay readable."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise ParksightError(
            f"{purpose} needs the '{extra}' extra: in Parksight's folder, "
            f'run pip install ".[{extra}]"'
        )
