"""YAML, as DetectParking and its many copies write it."""

from pathlib import Path
from typing import Any

import yaml

from parksight.lots.documents import DEEPEST
from parksight_core.errors import ParksightError
from parksight_core.files import read_text
from parksight_core.limits import MAX_LIST_BYTES


def _check(text: str) -> None:
    """Before anything is built: aliases can blow a small file up, and depth can end the process."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent) or depth > DEEPEST:
            raise ParksightError(
                "YAML with aliases or deep nesting is not accepted; save it as JSON instead"
            )


def load_yaml(path: Path) -> Any:
    text = read_text(path, MAX_LIST_BYTES).removeprefix("%YAML:1.0")  # OpenCV's own first line
    try:
        _check(text)
        return yaml.load(text, yaml.CBaseLoader)  # all text: the id 010 must not become 8
    except yaml.YAMLError as error:
        raise ParksightError(f"not valid YAML: {error}") from error
