"""What every request meets first: health, the check of its key, and a count."""

import logging
from time import perf_counter

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from affinet.server.keys import Access, Keys
from affinet.server.limits import busy
from affinet.server.logs import log
from affinet.server.metrics import Metrics
from affinet.server.operations import OPERATIONS
from affinet.server.shapes import Health
from affinet.server.wire import answer, refusal

_HEALTH = {"/health": Health("live"), "/health/live": Health("live"), "/health/ready": Health("ready")}
_PAGES, _STATIC = ("/", "/docs"), "/static/"
_METHODS = ("GET", "HEAD", "POST", "DELETE")
_ACCESS = {(operation.method, operation.path): operation.access for operation in OPERATIONS}
_HEADERS = [(b"x-content-type-options", b"nosniff")]
_PRIVATE = [(b"cache-control", b"no-store")]


class Guard:
    """Until `open`, only liveness answers."""

    def __init__(self, metrics: Metrics, access_log: bool) -> None:
        self._metrics, self._access_log = metrics, access_log
        self._app: Starlette | None = None
        self._keys, self._routes = Keys(), set(_HEALTH)

    def open(self, app: Starlette, keys: Keys) -> None:
        self._routes = self._routes | {route.path for route in app.routes if isinstance(route, Route)}
        self._keys = keys
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, needed = perf_counter(), 500, _needed(scope["method"], scope["path"])

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, *(_PRIVATE if needed else ())]
            await send(message)

        try:
            await self._responder(scope, needed)(scope, receive, sending)
        finally:
            self._record(scope, status, perf_counter() - started)

    def _responder(self, scope: Scope, needed: Access) -> ASGIApp:
        health = _HEALTH.get(scope["path"])
        if self._app is None and health != Health("live"):
            return refusal(busy("the server is starting"))
        if health or self._app is None:
            return _health(scope["method"], health)
        given = self._keys.access(dict(scope["headers"]).get(b"authorization", b""))
        if given >= needed:
            return self._app
        if given is Access.READ:
            return refusal(HTTPException(403, "this key only reads: use the API key"))
        complaint = 'the key is missing or wrong: send the header "Authorization: Bearer KEY"'
        return refusal(HTTPException(401, complaint, {"WWW-Authenticate": "Bearer"}))

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        path, method = scope["path"], scope["method"] if scope["method"] in _METHODS else "other"
        route = path if path in self._routes else _STATIC if path.startswith(_STATIC) else "other"
        self._metrics.answered(method, route, status, seconds)
        if self._access_log or (status >= 400 and path not in _HEALTH):
            level, ms = logging.WARNING if status >= 500 else logging.INFO, round(1e3 * seconds, 2)
            client = scope["client"] and scope["client"][0]
            log("request", level, method=method, route=route, status=status, ms=ms, client=client)


def _needed(method: str, path: str) -> Access:
    """A route that nobody listed needs a key: either one to read, and the API key for any other method."""
    if method not in ("GET", "HEAD"):
        return _ACCESS.get((method, path), Access.FULL)
    if path in _PAGES or path.startswith(_STATIC):
        return Access.PUBLIC
    return _ACCESS.get(("GET", path), Access.READ)


def _health(method: str, health: Health | None) -> Response:
    if method in ("GET", "HEAD"):
        return answer(health)
    return refusal(HTTPException(405, headers={"Allow": "GET, HEAD"}))
