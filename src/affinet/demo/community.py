"""Generates a small community. Nobody in it is real."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random
from typing import Any, NamedTuple

from affinet.demo.words import NAMES, TOPICS

Row = dict[str, Any]
Tastes = dict[str, dict[str, float]]  # by person, then by topic

WEEKS = 6
START = datetime(2025, 3, 3, tzinfo=UTC)
END = START + timedelta(weeks=WEEKS)
_MAIN, _SECOND, _OTHER = 1.0, 0.2, 0.01  # how much a topic draws somebody
_LIKE = 0.35  # the chance of liking a stranger's post on one's main topic; it doubles for a followed author
_FOLLOW = 0.35  # the chance of following somebody with the same main topic
_HOURS_TO_LIKE = 48  # on average


class Community(NamedTuple):
    """Tables in the order that `fit` takes them, each oldest first. An item's first tag is its topic."""

    interactions: list[Row]
    follows: list[Row]
    items: list[Row]


def generate(seed: int = 0) -> Community:
    """People with a main and a second topic, who post on the first, and follow and like by both."""
    random = Random(seed)
    tastes = _tastes(random)
    follows, items = _follows(random, tastes), _posts(random, tastes)
    tables = _likes(random, tastes, follows, items), follows, items
    return Community(*(sorted(rows, key=lambda row: row["timestamp"]) for rows in tables))


def _tastes(random: Random) -> Tastes:
    topics, tastes = list(TOPICS), {}
    for number, person in enumerate(NAMES):
        main = topics[number % len(topics)]
        second = random.choice([topic for topic in topics if topic != main])
        tastes[person] = dict.fromkeys(topics, _OTHER) | {main: _MAIN, second: _SECOND}
    return tastes


def _follows(random: Random, tastes: Tastes) -> list[Row]:
    mains = {person: max(taste, key=taste.__getitem__) for person, taste in tastes.items()}
    return [
        {"user_id": person, "target_id": other, "timestamp": _between(random, START, START + timedelta(7))}
        for person, other in product(NAMES, NAMES)
        if person != other and random.random() < _FOLLOW * tastes[person][mains[other]]
    ]


def _posts(random: Random, tastes: Tastes) -> list[Row]:
    posts = []
    for topic, words in TOPICS.items():
        authors = [person for person in NAMES if tastes[person][topic] == _MAIN]
        ideas = list(product(words.subjects, words.headlines))
        random.shuffle(ideas)
        times = sorted(_between(random, START, END) for _ in ideas)
        posts += [
            {
                "item_id": f"{topic}-{number}",
                "timestamp": time,
                "author_id": random.choice(authors),
                "text": headline.format(subject),
                "tags": [topic, subject],
            }
            for number, ((subject, headline), time) in enumerate(zip(ideas, times, strict=True), 1)
        ]
    return posts


def _likes(random: Random, tastes: Tastes, follows: list[Row], posts: list[Row]) -> list[Row]:
    followed = defaultdict(set)
    for follow in follows:
        followed[follow["user_id"]].add(follow["target_id"])
    likes = []
    for post, person in product(posts, NAMES):
        chance = _LIKE * tastes[person][post["tags"][0]] * (2 if post["author_id"] in followed[person] else 1)
        time = post["timestamp"] + timedelta(seconds=int(3600 * random.expovariate(1 / _HOURS_TO_LIKE)))
        if person != post["author_id"] and time < END and random.random() < chance:
            likes.append({"user_id": person, "item_id": post["item_id"], "timestamp": time, "kind": "like"})
    return likes


def _between(random: Random, start: datetime, end: datetime) -> datetime:
    return start + timedelta(seconds=random.randrange(int((end - start).total_seconds())))
