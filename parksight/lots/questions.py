"""What a file of marks can leave open, and the user's answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Literal

from parksight_core.arrays import Size
from parksight_core.errors import ParksightError, some_of

Parameter = Literal["picture", "picture_name", "categories", "box_wh", "layout"]


class Question(ParksightError):
    """The file can be read once `parameter` of `import_marks` is given."""

    def __init__(self, message: str, parameter: Parameter, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.parameter, self.choices = parameter, list(choices)


@dataclass(frozen=True)
class Answers:
    """`size_wh` is the size of the picture that was marked."""

    size_wh: Size | None
    picture_name: str | None
    categories: Sequence[str]
    box_wh: Size | None
    layout: str | None

    def picture_size(self) -> Size:
        if self.size_wh is None:
            raise Question("it records no image size; give the picture that was marked", "picture")
        return self.size_wh

    def pick_picture(self, names: list[str]) -> int:
        """Which of the pictures that a file covers is meant."""
        if not names:
            raise ParksightError("it lists no pictures")
        if len(names) == 1:
            return 0
        if self.picture_name in names:
            return names.index(self.picture_name)
        plain = [PureWindowsPath(name).name.lower() for name in names]
        wanted = (self.picture_name or "").lower()
        if plain.count(wanted) != 1:
            message = f"it covers {len(names)} pictures: {some_of(names, 3)}; pick one"
            raise Question(message, "picture_name", names)
        return plain.index(wanted)
