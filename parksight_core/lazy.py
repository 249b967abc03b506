"""Public names that are imported on first use, so that importing their package costs nothing."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def imported_on_use(package: str, **modules: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, from each public name and the module that defines it."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)

    return find
