"""The dashboard: one page, its static files, and the map that it draws."""

import asyncio
from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from affinet.recommender import Recommender
from affinet.server.dashboard.atlas import Atlas
from affinet.server.shapes import Nothing
from affinet.server.wire import answer, from_query

_HERE = Path(__file__).parent
# Trusted Types with no policy make the browser refuse any string that is assigned as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache"}


def routes(recommender: Recommender) -> list[BaseRoute]:
    atlas, turn = Atlas(recommender), asyncio.Lock()

    async def page(_: Request) -> Response:
        return FileResponse(_HERE / "index.html", headers=_HEADERS)

    async def draw(request: Request) -> Response:
        from_query(request.scope["query_string"], Nothing)
        async with turn:  # Those who wait get the map that is being drawn.
            return answer(await asyncio.to_thread(atlas.current))

    static = Mount("/static/dashboard", StaticFiles(directory=_HERE / "static"))
    return [Route("/", page), Route("/v1/map", draw), static]
