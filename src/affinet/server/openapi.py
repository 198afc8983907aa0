"""The OpenAPI document, from the table of operations."""

from importlib.metadata import version
from typing import Any

import msgspec

from affinet.server.keys import Access
from affinet.server.operations import OPERATIONS, Operation
from affinet.server.shapes import Health, Problem

_REFUSALS = {
    "400": "Bad input. Nothing changed.",
    "401": "The key is missing or wrong.",
    "431": "The address and headers are too long.",
    "503": "Starting, overloaded, or cut off from the shared log: try again.",
}
_OF_BODIES = {"408": "The body came too slowly.", "413": "The body is too long, or has too many rows."}
_OF_CHANGES = {
    "403": "The key only reads.",
    "429": "Too many writes are waiting: try again.",
    "504": "The shared log went away within a commit. The write may have been taken.",
    "507": "The disk is full. Nothing changed.",
}
_HEALTH = {"/health/live": "Whether the process answers", "/health/ready": "Whether it is ready to serve"}


def document() -> dict[str, Any]:
    kinds = [Problem, Health, *(kind for one in OPERATIONS for kind in (one.query, one.body, one.returns))]
    found, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(kinds, found, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for operation in OPERATIONS:
        parameters = _parameters(components[operation.query.__name__])
        described = _describe(operation, schemas) | {"parameters": parameters}
        paths.setdefault(operation.path, {})[operation.method.lower()] = described
    for path, summary in _HEALTH.items():
        responses = {"200": _content(schemas[Health], "Yes."), "503": _content(schemas[Problem], "No.")}
        paths[path] = {"get": _heading("GET", path, summary) | {"security": [], "responses": responses}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "affinet", "version": version("affinet")},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(operation: Operation, schemas: dict[Any, Any]) -> dict[str, Any]:
    changes = operation.access is Access.FULL
    refusals = _REFUSALS | (_OF_BODIES if operation.body else {}) | (_OF_CHANGES if changes else {})
    form = "text/plain" if operation.returns is str else "application/json"
    responses = {str(operation.status): _content(schemas[operation.returns], "The answer.", form)}
    responses |= {status: _content(schemas[Problem], refusals[status]) for status in sorted(refusals)}
    described = _heading(operation.method, operation.path, operation.summary) | {
        "description": "Needs the API key." if changes else "Either key will do.",
        "responses": responses,
    }
    if operation.body:
        content = {"schema": schemas[operation.body], "example": operation.example}
        described["requestBody"] = {"required": True, "content": {"application/json": content}}
    return described


def _heading(method: str, path: str, summary: str) -> dict[str, Any]:
    return {"operationId": method.lower() + path.removeprefix("/v1").replace("/", "_"), "summary": summary}


def _content(schema: Any, description: str, form: str = "application/json") -> dict[str, Any]:
    return {"description": description, "content": {form: {"schema": schema}}}


def _parameters(query: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "query", "required": name in query["required"], "schema": _as_text(schema)}
        | ({"description": schema["description"]} if "description" in schema else {})
        for name, schema in query["properties"].items()
    ]


def _as_text(schema: dict[str, Any]) -> dict[str, Any]:
    """A query string has no null, and its ids and times are strings."""
    if "anyOf" in schema:
        return _as_text(next(one for one in schema["anyOf"] if one["type"] in ("string", "array")))
    return schema | {"items": _as_text(schema["items"])} if "items" in schema else schema
