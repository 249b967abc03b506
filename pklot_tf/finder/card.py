"""The finder's model card, and where the bundled finder lies."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from parksight_core.cards import Card

BUNDLED_RUN = Path(__file__).parent / "bundled"


@dataclass(frozen=True, kw_only=True)
class FinderCard(Card):
    task: ClassVar[str] = "finding spaces"

    trained_on: list[str]
