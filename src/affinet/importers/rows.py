"""The rows that importers yield, and the checks that let `fit` take every one of them."""

import re
import time
from calendar import timegm
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import NamedTuple

from affinet.events import DAY, SECOND, as_time
from affinet.events.schema import MAX_ID_BYTES, MAX_TAGS

# No publisher's ids hold anything else, so another character shows a broken line.
_ID = re.compile(r"[\w.-][\w.@:/-]{0,999}")


class Interaction(NamedTuple):
    user_id: str
    item_id: str
    timestamp: int | None  # microseconds
    kind: str
    weight: float | None = None
    text: str | None = None
    event_id: str | None = None


class Follow(NamedTuple):
    user_id: str
    target_id: str
    timestamp: int | None = None


class Item(NamedTuple):
    item_id: str
    timestamp: int | None = None
    author_id: str | None = None
    text: str | None = None
    tags: list[str] | None = None


Row = Interaction | Follow | Item


class Drop(Exception):
    """Leaves out the line at hand. The message says what it is, as in "comments by deleted authors"."""


def link(user_id: str, target_id: str, timestamp: int | None = None) -> Follow:
    if user_id == target_id:
        raise Drop("links from a user to themselves")
    return Follow(user_id, target_id, timestamp)


def identifier(text: str) -> str:
    if not _ID.fullmatch(text):
        raise ValueError(text)
    return text


def moment(value: str | float, since: int) -> int:
    """An epoch number or an ISO date in microseconds, if it lies between the year `since` and tomorrow."""
    micros = as_time(value)
    if not _new_year(since) <= micros <= time.time() * SECOND + DAY:
        raise Drop(f"rows dated before {since} or in the future")
    return micros


def labels(names: Iterable[str]) -> list[str] | None:
    """Distinct tags, in order, each of which survives being joined with `|`."""
    cleaned = (name.replace("|", " ").strip()[: MAX_ID_BYTES // 4] for name in names)
    return list(islice(dict.fromkeys(filter(None, cleaned)), MAX_TAGS)) or None


def paragraphs(*parts: str | None) -> str | None:
    return "\n\n".join(filter(None, parts)) or None


@cache
def _new_year(year: int) -> int:
    return timegm((year, 1, 1, 0, 0, 0)) * SECOND
