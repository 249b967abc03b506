"""Who may talk to the server."""

import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Sequence

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from parksight.web.sign_in import FORM_STYLE_SOURCE, SignIn

MAX_UPLOAD_BYTES = 64 << 20
MAX_JSON_BYTES = 4 << 20
_UPLOAD_PATH = re.compile(r"(/cameras/.+)?/api/(pictures/|imports)")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    f"style-src 'self' {FORM_STYLE_SOURCE}; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _ip(host)
    return address.is_loopback if address else host.lower() == "localhost"


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)


class Guard:
    """Checks the Host (against DNS rebinding), the Origin, the body's size and the token."""

    def __init__(self, token: str | None, hosts: Sequence[str]) -> None:
        machine = socket.gethostname()
        own_names = [machine, f"{machine}.local"] if token else []
        self._hosts = {name.lower() for name in (*hosts, *own_names)}
        self._sign_in = SignIn(token) if token else None

    async def _answer_early(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (is_loopback(name) or name in self._hosts or (self._sign_in and _ip(name))):
            return refusal(400, "unknown Host; name this machine with --allow-host")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "requests from another Origin are refused")
        if "transfer-encoding" in request.headers:
            return refusal(411, "a request must state its Content-Length")
        limit = MAX_UPLOAD_BYTES if _UPLOAD_PATH.match(request.url.path) else MAX_JSON_BYTES
        if int(request.headers.get("content-length", 0)) > limit:
            return refusal(413, f"that is over the limit of {limit >> 20} MB")
        return await self._sign_in.answer(request) if self._sign_in else None

    async def __call__(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await self._answer_early(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response
