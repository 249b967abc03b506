"""What routes take: the site, one camera's session, a revision."""

from typing import Annotated

from fastapi import Depends, Header, HTTPException, Request

from parksight.web.served_site import ServedSite
from parksight.web.session import Session


async def _site(request: Request) -> ServedSite:
    return request.app.state.site


CurrentSite = Annotated[ServedSite, Depends(_site)]


def _session(request: Request, site: CurrentSite) -> Session:
    name = request.scope.get("camera") or site.default_camera
    if name is None:
        raise HTTPException(404, "say which camera: put /cameras/NAME before this address")
    return site.session(name)


Current = Annotated[Session, Depends(_session)]
Revision = Annotated[str | None, Header(alias="If-Match", description="The revision last read.")]
