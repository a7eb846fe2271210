"""What the page can ask. It names an item by its position in the run, and never by a path."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from clust.errors import InputError
from clust.server.session import Session
from clust.server.showing import SIDES

_LONGEST_QUERY = 1000
#: What each field of a request may be. A list holds whole numbers.
_FIELDS: dict[str, tuple[type, ...]] = {
    "version": (int,),
    "action": (str,),
    "cluster": (int,),
    "clusters": (list,),
    "items": (list,),
    "to": (int, str, type(None)),
    "name": (str,),
    "text": (str,),
}


def build_app(session: Session, token: str) -> Starlette:
    def item_of(request: Request) -> int:
        if (item := request.path_params["item"]) >= len(session.showing):
            raise HTTPException(404, "The run has no such item.")
        return item

    def page(_: Request) -> Response:
        return HTMLResponse(session.page())

    def details(request: Request) -> Response:
        return JSONResponse(session.showing.details(item_of(request)))

    def picture(request: Request) -> Response:
        size = request.path_params["size"]
        if size in ("small", *SIDES) and (jpeg := session.showing.picture(item_of(request), size)):
            return Response(jpeg, 200, {"Cache-Control": "private, max-age=86400"}, "image/jpeg")
        raise HTTPException(404, "There is no such picture.")

    def found(search: Callable[[str], list[int]], asked: dict[str, Any]) -> dict[str, Any]:
        return {"items": search(asked["text"][:_LONGEST_QUERY])}

    routes = [
        Route("/", page),
        Route("/items/{item:int}", details),
        Route("/items/{item:int}/{size}.jpg", picture),
        _posted("/find", lambda asked: found(session.showing.find, asked)),
        _posted("/meaning", lambda asked: found(session.showing.find_by_meaning, asked)),
        _posted("/grouping", lambda asked: session.news(asked["version"])),
        _posted("/edit", session.edit),
        _posted("/followers", lambda _: session.followers()),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers={InputError: _refusal, OSError: _refusal},
    )


class _Fields(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise InputError(f"The request lacks {key!r}.")


def _posted(path: str, answer: Callable[[dict[str, Any]], dict[str, Any]]) -> Route:
    def respond(body: bytes) -> Response:
        return JSONResponse(answer(_checked(body)))

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(respond, await request.body())

    return Route(path, endpoint, methods=["POST"])


def _checked(body: bytes) -> _Fields:
    try:
        fields = _Fields(json.loads(body).items())
        json.dumps(fields, ensure_ascii=False).encode()
    except (ValueError, AttributeError, RecursionError):
        raise InputError("The request is not a JSON object in Unicode.") from None
    for key, value in fields.items():
        is_list = type(value) is list
        if type(value) not in _FIELDS.get(key, ()) or (is_list and {*map(type, value)} - {int}):
            raise InputError(f"The request's {key!r} is not understood.")
    return fields


def _refusal(_: Request, error: Exception) -> Response:
    text = str(error).encode(errors="backslashreplace")
    return PlainTextResponse(text, 400 if isinstance(error, InputError) else 500)
