"""Each action's actor and target."""

import pyarrow as pa
import pytest

from affinet.base.errors import InputError
from affinet.events import Action, read_batch

PAIRS = [action for action in Action if any(word in action.name for word in ("FOLLOW", "BLOCK", "DISMISS"))]


def read(*rows):
    table = read_batch(actions=rows).actions
    assert table.schema.types[:3] == [pa.int8(), pa.large_string(), pa.large_string()]
    return [tuple(row.values()) for row in table.to_pylist()]


def test_stored_values():
    names = """UNFOLLOW RETRACT DELETE_ITEM DELETE_USER BLOCK UNBLOCK DISMISS_ITEM UNDISMISS_ITEM
        DISMISS_USER UNDISMISS_USER HIDE_ITEM UNHIDE_ITEM HIDE_USER UNHIDE_USER"""
    assert [Action(value).name for value in range(len(Action))] == names.split()


@pytest.mark.parametrize("action", Action)
def test_only_pairs_keep_an_actor(action):
    for name in (action, action.name.lower(), action.name.title().replace("_", " ")):
        row = {"action": name, "user_id": "ana", "target_id": 7}
        assert read(row) == [(action, "ana" if action in PAIRS else None, "7")]


def test_where_the_target_comes_from():
    assert read(
        {"action": "delete_item", "target_id": "a", "item_id": "b"},
        {"action": "hide_item", "target_id": "", "item_id": "b", "event_id": "c"},
        {"action": "retract", "user_id": "ana", "item_id": "b", "event_id": "c"},
        {"action": "delete_user", "user_id": "ana"},
        {"action": "unhide_user", "user_id": "bo"},
    ) == [
        (Action.DELETE_ITEM, None, "a"),
        (Action.HIDE_ITEM, None, "b"),
        (Action.RETRACT, None, "c"),
        (Action.DELETE_USER, None, "ana"),
        (Action.UNHIDE_USER, None, "bo"),
    ]


def test_optional_columns():
    row = {"timestamp": 0, "action": "hide_item", "item_id": "a"}
    assert read(row) == [(Action.HIDE_ITEM, None, "a", 0)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *(({"action": action.name, "target_id": "a"}, "needs a user_id") for action in PAIRS),
        ({"action": "block", "user_id": "ana"}, '"block" needs a target_id'),
        ({"action": "delete_item", "user_id": "ana"}, "needs a target_id"),
        ({"action": "ban", "target_id": "a"}, '"ban" is not one of unfollow, retract'),
        ({"target_id": "a"}, "is missing"),
    ],
)
def test_incomplete_actions(row, message):
    with pytest.raises(InputError, match=f"actions row 2: action .*{message}"):
        read({"action": "delete_item", "target_id": "a"}, row)
