"""The finder's model card."""

from dataclasses import dataclass
from typing import ClassVar

from parksight_core.cards import Card


@dataclass(frozen=True, kw_only=True)
class FinderCard(Card):
    task: ClassVar[str] = "finding spaces"

    trained_on: list[str]
