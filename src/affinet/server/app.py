"""Routes: the table of operations, the documentation, and what becomes of errors."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from affinet.base.errors import DiskFullError, InputError, StoreError
from affinet.server import dashboard
from affinet.server.keys import Access
from affinet.server.logs import log
from affinet.server.openapi import document
from affinet.server.operations import OPERATIONS, Operation
from affinet.server.service import Service
from affinet.server.wire import answer, from_query, read_body, refusal
from affinet.store.log import UnsettledError

_STORE_STATUS: dict[type, int] = {DiskFullError: 507, UnsettledError: 504}
_DOCS = Path(__file__).parent / "docs"
_DOCS_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}


def application(service: Service) -> Starlette:
    """It checks no keys: the guard in front of it does."""
    by_path: dict[str, dict[str, Operation]] = defaultdict(dict)
    for operation in OPERATIONS:
        by_path[operation.path][operation.method] = operation
    openapi = document()

    async def describe(_: Request) -> Response:
        return answer(openapi)

    async def docs(_: Request) -> Response:
        return FileResponse(_DOCS / "index.html", headers=_DOCS_POLICY)

    routes: list[BaseRoute] = [
        *(_route(service, path, operations) for path, operations in by_path.items()),
        Route("/openapi.json", describe),
        Route("/docs", docs),
        Mount("/static/docs", StaticFiles(directory=_DOCS)),
        *dashboard.routes(),
    ]
    handlers = dict.fromkeys((HTTPException, InputError, ClientDisconnect, Exception), _refuse)
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.router.redirect_slashes = False
    return app


def _route(service: Service, path: str, operations: dict[str, Operation]) -> Route:
    async def endpoint(request: Request) -> Response:
        result = await _call(
            service, operations["GET" if request.method == "HEAD" else request.method], request
        )
        return result if isinstance(result, Response) else answer(result)

    return Route(path, endpoint, methods=list(operations))


async def _call(service: Service, operation: Operation, request: Request) -> Any:
    query = from_query(request.scope["query_string"], operation.query)
    if not operation.body:
        return await operation.handle(service, query)
    room = service.write_bytes if operation.access is Access.FULL else service.read_bytes
    with room.share() as take:
        return await operation.handle(service, query, await read_body(request, service.limits, take))


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error)
    if isinstance(error, StoreError):
        log(str(error), logging.ERROR)
        status = _STORE_STATUS.get(type(error), 503)
        return refusal(HTTPException(status, str(error), {"Retry-After": "1"} if status == 503 else None))
    if isinstance(error, InputError):
        return refusal(HTTPException(400, str(error)))
    if isinstance(error, ClientDisconnect):
        return refusal(HTTPException(400, "the connection closed before the body ended"))
    return refusal(HTTPException(500, "an internal error: see the server's log"))
