"""Put the pages, the API and their guard together, and listen."""

import re
import socket
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from parksight.site.editing import change_camera
from parksight.site.settings import SITE_FILE
from parksight.site.site_file import SiteFile
from parksight.web.guard import Guard, is_loopback, refusal
from parksight.web.routes import (
    cameras,
    corrections,
    finder,
    frames,
    history,
    imports,
    labels,
    limits,
    links,
    lot,
    match,
    pictures,
    site,
    states,
)
from parksight.web.served_site import ServedSite
from parksight.web.workspace import Conflict
from parksight_core.errors import ParksightError

ROUTERS = (
    site,
    cameras,
    links,
    lot,
    pictures,
    frames,
    imports,
    match,
    finder,
    labels,
    corrections,
    states,
    history,
    limits,
)
_STATIC = Path(__file__).parent / "static"
_CAMERA_PATH = re.compile(r"/cameras/([^/]+)(/.*)?")


class _CameraPrefix:
    """Serves everything under /cameras/NAME/ as well, for that camera."""

    def __init__(self, app: ASGIApp, served: ServedSite) -> None:
        self._app, self._served = app, served

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The raw path, in which a slash inside a name is still told from the others.
        found = _CAMERA_PATH.fullmatch(scope.get("raw_path", b"").decode("latin-1"))
        app = self._app
        if found and unquote(found[1]) not in self._served.state.cameras:
            app = refusal(404, "the site has no such camera")
        elif found and not found[2]:
            app = RedirectResponse(f"{found[0]}/")
        elif found:
            scope = {**scope, "camera": unquote(found[1]), "path": unquote(found[2])}
        await app(scope, receive, send)


def open_site(
    folder: Path,
    camera: str | None = None,
    for_cameras: Mapping[str, Any] | None = None,
    for_site: Mapping[str, Any] | None = None,
) -> ServedSite:
    """`camera` is a new address for the site's only camera."""
    folder.mkdir(parents=True, exist_ok=True)
    defaults = {"history": "history.sqlite"}
    served = ServedSite(SiteFile(folder.resolve() / SITE_FILE, defaults, for_cameras, for_site))
    if camera:
        if served.default_camera is None:
            raise ParksightError(f"this site's cameras have their addresses in {SITE_FILE}")
        change_camera(served.file, served.default_camera, camera, {}, from_page=False)
    return served


def create_app(
    folder_or_site: Path | ServedSite, token: str | None = None, hosts: Sequence[str] = ()
) -> FastAPI:
    """The site is watched for as long as the app runs."""
    served = open_site(folder_or_site) if isinstance(folder_or_site, Path) else folder_or_site

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with served.running():
            yield

    def explain(_: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):  # without the input, which may be a password
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            return refusal(422, "; ".join(faults))
        return refusal(409 if isinstance(error, Conflict) else 400, served.shortened(str(error)))

    # FastAPI's own documentation pages would load scripts from the internet.
    app = FastAPI(title="Parksight", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.site = served
    app.add_middleware(_CameraPrefix, served=served)
    app.middleware("http")(Guard(token, hosts))
    for kind in (ParksightError, RequestValidationError):
        app.add_exception_handler(kind, explain)
    for routes in ROUTERS:
        app.include_router(routes.router)

    @app.get("/", include_in_schema=False)
    def first_page(request: Request) -> Response:
        is_for_a_camera = "camera" in request.scope or served.is_one_workspace
        return FileResponse(_STATIC / ("index.html" if is_for_a_camera else "home.html"))

    app.mount("/", StaticFiles(directory=_STATIC, html=True))
    return app


@contextmanager
def listening(
    host: str, port: int, token: str | None, hosts: Sequence[str]
) -> Iterator[tuple[socket.socket, str]]:
    """The socket, and its address for a browser."""
    if not token and not (is_loopback(host) and all(map(is_loopback, hosts))):
        raise ParksightError("beyond loopback a token is needed: set PARKSIGHT_TOKEN, or --token")
    if token and not re.fullmatch(r"[\w.~-]{8,}", token, re.ASCII):
        raise ParksightError("the token must be 8 or more letters, digits, or any of _ . ~ -")
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise ParksightError(
            f"cannot listen on {host}:{port}: {error.strerror}; try --port"
        ) from error
    with listener:
        yield listener, f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}/"


def run_server(app: FastAPI, listener: socket.socket) -> None:
    # No access log: it would record the token.
    config = uvicorn.Config(
        app, lifespan="on", log_level="warning", access_log=False, timeout_graceful_shutdown=3
    )
    uvicorn.Server(config).run([listener])
