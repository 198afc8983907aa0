"""The four tables: their columns, the actions, and the limits on size."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

MAX_ID_BYTES = 4096  # Room for a URL as an id.
MAX_TEXT_BYTES = 1 << 20
MAX_TAGS = 10_000
MAX_LINE_BYTES = 32 << 20
MAX_EXPANSION = 250  # Real tables compress 3 to 50 times.
FREE_EXPANSION_BYTES = 16 << 20


class Action(IntEnum):
    """What a row of the actions table does. The values are stored: never renumber them."""

    UNFOLLOW = 0
    RETRACT = 1
    DELETE_ITEM = 2
    DELETE_USER = 3
    BLOCK = 4
    UNBLOCK = 5
    DISMISS_ITEM = 6
    UNDISMISS_ITEM = 7
    DISMISS_USER = 8
    UNDISMISS_USER = 9
    HIDE_ITEM = 10
    UNHIDE_ITEM = 11
    HIDE_USER = 12
    UNHIDE_USER = 13


class Role(Enum):
    """How a column's cells are read."""

    ID = auto()
    TEXT = auto()
    TIME = auto()
    WEIGHT = auto()
    TAGS = auto()


ROLES = {
    "action": Role.ID,
    "audience": Role.ID,
    "author_id": Role.ID,
    "entities": Role.TAGS,
    "event_id": Role.ID,
    "item_id": Role.ID,
    "kind": Role.ID,
    "network": Role.ID,
    "tags": Role.TAGS,
    "target_id": Role.ID,
    "text": Role.TEXT,
    "timestamp": Role.TIME,
    "user_id": Role.ID,
    "weight": Role.WEIGHT,
}


class Schema(NamedTuple):
    """A table's columns. In a `clearable` one, an empty string is a value that clears the field."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    clearable: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


SCHEMAS = {
    "interactions": Schema(
        ("user_id", "item_id"), ("timestamp", "kind", "weight", "text", "event_id", "network")
    ),
    "follows": Schema(("user_id", "target_id"), ("timestamp", "network")),
    "items": Schema(
        ("item_id",),
        ("timestamp", "author_id", "text", "audience", "tags", "entities"),
        clearable=("text", "audience"),
    ),
    "actions": Schema(("action",), ("user_id", "target_id", "item_id", "event_id", "timestamp")),
}
TABLES = tuple(SCHEMAS)
