"""Which of a source's headers is which column."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from affinet.base.errors import InputError
from affinet.events.problems import listed, show
from affinet.events.reading import Reading
from affinet.events.schema import ROLES, SCHEMAS, Role
from affinet.events.table import option

_PEOPLE = "user uid user_name customer_id member_id visitor_id reviewer_id account_id person_id profile_id"
_THINGS = (
    "item iid movie_id product_id post_id article_id artist_id track_id song_id video_id book_id anime_id "
    "business_id news_id content_id recipe_id game_id asin isbn sku"
)
_TIMES = (
    "timestamp > datetime time ts created_at created created_utc creation_date created_time create_time "
    "event_time unix_time unix_timestamp unix_review_time epoch timestamp_ms occurred_at date "
    "> published_at posted_at followed_at"
)

# A column's names, from the surest to the least sure. The first group that a source has anything from
# wins, and two headers from that group are a question for the caller.
_NAMES = {
    "interactions": {
        "user_id": f"user_id > {_PEOPLE} > author_id author source_id actor_id actor",
        "item_id": f"item_id > {_THINGS} > movie product post article artist track song book > target_id",
        "timestamp": _TIMES,
        "kind": "kind > event_type interaction_type behavior_type feedback_type > event action > type",
        "weight": "weight > rating > play_count plays stars overall event_value",
        "text": "text > comment review review_text body > tag",
        "event_id": "event_id > interaction_id",
        "network": "network",
    },
    "follows": {
        # Beside `follower`, a `user_id` may well be the one who is followed.
        "user_id": f"user_id follower follower_id source_id > {_PEOPLE} source src from from_id "
        "from_user_id from_node_id source_user_id truster trustor user1 user_id1 node1",
        "target_id": "target_id > target followee followee_id followed followed_id followed_user_id "
        "following following_id friend friend_id dst to to_id to_user_id to_node_id target_user_id "
        "trustee user2 user_id2 node2",
        "timestamp": _TIMES,
        "network": "network",
    },
    "items": {
        "item_id": f"item_id > {_THINGS} id",
        "timestamp": _TIMES,
        "author_id": "author_id > author creator creator_id owner_id owner_user_id > user_id > user",
        "text": "text > title movie_title body description content selftext > name",
        "audience": "audience",
        "tags": "tags > tag genres genre hashtags > categories category keywords labels topics class",
        "entities": "entities",
    },
    "actions": {
        "action": "action > action_type",
        "user_id": f"user_id > {_PEOPLE} source_id actor_id actor",
        "target_id": "target_id > target target_user_id",
        "item_id": f"item_id > {_THINGS}",
        "event_id": "event_id",
        "timestamp": _TIMES,
    },
}
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?\s*$")
_PUNCTUATION = re.compile(r"[\W_]+")


def _key(header: object) -> str:
    """Return what is left of a header without its case, spacing, punctuation and RecBole type."""
    return _PUNCTUATION.sub("", _RECBOLE_TYPE.sub("", str(header)[:200].casefold()))


_RANKS = {
    table: {
        _key(alias): (column, rank)
        for column, names in columns.items()
        for rank, group in enumerate(names.split(">"))
        for alias in group.split()
    }
    for table, columns in _NAMES.items()
}


class Match(NamedTuple):
    """Where each column is among the headers, in the schema's order. Several positions are joined."""

    positions: dict[str, tuple[int, ...]]
    ignored: list[object]

    @property
    def roles(self) -> dict[int, Role]:
        """By position."""
        return {at: ROLES[column] for column, positions in self.positions.items() for at in positions}


def recognised(headers: Sequence[object], reading: Reading) -> set[str]:
    """Return the columns that these headers could give."""
    ranks, keys = _RANKS[reading.table], set(map(_key, headers))
    found = {ranks[key][0] for key in keys if key in ranks}
    for column, wanted in _mapping(reading):
        if wanted and keys & {_key(wanted), *map(_key, wanted.split("+"))}:
            found.add(column)
    return found


def names_in_order(reading: Reading) -> list[str] | None:
    """Return the caller's names for the columns of a source with no header."""
    columns = reading.options.columns
    if columns is None or isinstance(columns, Mapping):
        return None
    for name in columns:
        if _key(name) and _key(name) not in _RANKS[reading.table]:
            raise InputError(f"{_no_such_column(name, reading.table)}, and _ leaves one out")
    return list(columns)


def could_name(table: str, names: Sequence[str]) -> bool:
    """Say whether these could be all the columns of the table, in some order."""
    columns = {_RANKS[table].get(_key(name), ("?", 0))[0] for name in names if _key(name)}
    foreign = any(name in ROLES and name not in SCHEMAS[table].columns for name in names)
    return not foreign and "?" not in columns and columns >= set(SCHEMAS[table].required)


def oriented(left: str, right: str) -> tuple[str, str]:
    """Return a column and its header. They may come the other way round, as for pandas' `rename`."""
    return (right, left) if left not in ROLES and right in ROLES else (left, right)


def match(name: str, headers: Sequence[object], reading: Reading) -> Match:
    if (names := names_in_order(reading)) is not None:
        if len(names) != len(headers):
            raise InputError(f"{name} has {len(headers)} columns, but {len(names)} names were given")
        headers = names
    try:
        return _match(reading.table, tuple(headers), _mapping(reading))
    except InputError as error:
        raise InputError(f"{name} {error}") from None


def _mapping(reading: Reading) -> tuple[tuple[str, str], ...]:
    columns = reading.options.columns
    if columns is None or not isinstance(columns, Mapping):
        return ()
    pairs = tuple(oriented(str(left), str(right)) for left, right in columns.items())
    for column, _ in pairs:
        if column not in SCHEMAS[reading.table].columns:
            raise InputError(_no_such_column(column, reading.table))
    return pairs


def _no_such_column(name: str, table: str) -> str:
    return f"{table} have no column {show(name)}: theirs are {', '.join(SCHEMAS[table].columns)}"


@lru_cache(maxsize=64)
def _match(table: str, headers: tuple[object, ...], mapping: tuple[tuple[str, str], ...]) -> Match:
    schema, keys = SCHEMAS[table], list(map(_key, headers))
    found = {column: _find(column, wanted, headers) for column, wanted in mapping}
    taken = {position for positions in found.values() for position in positions}
    offers: dict[str, dict[int, list[int]]] = {}
    for position, key in enumerate(keys):
        column, rank = _RANKS[table].get(key, ("", 0))
        if column and column not in found and position not in taken:
            offers.setdefault(column, {}).setdefault(rank, []).append(position)
    for column, ranks in offers.items():
        found[column] = _choose(column, min(ranks), ranks[min(ranks)], headers)
    if missing := [column for column in schema.required if not found.get(column)]:
        raise InputError(
            f"has no {' or '.join(missing)} column: {table} need {' and '.join(schema.required)}, and the "
            f"columns found are {listed(headers)}. Say which is which with "
            f"{option('columns', f'{missing[0]}=HEADER')}, or, if there is no header, name them all in "
            f"order, as in --columns {','.join(schema.required)}"
        )
    used = {position for positions in found.values() for position in positions}
    ignored = [header for position, header in enumerate(headers) if position not in used and keys[position]]
    return Match({column: found[column] for column in schema.columns if found.get(column)}, ignored)


def _find(column: str, wanted: str, headers: tuple[object, ...]) -> tuple[int, ...]:
    """Return the position of the header that the caller named, or those of `a+b`, or none for ""."""

    def positions(name: str) -> list[int]:
        exact = [position for position, header in enumerate(headers) if str(header) == name]
        return exact or [position for position, header in enumerate(headers) if _key(header) == _key(name)]

    if not wanted:
        return ()
    # One mapping may serve several files, of which some already use the column's own name.
    for names in (wanted.split("+"), [wanted], [column]):
        if all(len(positions(name)) == 1 for name in names):
            return tuple(positions(name)[0] for name in names)
    raise InputError(
        f"has no single column {show(wanted)} to read as {column}: the columns found are {listed(headers)}. "
        f"To map one table only, put its name first, as in --columns items:{column}=HEADER"
    )


def _choose(column: str, rank: int, positions: list[int], headers: tuple[object, ...]) -> tuple[int, ...]:
    by_key = {_key(headers[position]): position for position in positions}
    if len(positions) == 1 or (column == "text" and rank and len(by_key) == len(positions)):
        return tuple(positions)
    if len(positions) == 2 and by_key.keys() == {"date", "time"}:
        return by_key["date"], by_key["time"]
    rivals = [headers[position] for position in positions]
    raise InputError(
        f"has two {column} columns ({listed(rivals)}): choose one with "
        f"{option('columns', f'{column}=HEADER')}"
    )
