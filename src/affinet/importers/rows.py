"""The rows that importers yield, and the checks that let `fit` take every one of them."""

import re
import time
from calendar import timegm
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from affinet.events import DAY, SECOND, as_time
from affinet.events.schema import MAX_ID_BYTES, MAX_TAGS

_LONGEST_ID = 1000
# No publisher's ids hold anything else, so another character shows a broken line.
# The ASCII ranges repeat `\w`, and are quicker to test.
_ID = re.compile(r"[a-z0-9_\w.-][a-z0-9_\w.@:/-]*")


class Interaction(Struct, gc=False):
    user_id: str
    item_id: str
    timestamp: int | None  # microseconds
    kind: str
    weight: float | None = None
    text: str | None = None
    event_id: str | None = None


class Follow(Struct, gc=False):
    user_id: str
    target_id: str
    timestamp: int | None = None


class Item(Struct, gc=False):
    item_id: str
    timestamp: int | None = None
    author_id: str | None = None
    text: str | None = None
    tags: list[str] | None = None


Row = Interaction | Follow | Item


class Drop(Exception):
    """Leaves out the line at hand. The message says what it is, as in "comments by deleted authors"."""


class Misfit(Exception):
    """Stops the import: the line at hand shows that its whole file would be misread."""


def link(user_id: str, target_id: str, timestamp: int | None = None) -> Follow:
    if user_id == target_id:
        raise Drop("links from a user to themselves")
    return Follow(user_id, target_id, timestamp)


def identifier(text: str) -> str:
    if len(text) > _LONGEST_ID or not (text.isalnum() or _ID.fullmatch(text)):
        raise ValueError(text)
    return text


def moment(value: str | float, since: int) -> int:
    """An epoch number or an ISO date in microseconds, if it lies between the year `since` and tomorrow."""
    if type(value) is str and len(value) <= 10 and value.isascii() and value.isdigit():
        value = int(value)
    if type(value) is int and _new_year(since) <= value <= time.time():  # Only seconds are this size.
        return value * SECOND
    micros = as_time(value)
    if not _new_year(since) * SECOND <= micros <= time.time() * SECOND + DAY:
        raise Drop(f"rows dated before {since} or in the future")
    return micros


def labels(names: Iterable[str]) -> list[str] | None:
    """Distinct tags, in order, each of which survives being joined with `|`."""
    tags: dict[str, None] = {}
    for name in names:
        if len(tags) < MAX_TAGS and (tag := name.replace("|", " ").strip()[: MAX_ID_BYTES // 4]):
            tags[tag] = None
    return list(tags) or None


def paragraphs(*parts: str | None) -> str | None:
    return "\n\n".join(filter(None, parts)) or None


@cache
def _new_year(year: int) -> int:
    return timegm((year, 1, 1, 0, 0, 0))
