"""Lets through only the requests of the user's own page."""

from __future__ import annotations

import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: Room for moving two million items at once.
_MOST_BODY_BYTES = 16_000_000
#: Where no browser came up, the ticket must not stay good.
_TICKET_SECONDS = 120
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = "Open the whole address that clust view printed. It changes with every start."


class Guard:
    """The token is the path's first part. A cookie would also go to every other local port."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        self._ticket, self._ticket_ends = "", 0.0

    def new_ticket(self) -> str:
        """A path that leads to the page once: other users can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(24)
        self._ticket_ends = time.monotonic() + _TICKET_SECONDS
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        await (self._own_answer(scope) or self._app)(scope, receive, send_guarded)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers, first = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
        host, writes = headers.get("host", ""), scope["method"] not in ("GET", "HEAD")
        # Any port will do, so that one can be forwarded over SSH.
        name, _, port = host.partition(":")
        if name not in ("127.0.0.1", "localhost") or not (port or "0").isdecimal():
            return PlainTextResponse("This server answers only as 127.0.0.1 or localhost.", 403)
        if (writes or "origin" in headers) and headers.get("origin") != f"http://{host}":
            return PlainTextResponse("This server answers only its own page.", 403)
        if time.monotonic() < self._ticket_ends and _is_equal(first, self._ticket):
            self._ticket_ends = 0.0
            return RedirectResponse(f"/{self._token}/")
        if not _is_equal(first, self._token):
            return PlainTextResponse(_NO_TOKEN, 403)
        if writes and "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        if int(headers.get("content-length", 0)) > _MOST_BODY_BYTES:
            return PlainTextResponse("That is too many items at once. Merge the cluster.", 413)
        return None


def _is_equal(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)
