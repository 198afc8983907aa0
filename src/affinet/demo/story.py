"""One person takes up a new topic. This asks the recommender before and after, and keeps its answers."""

from collections import Counter
from datetime import timedelta
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from affinet.demo.community import END, Community, Row, generate
from affinet.demo.words import NAMES, TOPICS
from affinet.recommender import Recommender
from affinet.results import Recommendation

_NEW_LIKES = 8


class Answers(NamedTuple):
    feed: list[Recommendation]  # every eligible post, best first
    people: list[Recommendation]


class Story(NamedTuple):
    community: Community
    person: str
    interests: Counter[str]  # likes by topic, before the news
    topic: str  # the one taken up
    news: Community
    posts: dict[str, Row]  # by id, the new one included
    before: Answers
    after: Answers
    model: str
    update_seconds: float


def play(seed: int = 0, folder: Path | None = None) -> Story:
    """With `folder`, the community is left there, news included."""
    # One thread, so that a seed always tells the same story.
    with Recommender(seed=seed, threads=1, public_kinds=["like"]) as recommender:
        community, person = generate(seed), NAMES[0]
        posts = {post["item_id"]: post for post in community.items}
        interests = Counter(
            posts[like["item_id"]]["tags"][0] for like in community.interactions if like["user_id"] == person
        )
        topic = min(TOPICS, key=interests.__getitem__)
        news = _news(community, person, topic)
        posts |= {post["item_id"]: post for post in news.items}

        recommender.fit(*community, folder=folder)
        before = _ask(recommender, person, len(posts))
        started = perf_counter()
        recommender.update(*news)
        seconds = perf_counter() - started
        after = _ask(recommender, person, len(posts))
        model = recommender.info()["model"]["name"]
    return Story(community, person, interests, topic, news, posts, before, after, model, seconds)


def _ask(recommender: Recommender, person: str, n: int) -> Answers:
    return Answers(recommender.recommend(person, n), recommender.recommend_users(person, n))


def _news(community: Community, person: str, topic: str) -> Community:
    """The person likes some of a topic's latest posts and follows a busy author, who then posts again."""
    posts = [post for post in community.items if post["tags"][0] == topic]
    liked = {like["item_id"] for like in community.interactions if like["user_id"] == person}
    followed = {follow["target_id"] for follow in community.follows if follow["user_id"] == person}
    authors = Counter(post["author_id"] for post in posts if post["author_id"] not in followed)
    author = authors.most_common(1)[0][0]
    chosen = [post["item_id"] for post in posts if post["item_id"] not in liked][::-2][:_NEW_LIKES]
    now = END + timedelta(minutes=1)
    post = {
        "item_id": f"{topic}-{len(posts) + 1}",
        "timestamp": now,
        "author_id": author,
        "text": f"{topic.capitalize()} for beginners",
        "tags": [topic],
    }
    return Community(
        [{"user_id": person, "item_id": item, "timestamp": END, "kind": "like"} for item in chosen],
        [{"user_id": person, "target_id": author, "timestamp": now}],
        [post],
    )
