"""Who may talk to the server."""

import ipaddress
import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

MAX_UPLOAD_BYTES = 64 << 20
MAX_JSON_BYTES = 4 << 20
_COOKIE = "parksight_token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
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
    """Checks the Host (against DNS rebinding), the Origin, the token and the body's size."""

    def __init__(self, token: str | None, hosts: Sequence[str]) -> None:
        machine = socket.gethostname()
        own_names = [machine, f"{machine}.local"] if token else []
        self._token, self._hosts = token, {name.lower() for name in (*hosts, *own_names)}

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), (self._token or "").encode())

    def _answer_early(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (is_loopback(name) or name in self._hosts or (self._token and _ip(name))):
            return refusal(400, "unknown Host; name this machine with --allow-host")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return refusal(403, "requests from another Origin are refused")
        if self._token:
            if request.url.path == "/" and self._is_token(request.query_params.get("token", "")):
                # Trade the token in the address for a cookie, which stays out of the history.
                redirect = RedirectResponse("/", 303)
                redirect.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
                return redirect
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            if not (self._is_token(bearer) or self._is_token(request.cookies.get(_COOKIE, ""))):
                return refusal(401, "open /?token=..., or send 'Authorization: Bearer ...'")
        if "transfer-encoding" in request.headers:
            return refusal(411, "a request must state its Content-Length")
        limit = (
            MAX_UPLOAD_BYTES if request.url.path.startswith("/api/pictures/") else MAX_JSON_BYTES
        )
        if int(request.headers.get("content-length", 0)) > limit:
            return refusal(413, f"that is over the limit of {limit >> 20} MB")
        return None

    async def __call__(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._answer_early(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response
