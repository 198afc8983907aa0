"""The dashboard: one page, its static files, and the map that it draws."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

_HERE = Path(__file__).parent
# Trusted Types with no policy make the browser refuse any string that is assigned as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache"}


def routes() -> list[BaseRoute]:
    async def page(_: Request) -> Response:
        return FileResponse(_HERE / "index.html", headers=_HEADERS)

    return [Route("/", page), Mount("/static/dashboard", StaticFiles(directory=_HERE / "static"))]
