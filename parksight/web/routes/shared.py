"""What every route takes: the camera's session, a revision, coordinates."""

from typing import Annotated

from fastapi import Depends, Header, Request
from pydantic import Field

from parksight.web.session import Session
from parksight_core.limits import MAX_COORDINATE


def _session(request: Request) -> Session:
    return request.app.state.session


Current = Annotated[Session, Depends(_session)]


Revision = Annotated[str | None, Header(alias="If-Match", description="The revision last read.")]


Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


Point = tuple[Coordinate, Coordinate]
