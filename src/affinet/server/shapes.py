"""What requests and answers look like. Both the checks and the OpenAPI document come from these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct

from affinet.events.schema import MAX_ID_BYTES, MAX_TAGS, MAX_TEXT_BYTES, ROLES, SCHEMAS, Action, Role
from affinet.results import Recommendation
from affinet.server.limits import MAX_FILTER, MAX_LOOKUPS, MAX_N, MAX_RESULTS, MAX_ROWS

Id = Annotated[str, Meta(max_length=MAX_ID_BYTES)] | int
Filter = Annotated[list[Id], Meta(max_length=MAX_FILTER)]
Lookups = Annotated[list[Id], Meta(max_length=MAX_LOOKUPS)]
Count = Annotated[int, Meta(ge=1, le=MAX_N, description="The length of a list.")]
Time = Annotated[str, Meta(max_length=64)] | int | float
Audiences = Annotated[Filter, Meta(description="Admit these audiences' items, besides those with none.")]
User = Annotated[Id | None, Meta(description="Leave it out for a visitor.")]
_CELLS: dict[Role, Any] = {
    Role.ID: Id | float,  # frames turn 7 into 7.0
    Role.TEXT: Annotated[str, Meta(max_length=MAX_TEXT_BYTES)],
    Role.TIME: Time,
    Role.WEIGHT: float | str,
    Role.TAGS: Annotated[list[Id], Meta(max_length=MAX_TAGS)] | str,
}
_ACTIONS = [action.name.lower() for action in Action]


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


def _rows(table: str) -> Any:
    """The type of a list of rows. It checks their form, and `read_batch` their meaning."""
    schema = SCHEMAS[table]
    cells = {name: _CELLS[ROLES[name]] for name in schema.columns}
    cells["action"] = Annotated[str, Meta(extra_json_schema={"enum": _ACTIONS})]
    fields: list[Any] = [(name, cells[name]) for name in schema.required]
    fields += [(name, cells[name] | None, None) for name in schema.optional]
    row: Any = defstruct(table.title().removesuffix("s"), fields, bases=(Strict,), gc=False)
    return Annotated[list[row], Meta(max_length=MAX_ROWS)]


ROWS = {table: _rows(table) for table in SCHEMAS}
Tables = defstruct("Tables", [(table, rows | None, None) for table, rows in ROWS.items()], bases=(Strict,))


class Nothing(Strict):
    pass


class Learning(Strict):
    learn: Annotated[bool, Meta(description="If false, the graph and counters advance, but no weights.")] = (
        True
    )


class _PeopleFilters(Strict, kw_only=True):
    n: Count = 10
    at: Annotated[Time | None, Meta(description="ISO 8601 or an epoch, for decay and eligibility.")] = None
    exclude: Annotated[Filter, Meta(description="Leave these out.")] = []
    candidates: Annotated[Filter | None, Meta(description="Rank only these.")] = None


class _ItemFilters(_PeopleFilters, kw_only=True):
    tags: Annotated[Filter, Meta(description="Only items with any of these.")] = []
    audiences: Audiences = []
    repeats: Annotated[bool, Meta(description="Admit items that the user has seen.")] = False
    recent: Annotated[Filter, Meta(description="Items seen just now, oldest first.")] = []


class ItemsWanted(_ItemFilters):
    user_id: User = None


class PeopleWanted(_PeopleFilters):
    user_id: User = None


class ItemsWantedByMany(_ItemFilters):
    user_ids: Lookups


class PeopleWantedByMany(_PeopleFilters):
    user_ids: Lookups


class OneUser(Strict):
    user_id: Id


class OneItem(Strict):
    item_id: Id


class LikeUser(OneUser):
    n: Count = 10


class LikeItem(OneItem):
    n: Count = 10
    audiences: Audiences = []


class HistoryWanted(OneUser):
    n: Annotated[int, Meta(ge=1, le=MAX_RESULTS, description="How many, from the newest.")] = 100


class Latest(Strict):
    n: Count = 100


class SomeUsers(Strict):
    user_id: Lookups


class SomeItems(Strict):
    item_id: Lookups


class Problem(Struct):
    error: str


class Accepted(Struct):
    accepted: Annotated[int, Meta(description="The number of rows, which are on disk.")]


class Health(Struct):
    status: Literal["live", "ready"]


class UserList(Struct):
    user_id: str
    results: list[Recommendation]


class PastInteraction(Struct):
    item_id: str
    timestamp: datetime | None
    kind: str | None
    weight: float
    text: str | None
    event_id: str | None
    network: str | None


class ItemFields(Struct):
    item_id: str
    timestamp: datetime | None
    author_id: str | None
    text: str | None
    audience: str | None
    tags: list[str]
    entities: list[str]


class Vector(Struct):
    id: str
    vector: list[float]


class SetAside(Struct):
    """A compaction erases the cause and the body."""

    topic: str
    partition: int
    offset: int
    time: datetime
    cause: str | None
    body: str | None


class Job(Struct):
    state: Literal["idle", "running", "done", "failed"] = "idle"
    started: datetime | None = None
    finished: datetime | None = None
    error: str | None = None


class Rates(Struct):
    """Over the last few seconds. Latency is that of recommendations, and null without any."""

    events_per_second: float
    recommendations_per_second: float
    p50_ms: float | None
    p99_ms: float | None


class Info(Struct):
    """The recommender's settings come beside these."""

    users: int
    items: int
    interactions: int
    follows: int
    clock: datetime | None
    rates: Rates
    jobs: dict[str, Job]
