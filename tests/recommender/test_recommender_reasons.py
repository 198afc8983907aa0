"""Reasons are true and discreet."""

import pytest
from communities import END, USERS, communities, fitted

from affinet.settings import MODELS

TABLES = communities()
AUTHORS = {row["item_id"]: row["author_id"] for row in TABLES["items"]}
TAGS = {row["item_id"]: set(row["tags"]) for row in TABLES["items"]}
FOLLOWS = {(row["user_id"], row["target_id"]) for row in TABLES["follows"]}
KINDS = {(row["user_id"], row["item_id"]): row["kind"] for row in TABLES["interactions"]}

TRUTHS = {
    "follows_you": lambda me, shown, named: named is None and (shown, me) in FOLLOWS,
    "by_followed": lambda me, shown, named: AUTHORS[shown] == named and (me, named) in FOLLOWS,
    "chosen_by_followed": lambda me, shown, named: KINDS[named, shown] == "like" and (me, named) in FOLLOWS,
    "followed_by_followed": lambda me, shown, named: {(me, named), (named, shown)} <= FOLLOWS,
    "author_of_chosen": lambda me, shown, named: AUTHORS[named] == shown and (me, named) in KINDS,
    "close_to": lambda me, shown, named: (me, named) in KINDS,
    "by_known_author": lambda me, shown, named: (
        AUTHORS[shown] == named and any(AUTHORS[item] == named for user, item in KINDS if user == me)
    ),
    "trending": lambda me, shown, named: sum(target == shown for _, target in [*KINDS, *FOLLOWS]) >= 3,
    "tagged_like": lambda me, shown, named: (me, named) in KINDS and TAGS[shown] & TAGS[named],
    "chosen_with": lambda me, shown, named: (
        (me, named) in KINDS and any({(user, shown), (user, named)} <= KINDS.keys() for user, _ in KINDS)
    ),
    "also_follows": lambda me, shown, named: {(me, named), (shown, named)} <= FOLLOWS,
    "discover": lambda me, shown, named: named is None,
}


def named_in(results):
    return {reason.subject for result in results for reason in result.reasons} - {None}


@pytest.mark.parametrize("public_kinds", [[], ["like"]])
@pytest.mark.parametrize("model", MODELS)
def test_reasons_are_true(model, public_kinds):
    rec, kinds = fitted(model, public_kinds=public_kinds), set()
    for me in (f"cook-{number}" for number in range(USERS)):
        for result in rec.recommend(me, 99) + rec.recommend_users(me, 99):
            assert result.reasons
            for reason in result.reasons:
                assert TRUTHS[reason.kind](me, result.id, reason.subject)
                assert (reason.subject or "") in str(reason)
                kinds.add(reason.kind)
    crowded_out = {"chosen_with"} if "close_to" in kinds else set()
    assert kinds >= TRUTHS.keys() - {"close_to", "chosen_by_followed", "trending", "discover"} - crowded_out
    assert ("chosen_by_followed" in kinds) == bool(public_kinds)


def test_what_the_caller_excludes_is_not_named_but_what_was_just_seen_is():
    rec = fitted()
    for call, side in ((rec.recommend, set(AUTHORS)), (rec.recommend_users, set(AUTHORS.values()))):
        named = named_in(call("cook-0", 99)) & side
        assert named
        assert not named & named_in(call("cook-0", 99, exclude=named))
    assert "cook/1" in named_in(rec.recommend(None, recent=["cook/1"]))


def test_new_and_trending():
    rec = fitted().update(
        items=[{"item_id": item_id, "timestamp": END} for item_id in ("quiet", "busy", "hated")],
        interactions=[
            {"user_id": user_id, "item_id": item_id, "weight": weight, "timestamp": END}
            for user_id in "abc"
            for item_id, weight in (("busy", 1), ("hated", 0))
        ],
    )
    said = {result.id: list(map(str, result.reasons)) for result in rec.recommend(None, 99)}
    assert [said["quiet"], said["busy"], said["hated"]] == [["new"], ["trending"], ["new"]]
