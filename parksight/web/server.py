"""Put the page, the API and their guard together, and listen."""

import re
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from parksight.live.streams import Stream, is_stream
from parksight.web.guard import Guard, is_loopback, refusal
from parksight.web.routes import labels, lot, match, pictures, states
from parksight.web.session import Session
from parksight.web.workspace import Conflict, Workspace
from parksight_core.errors import ParksightError


def create_app(
    folder: Path, token: str | None = None, hosts: Sequence[str] = (), camera: str | None = None
) -> FastAPI:
    session = Session(Workspace(folder), camera)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        session.close()

    def explain(_: Request, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):  # without the input, which may be a password
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            return refusal(422, "; ".join(faults))
        message = str(error).replace(f"{session.workspace.folder}/", "")
        return refusal(409 if isinstance(error, Conflict) else 400, message)

    # FastAPI's own documentation pages would load scripts from the internet.
    app = FastAPI(title="Parksight", docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.session = session
    app.middleware("http")(Guard(token, hosts))
    for kind in (ParksightError, RequestValidationError):
        app.add_exception_handler(kind, explain)
    for routes in (lot, pictures, match, labels, states):
        app.include_router(routes.router)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def serve(
    workspace: Path,
    host: str,
    port: int,
    token: str | None,
    hosts: Sequence[str],
    camera: str | None,
    announce: Callable[[str], object],
) -> None:
    if not token and not (is_loopback(host) and all(map(is_loopback, hosts))):
        raise ParksightError("beyond loopback a token is needed: set PARKSIGHT_TOKEN, or --token")
    if token and not re.fullmatch(r"[\w.~-]{8,}", token, re.ASCII):
        raise ParksightError("the token must be 8 or more letters, digits, or any of _ . ~ -")
    if camera and not is_stream(camera):
        raise ParksightError("--camera takes rtsp://..., http://... or usb:0")
    if camera:
        Stream(camera)  # checks the address, without connecting
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise ParksightError(
            f"cannot listen on {host}:{port}: {error.strerror}; try --port"
        ) from error
    with listener:
        app = create_app(workspace, token, [*hosts, host], camera)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        announce(f"Open {address}" + "?token=YOUR_TOKEN" * bool(token))
        # No access log: it would record the token.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, timeout_graceful_shutdown=3
        )
        uvicorn.Server(config).run([listener])
