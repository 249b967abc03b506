"""The token: given in a header, or traded once for a lasting cookie."""

import base64
import hashlib
import hmac
import re
from pathlib import Path
from urllib.parse import parse_qsl, quote

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

_TEMPLATES = Path(__file__).parent / "templates"
_STYLE = (_TEMPLATES / "sign_in.css").read_text()
_FORM = jinja2.Template((_TEMPLATES / "sign_in.html").read_text(), autoescape=True)
# The form carries its own style, so that no file need be served without the token.
FORM_STYLE_SOURCE = (
    f"'sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}'"
)
_COOKIE_LASTS_S = 400 * 24 * 3600  # the longest that browsers allow
_LOCAL_PATH = re.compile(r"/(?!/)[\w/%.~-]*", re.ASCII)


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _form(next_path: str, refused: bool) -> Response:
    return HTMLResponse(_FORM.render(style=_STYLE, next=next_path, refused=refused), 401)


class SignIn:
    def __init__(self, token: str) -> None:
        self._token = token
        # Cookies ignore ports, so each token needs a cookie of its own name.
        digest = hmac.digest(token.encode(), b"parksight cookie", "sha256").hex()
        self._cookie_name, self._cookie_value = f"parksight_{digest[:8]}", digest[8:]

    async def answer(self, request: Request) -> Response | None:
        """None for a request that may go on."""
        path = request.scope["raw_path"].decode("latin-1")
        if request.method == "POST" and path == "/sign-in":
            fields = dict(parse_qsl((await request.body()).decode("latin-1")))
            return self._trade(request, fields.get("token", "").strip(), fields.get("next", "/"))
        is_page = request.method == "GET" and path.endswith(("/", ".html"))
        if is_page and "token" in request.query_params:
            # A cookie stays out of the browser's history.
            return self._trade(request, request.query_params["token"], path)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        cookie = request.cookies.get(self._cookie_name, "")
        if _is_same(bearer, self._token) or _is_same(cookie, self._cookie_value):
            return None
        if is_page or "text/html" in request.headers.get("accept", ""):
            return _form(path, refused=False)
        return JSONResponse({"detail": "sign in again, or send 'Authorization: Bearer ...'"}, 401)

    def _trade(self, request: Request, token: str, next_path: str) -> Response:
        if not _is_same(token, self._token):
            return _form(next_path, refused=True)
        next_path = quote(next_path, safe="/%")
        redirect = RedirectResponse(next_path if _LOCAL_PATH.fullmatch(next_path) else "/", 303)
        redirect.set_cookie(
            self._cookie_name,
            self._cookie_value,
            max_age=_COOKIE_LASTS_S,
            secure=request.url.scheme == "https",
            httponly=True,
            samesite="lax",
        )
        return redirect
