"""Looking at what a recommender holds, and at its folder's bytes."""

import json
import time
from contextlib import suppress

import psycopg
from communities import END, act
from postgres import PASSWORD

SECRETS = {
    "user": "mallory-7f3a",
    "item": "zq-post-91c",
    "text": "xylophonic",
    "tag": "qwertagged",
    "entity": "wubentity",
    "audience": "zzcircle",
    "comment": "flibbertigibbet",
    "reply": "snollygoster",
    "event": "evt-of-mal-55",
    "kind": "grokked",
}


def holdings(recommender):
    """What does not depend on learned weights."""
    users = ["cook-0", "cook-2", "sail-3", "late-1", "late-2", SECRETS["user"]]
    exports = [recommender.export_user(user) | {"vector": None, "log": None} for user in users]
    eligible = [sorted(found.id for found in recommender.recommend(user, 999)) for user in users]
    return exports, eligible, recommender.info()


def add_mallory(recommender):
    """Someone who leaves a trace in every table."""
    user, item, text, tag, entity, audience, comment, reply, event, kind = SECRETS.values()
    fields = {"text": f"{text} bread", "tags": [tag], "entities": [entity], "audience": audience}
    recommender.update(
        items=[{"item_id": item, "author_id": user, "timestamp": END, **fields}],
        interactions=[
            {"user_id": user, "item_id": "cook/1", "text": comment, "event_id": event, "kind": kind},
            {"user_id": "cook-0", "item_id": item, "text": reply},
        ],
        follows=[{"user_id": user, "target_id": "cook-0"}, {"user_id": "cook-2", "target_id": user}],
        actions=[act("block", user, "sail-3"), act("dismiss_item", item, "cook-2")],
    )


def traces(folder):
    """Which of the secrets are in some file, or in some table of the database that the folder points to."""
    data = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    if (pointer := folder / "log.json").exists():
        data += _tables(json.loads(pointer.read_text())["url"])
    return {name for name, secret in SECRETS.items() if secret.encode() in data}


def _tables(url):
    with psycopg.connect(url, password=PASSWORD, autocommit=True) as db:
        found = []
        for (table,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"):
            query = f"COPY {table} TO STDOUT (FORMAT binary)"
            with suppress(psycopg.errors.UndefinedTable), db.cursor().copy(query) as rows:  # or just dropped
                found += map(bytes, rows)
        return b"".join(found)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def metric(client, name):
    (line,) = (one for one in client.get("/metrics").text.splitlines() if one.startswith(f"affinet_{name} "))
    return float(line.split()[-1])
