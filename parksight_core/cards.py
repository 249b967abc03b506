"""A model's card: what it takes and gives. Each task has a subclass with its own fields."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

MODEL_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Card:
    """Every model takes square RGB pictures of `input_size`, and gives `outputs` as channels.

    `features` names a layer whose output the LiteRT file gives as well, second.
    """

    task: ClassVar[str]
    input_name: ClassVar[str] = "images"

    input_size: int
    outputs: list[str]
    int8: bool = False
    features: str | None = None

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        return cls(**{f.name: document[f.name] for f in fields(cls) if f.name in document})

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            **asdict(self),
            "version": MODEL_VERSION,
            "input": "uint8 RGB; scaled inside the model",
        }
