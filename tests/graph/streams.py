"""Random batches over so few ids and times that every rule meets every other."""

from affinet.events import Action

USERS, ITEMS = ["a", "b", "c", "d", "7"], ["p", "q", "r", "s", "t", "7"]
EVENTS = [f"e{number}" for number in range(8)]
KINDS = ["view", "like", "dislike", "shrug"]
ACTIONS = [action.name.lower() for action in Action]


def random_batch(rng, step, dated):
    """Times drift up with `step`, but some are late or tied. `dated` is the share of rows with one."""
    tables = {}
    for name, make, most in (
        ("interactions", _interaction, 6),
        ("follows", _follow, 4),
        ("items", _item, 3),
        ("actions", _action, 5),
    ):
        tables[name] = [make(rng) for _ in range(rng.randint(0, most) if rng.random() < 0.7 else 0)]
        for row in tables[name]:
            if rng.random() < dated:
                row["timestamp"] = 100 + 2 * step + rng.randint(-8, 3)
    return tables


def _some(rng, **choices):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}


def _interaction(rng):
    given = _some(rng, kind=KINDS, weight=[-1, 0, 0.5, 2], text=["hm", "né"], event_id=EVENTS, network="xy")
    return {"user_id": rng.choice(USERS), "item_id": rng.choice(ITEMS), **given}


def _follow(rng):
    return {"user_id": rng.choice(USERS), "target_id": rng.choice(USERS), **_some(rng, network="xy")}


def _item(rng):
    lists = [[], ["red"], ["blue"], ["red", "blue"]]
    texts, audiences = ["", "old oak", "a young oak tree"], ["", "", "club", "staff"]
    given = _some(rng, author_id=USERS, text=texts, audience=audiences, tags=lists, entities=lists)
    return {"item_id": rng.choice(ITEMS), **given}


def _action(rng):
    action = rng.choice([*ACTIONS, "unfollow", "unfollow", "unhide_user"])
    targets = EVENTS if action == "retract" else ITEMS if action.endswith("item") else USERS
    return {"action": action, "user_id": rng.choice(USERS), "target_id": rng.choice(targets)}
