"""The rules for the actions table: which columns each action needs."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from affinet.events.arrow import STRING, Mask, compute, from_mask, from_numbers, given, only
from affinet.events.reading import Reading
from affinet.events.schema import Action

_CODES = {action.name.lower(): action.value for action in Action}


def _marks(test: Callable[[str], bool]) -> Mask:
    return np.array([test(name) for name in _CODES])


_HAS_ACTOR = _marks(lambda name: name.removeprefix("un").startswith(("follow", "block", "dismiss")))
_SUBJECT_IS_USER = _marks(lambda name: name in ("delete_user", "hide_user", "unhide_user"))


def read_actions(columns: dict[str, pa.Array], reading: Reading) -> dict[str, pa.Array]:
    """Return `action` as codes, the actor as `user_id`, and what is acted on as `target_id`."""
    codes = _codes(columns["action"], reading)
    has_actor = _HAS_ACTOR[codes]
    users = columns.get("user_id", pa.nulls(len(codes), STRING))
    if users.null_count:
        reading.refuse(has_actor & ~given(users), "needs a user_id: who does it")
    targets = _targets(columns, codes)
    if targets.null_count:
        reading.refuse(~given(targets), "needs a target_id: the user, item or event that it is about")
    return {
        "action": from_numbers(codes, pa.int8()),
        "user_id": users if has_actor.all() else only(users, has_actor),
        "target_id": targets,
        **({"timestamp": columns["timestamp"]} if "timestamp" in columns else {}),
    }


def _codes(column: pa.Array, reading: Reading) -> npt.NDArray[np.int8]:
    names = column.to_pylist()
    known = {name: _CODES.get(_spelled(name), -1) for name in dict.fromkeys(names)}
    codes = np.fromiter(map(known.__getitem__, names), np.int8, len(names))
    if -1 in known.values():
        reading.refuse(codes < 0, f"is not one of {', '.join(_CODES)}")
    return codes


def _spelled(name: str | None) -> str:
    """Return " Delete User" as `delete_user`."""
    return "_".join((name or "").lower().replace("-", " ").split())


def _targets(columns: dict[str, pa.Array], codes: npt.NDArray[np.int8]) -> pa.Array:
    targets = columns.get("target_id", pa.nulls(len(codes), STRING))
    for name, allowed in (
        # A retraction often repeats its whole event, whose item is not what it takes back.
        ("event_id", codes == Action.RETRACT.value),
        ("item_id", True),
        ("event_id", True),
        ("user_id", _SUBJECT_IS_USER[codes]),
    ):
        if targets.null_count and name in columns:
            targets = compute().if_else(from_mask(~given(targets) & allowed), columns[name], targets)
    return targets
