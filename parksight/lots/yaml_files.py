"""YAML lists of spaces."""

from pathlib import Path

import yaml

from parksight.lots.found import Found
from parksight_core.errors import ParksightError
from parksight_core.files import read_text
from parksight_core.limits import MAX_LIST_BYTES
from parksight_core.lots import Space, check_space_count

_DEEPEST_YAML = 10


def _check_yaml(text: str) -> None:
    """Before anything is built: aliases can blow a small file up, and depth can end the process."""
    depth = spaces = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        spaces += isinstance(event, yaml.MappingStartEvent)
        if isinstance(event, yaml.AliasEvent) or depth > _DEEPEST_YAML:
            raise ParksightError("YAML with aliases or deep nesting is not accepted")
    check_space_count(spaces)


def read_yaml(path: Path) -> Found:
    text = read_text(path, MAX_LIST_BYTES)
    try:
        _check_yaml(text)
        entries = yaml.load(text, yaml.CBaseLoader) or []  # all text: the id 010 must not become 8
    except yaml.YAMLError as error:
        raise ParksightError(f"not valid YAML: {error}") from error
    return Found([Space.marked(e["id"], "polygon", e["coordinates"]) for e in entries])
