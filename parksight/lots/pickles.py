"""The plain data in a pickle, read from its listing. Nothing is unpickled, imported or called."""

import pickletools
from pathlib import Path
from typing import Any

from parksight_core.errors import ParksightError
from parksight_core.files import read_bytes
from parksight_core.limits import MAX_LIST_BYTES

_VALUES = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_COUNTS = {
    **{"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3},
    **{"EMPTY_LIST": 0, "APPEND": 1, "EMPTY_DICT": 0, "SETITEM": 2},
}
_UP_TO_MARK = {"TUPLE", "LIST", "APPENDS", "DICT", "SETITEMS"}
_MOST_VALUES = 1_000_000


def is_pickle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3).startswith((b"\x80", b"(lp", b"(dp"))


def _check_size(data: Any) -> None:
    """A pickle can refer to one list many times, and so be far larger than its file."""
    count, waiting = 0, [data]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | dict):
            waiting += item.values() if isinstance(item, dict) else item
            count += len(item)
        if count > _MOST_VALUES:
            raise ParksightError(f"it holds over {_MOST_VALUES:,} values")


def _build(name: str, items: list[Any], stack: list[Any]) -> None:
    if name.startswith("APPEND"):
        stack[-1].extend(items)
    elif name.startswith("SETITEM"):
        stack[-1].update(zip(items[::2], items[1::2], strict=True))
    elif name.endswith("DICT"):
        stack.append(dict(zip(items[::2], items[1::2], strict=True)))
    else:
        stack.append(items)


def load_plain_data(path: Path) -> Any:
    """Numbers, text, lists and dictionaries. Tuples become lists."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(read_bytes(path, MAX_LIST_BYTES)):
        name = opcode.name
        if name in _VALUES or name in _CONSTANTS:
            stack.append(_CONSTANTS.get(name, argument))
        elif name == "MARK":
            marks.append(len(stack))
        elif name in _COUNTS or name in _UP_TO_MARK:
            start = marks.pop() if name in _UP_TO_MARK else len(stack) - _COUNTS[name]
            items, stack[start:] = stack[start:], []
            _build(name, items, stack)
        elif name in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ParksightError(
                "this pickle holds objects, such as NumPy's, and those are never loaded; have the "
                "program that made it save plain lists, with json.dump(array.tolist(), file)"
            )
    _check_size(stack[-1])
    return stack[-1]
