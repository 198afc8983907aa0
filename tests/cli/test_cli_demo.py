"""The generated community, and the story told about it."""

import pytest
from cli_support import contents, ids, refusal, run

from affinet.demo import generate, story


def test_a_seed_decides_the_community():
    assert generate(1) == generate(1) != generate(2)


def test_nobody_likes_a_post_before_it_exists():
    community = generate()
    created = {post["item_id"]: post["timestamp"] for post in community.items}
    assert len(created) == len(community.items)
    assert all(like["timestamp"] >= created[like["item_id"]] for like in community.interactions)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_news_lifts_its_topic(seed):
    told = story.play(seed)
    still_open = {one.id for one in told.after.feed} & {one.id for one in told.before.feed}

    def places(feed):
        topics = [told.posts[one.id]["tags"][0] for one in feed if one.id in still_open]
        return sum(place for place, topic in enumerate(topics) if topic == told.topic)

    assert places(told.after.feed) < places(told.before.feed)


def test_the_page_shows_what_the_saved_folder_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    page = run("demo", "--save", "kept").stdout
    assert "generated" in page.splitlines()[0]
    assert max(map(len, page.splitlines())) <= 80
    for item in ids("recommend", "kept", "ana", "-n", 8):
        assert f" {item} " in page.partition("sees now")[2]
    before = contents(tmp_path / "kept")
    assert "already holds events" in refusal("demo", "--save", "kept")
    assert contents(tmp_path / "kept") == before
