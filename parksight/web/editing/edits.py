"""The kinds of edit, as the page sends them. In each, None stands for "not there"."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from parksight_core.limits import MAX_COORDINATE, MAX_POINT_PAIRS, MAX_SPACES

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Point = tuple[Coordinate, Coordinate]
Pair = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
PictureToken = Annotated[str, Field(pattern=r"^(none|[0-9a-f]{16})-[1-9]\d{0,4}x[1-9]\d{0,4}$")]
SatelliteToken = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
_Position = Annotated[int | None, Field(ge=0, description="Where in the list; last otherwise.")]
_Triple = Annotated[list[Coordinate], Field(min_length=3, max_length=3)]


class SpaceEdit(BaseModel):
    what: Literal["space"] = "space"
    identity: str = Field(min_length=1)
    before: dict[str, Any] | None = Field(default=None, description="The space as in a lot file.")
    after: dict[str, Any] | None = None
    picture: PictureToken | None = Field(
        default=None, description="Whose pixels the corners are in."
    )
    index: _Position = None
    new: bool = Field(
        default=False, description="Leave the space out if one is marked there already."
    )


class PairEdit(BaseModel):
    what: Literal["pair"] = "pair"
    before: Pair | None = None
    after: Pair | None = None
    picture: PictureToken | None = None
    satellite: SatelliteToken | None = None
    index: _Position = None


class LeftOutEdit(BaseModel):
    """A spot in the satellite image. A proposed space that covers it is not wanted."""

    what: Literal["left_out"] = "left_out"
    before: Point | None = None
    after: Point | None = None
    satellite: SatelliteToken | None = None
    index: _Position = None


class ScaleEdit(BaseModel):
    """The metres per pixel that someone gave for the satellite image."""

    what: Literal["scale"] = "scale"
    before: float | None = None
    after: float | None = None
    satellite: SatelliteToken | None = None


class SatelliteEdit(BaseModel):
    what: Literal["satellite"] = "satellite"
    before: SatelliteToken | None = None
    after: SatelliteToken | None = None


class PlacedPicture(BaseModel):
    """`matrix` maps some common plane to this picture; None if the two show different places."""

    token: PictureToken
    matrix: list[_Triple] | None = Field(default=None, min_length=3, max_length=3)


class CameraEdit(BaseModel):
    """Another picture to mark on. The spaces and pairs move with it."""

    what: Literal["camera"] = "camera"
    before: PlacedPicture | None = None
    after: PlacedPicture


Edit = SpaceEdit | PairEdit | LeftOutEdit | ScaleEdit | SatelliteEdit | CameraEdit


class Change(BaseModel):
    """One step, such as a drag or an Accept. Sent again with the same id, it is made only once."""

    id: str = Field(min_length=1, max_length=64)
    edits: list[Annotated[Edit, Field(discriminator="what")]] = Field(
        max_length=2 * MAX_SPACES + 4 * MAX_POINT_PAIRS
    )


class Outcome(BaseModel):
    """`made` has, for each edit sent, that edit as it was made, or None if it was not."""

    made: list[Edit | None]
    refusals: list[str]
    already_marked: int = 0
