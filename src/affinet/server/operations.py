"""The API, as one table. Routes, access and the OpenAPI document all come from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

import msgspec
from msgspec.structs import asdict
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from affinet.base.errors import InputError
from affinet.events import as_ids
from affinet.recommender import Side
from affinet.results import Recommendation
from affinet.server import shapes
from affinet.server.dashboard.atlas import Map
from affinet.server.keys import Access
from affinet.server.limits import MAX_ANSWER_BYTES, MAX_FILTERED, MAX_RESULTS
from affinet.server.service import Service
from affinet.server.wire import answer, from_body, tables_in
from affinet.store.entries import Reject

_TURN_SECONDS = 0.002  # that a long list of users is served before other requests get their turn


@dataclass(frozen=True)
class Operation:
    """`handle` takes the service and the decoded query; with a `body`, it takes the body's bytes too."""

    method: str
    path: str
    summary: str
    handle: Callable[..., Awaitable[Any]]
    returns: Any
    query: Any = shapes.Nothing
    body: Any = None
    access: Access = Access.READ
    status: int = 200
    example: Any = None  # of a body


async def _write(table: str, service: Service, query: shapes.Learning, body: bytearray) -> Any:
    return await service.write(partial(tables_in, body, table), query.learn)


async def _delete(action: str, service: Service, query: shapes.OneUser | shapes.OneItem) -> Any:
    return await service.write(lambda: {"actions": [{"action": action, **asdict(query)}]})


def _recommending(service: Service, side: Side) -> Callable[..., list[Recommendation]]:
    return service.recommender.recommend if side == "items" else service.recommender.recommend_users


async def _recommend(side: Side, service: Service, wanted: shapes.Strict) -> Any:
    found = await service.reads.run(_recommending(service, side), **asdict(wanted))
    service.metrics.recommended(1)
    return found


async def _recommend_many(side: Side, service: Service, wanted: shapes.Strict) -> Any:
    filters, ask = asdict(wanted), _recommending(service, side)
    user_ids, found = as_ids(filters.pop("user_ids"), "user_ids"), list[msgspec.Raw]()
    if len(user_ids) * filters["n"] > MAX_RESULTS:
        raise InputError(f"user_ids times n is more than {MAX_RESULTS:,}: ask in parts")
    if (
        len(user_ids) * sum(len(ids) for ids in filters.values() if isinstance(ids, list | tuple))
        > MAX_FILTERED
    ):
        raise InputError(f"user_ids times the filters' lengths is more than {MAX_FILTERED:,}: ask in parts")

    def take_turn() -> None:
        end = monotonic() + _TURN_SECONDS
        for user_id in user_ids[len(found) :]:  # encoded as they come, which takes far less memory
            found.append(msgspec.Raw(msgspec.json.encode(shapes.UserList(user_id, ask(user_id, **filters)))))
            if monotonic() > end:
                break

    while len(found) < len(user_ids):
        await service.reads.run(take_turn)
    service.metrics.recommended(len(found))
    return found


async def _similar(side: Side, service: Service, wanted: shapes.Strict) -> Any:
    ask: Any = service.recommender.similar_items if side == "items" else service.recommender.similar_users
    return await service.reads.run(ask, **asdict(wanted))


async def _history(service: Service, wanted: shapes.HistoryWanted) -> Any:
    return await service.slow_reads.run(service.recommender.history, wanted.user_id, wanted.n)


async def _items(service: Service, wanted: shapes.SomeItems) -> Any:
    def look_up() -> list[msgspec.Raw]:
        found, size = [], 0
        for item_id in wanted.item_id:
            found.append(msgspec.Raw(msgspec.json.encode(service.recommender.items([item_id])[0])))
            if (size := size + len(found[-1])) > MAX_ANSWER_BYTES and len(found) > 1:
                raise InputError(f"item_id names more than {MAX_ANSWER_BYTES:,} bytes of items: ask in parts")
        return found

    return await service.slow_reads.run(look_up)


async def _vectors(side: Side, service: Service, wanted: shapes.SomeUsers | shapes.SomeItems) -> Any:
    ids = as_ids(wanted.user_id if isinstance(wanted, shapes.SomeUsers) else wanted.item_id, side)

    def look_up() -> list[shapes.Vector | None]:
        known, rows = service.recommender.embeddings(side, ids)
        vectors = dict(zip(known, rows.tolist(), strict=True))
        return [shapes.Vector(id_, vectors[id_]) if id_ in vectors else None for id_ in ids]

    return await service.slow_reads.run(look_up)


async def _map(service: Service, _: shapes.Nothing) -> Any:
    return await service.drawings.run(service.atlas.current)


async def _export(service: Service, wanted: shapes.OneUser) -> Any:
    return await service.log_reads.run(service.recommender.export_user, wanted.user_id)


async def _set_aside(service: Service, wanted: shapes.Latest) -> Any:
    log = service.keeper.current.opened().log
    found = await service.log_reads.run(lambda: log.rejects(log.last, wanted.n))

    def shown(one: Reject) -> shapes.SetAside:
        body = None if one.body is None else one.body.decode(errors="backslashreplace")
        return shapes.SetAside(one.topic, one.partition, one.offset, one.time, one.cause, body)

    return [*map(shown, reversed(found))]


async def _info(service: Service, _: shapes.Nothing) -> Any:
    info = await service.slow_reads.run(service.recommender.info)
    return info | {"rates": service.metrics.rates(), "jobs": service.jobs.states}


async def _metrics(service: Service, _: shapes.Nothing) -> Any:
    service.metrics.counted(await service.slow_reads.run(service.recommender.info))
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _start(job: str, service: Service, _: shapes.Nothing) -> Any:
    return answer(service.jobs.start(job), 202)


def _writing(table: str, summary: str, example: Any) -> Operation:
    """Without a table, the body is an object of tables."""
    shape = shapes.ROWS.get(table, shapes.Tables)
    path, handle = f"/v1/{table or 'events'}", partial(_write, table)
    return Operation(
        "POST", path, summary, handle, shapes.Accepted, shapes.Learning, shape, Access.FULL, example=example
    )


def _posted(path: str, summary: str, handle: Any, returns: Any, shape: Any, example: Any) -> Operation:
    """A question that comes as a body."""

    async def from_json(service: Service, _: shapes.Nothing, body: bytearray) -> Any:
        return await handle(service, from_body(body, shape))

    return Operation("POST", path, summary, from_json, returns, body=shape, example=example)


def _asking(path: str, summary: str, handle: Any, returns: Any, shape: Any, example: Any) -> list[Operation]:
    """A question that comes as a query string or, with long lists, as a body."""
    posted = _posted(path, f"{summary}, asked in a body", handle, returns, shape, example)
    return [Operation("GET", path, summary, handle, returns, shape), posted]


_FOUND, _LISTS, _VECTORS = list[Recommendation], list[shapes.UserList], list[shapes.Vector | None]
_LIKE = {"user_id": "ana", "item_id": "post-7", "kind": "like"}
_POST = {"item_id": "post-7", "author_id": "ben", "text": "Sourdough, step by step", "tags": ["baking"]}
_ANA, _BOTH = {"user_id": "ana", "n": 5}, {"user_ids": ["ana", "ben"], "n": 5}
_full = partial(Operation, access=Access.FULL)

# fmt: off
OPERATIONS = [
    _writing("interactions", "Add interactions", [_LIKE]),
    _writing("follows", "Add follows", [{"user_id": "ana", "target_id": "ben"}]),
    _writing("items", "Add or edit items", [_POST]),
    _writing("actions", "Unfollow, retract, block, dismiss, hide or delete",
             [{"action": "dismiss_item", "user_id": "ana", "target_id": "post-7"}]),
    _writing("", "Add to several tables, all or nothing", {"items": [_POST], "interactions": [_LIKE]}),
    _full("DELETE", "/v1/users", "Delete a user, with their events and items",
          partial(_delete, "delete_user"), shapes.Accepted, shapes.OneUser),
    _full("DELETE", "/v1/items", "Delete an item",
          partial(_delete, "delete_item"), shapes.Accepted, shapes.OneItem),
    *_asking("/v1/recommend/items", "Items for a user or a visitor",
             partial(_recommend, "items"), _FOUND, shapes.ItemsWanted, _ANA),
    *_asking("/v1/recommend/users", "People to follow",
             partial(_recommend, "users"), _FOUND, shapes.PeopleWanted, _ANA),
    _posted("/v1/recommend/items/many", "Items for each of many users",
            partial(_recommend_many, "items"), _LISTS, shapes.ItemsWantedByMany, _BOTH),
    _posted("/v1/recommend/users/many", "People for each of many users",
            partial(_recommend_many, "users"), _LISTS, shapes.PeopleWantedByMany, _BOTH),
    Operation("GET", "/v1/similar/items", "Items like one",
              partial(_similar, "items"), _FOUND, shapes.LikeItem),
    Operation("GET", "/v1/similar/users", "Users like one",
              partial(_similar, "users"), _FOUND, shapes.LikeUser),
    Operation("GET", "/v1/history", "A user's interactions, newest first",
              _history, list[shapes.PastInteraction], shapes.HistoryWanted),
    Operation("GET", "/v1/items", "Items' fields, or null for each that is unknown",
              _items, list[shapes.ItemFields | None], shapes.SomeItems),
    *_asking("/v1/vectors/items", "Items' vectors",
             partial(_vectors, "items"), _VECTORS, shapes.SomeItems, {"item_id": ["post-7"]}),
    *_asking("/v1/vectors/users", "Users' vectors",
             partial(_vectors, "users"), _VECTORS, shapes.SomeUsers, {"user_id": ["ana"]}),
    Operation("GET", "/v1/map", "The busiest users and items, laid out by their vectors", _map, Map),
    Operation("GET", "/v1/info", "Counts, settings, recent rates and jobs", _info, shapes.Info),
    Operation("GET", "/metrics", "Metrics for Prometheus", _metrics, str),
    _full("GET", "/v1/export", "All that is held on a user", _export, dict[str, Any], shapes.OneUser),
    _full("GET", "/v1/admin/set-aside", "Kafka's messages that could not be read, newest first",
          _set_aside, list[shapes.SetAside], shapes.Latest),
    _full("POST", "/v1/admin/retrain", "Retrain from the log, in the background",
          partial(_start, "retrain"), shapes.Job, status=202),
    _full("POST", "/v1/admin/compact", "Purge deleted and expired rows from the folder, in the background",
          partial(_start, "compact"), shapes.Job, status=202),
]
# fmt: on
