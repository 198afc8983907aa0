"""Keeps the generated community going: its people read their feeds, like, post and follow, over HTTP."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException
from random import Random
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from affinet.demo.community import END, Community, Row, generate
from affinet.demo.words import TOPICS

_PAUSE_SECONDS = 0.5  # on average
_POSTING, _FOLLOWING = 0.05, 0.05  # the chances of each, where the rest is liking
_IN_VIEW = 60  # of a topic's latest posts


def until_now(seed: int = 0) -> Community:
    """The generated community, moved in time so that its history ends at this moment."""
    shift = datetime.now(UTC) - END
    tables = ([row | {"timestamp": row["timestamp"] + shift} for row in rows] for rows in generate(seed))
    return Community(*tables)


def doings(community: Community, seed: int = 0) -> Iterator[tuple[str, str, Row]]:
    """Who acts, the table and the row, without end. People keep to the tastes that their history shows."""
    random, topics = Random(seed), {post["item_id"]: post["tags"][0] for post in community.items}
    posts: dict[str, list[Row]] = defaultdict(list)
    for post in community.items:
        posts[post["tags"][0]].append(post)
    liked = {(like["user_id"], like["item_id"]) for like in community.interactions}
    while True:
        habit, luck = random.choice(community.interactions), random.random()
        person, topic = habit["user_id"], topics[habit["item_id"]]
        others = [post for post in posts[topic][-_IN_VIEW:] if post["author_id"] != person]
        unseen = [post for post in others if (person, post["item_id"]) not in liked]
        if luck < _POSTING or not unseen:
            posts[topic].append(post := _post(random, topic, posts[topic]))
            yield post["author_id"], "items", post
        elif luck < _POSTING + _FOLLOWING:
            yield person, "follows", {"user_id": person, "target_id": random.choice(others)["author_id"]}
        else:
            liked.add((person, item_id := random.choice(unseen)["item_id"]))
            yield person, "interactions", {"user_id": person, "item_id": item_id, "kind": "like"}


def trickle(url: str, key: str, community: Community, seed: int, stop: threading.Event) -> None:
    """Act as the server's clients would, so that its rates and latency are real ones."""
    opener, random = build_opener(ProxyHandler({})), Random(seed)

    def send(path: str, body: Any) -> None:
        request = Request(f"{url}/v1/{path}", json.dumps(body).encode(), {"Authorization": f"Bearer {key}"})
        opener.open(request, timeout=10).close()

    for person, table, row in doings(community, seed):
        if stop.wait(random.expovariate(1 / _PAUSE_SECONDS)):
            return
        with suppress(OSError, HTTPException):  # The server is stopping, or has logged its refusal.
            send("recommend/items", {"user_id": person})
            send(table, [row])


def _post(random: Random, topic: str, earlier: list[Row]) -> Row:
    words = TOPICS[topic]
    subject = random.choice(words.subjects)
    part = len(earlier) // (len(words.subjects) * len(words.headlines)) + 1
    return {
        "item_id": f"{topic}-{len(earlier) + 1}",
        "author_id": random.choice(earlier)["author_id"],
        "text": f"{random.choice(words.headlines).format(subject)}, part {part}",
        "tags": [topic, subject],
    }
