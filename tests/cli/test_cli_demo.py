"""The generated community, and the story told about it."""

import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import islice

import httpx
import pytest
from cli_support import contents, ids, refusal, run

from affinet.demo import generate, live, story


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


def test_people_keep_to_their_tastes_and_like_nothing_twice():
    community = generate()
    tastes = {(like["user_id"], like["item_id"].partition("-")[0]) for like in community.interactions}
    posts = {post["item_id"] for post in community.items}
    likes = {(like["user_id"], like["item_id"]) for like in community.interactions}
    doings = list(islice(live.doings(community), 10_000))
    for person, table, row in doings:
        if table == "items":
            assert row["item_id"] not in posts
            posts.add(row["item_id"])
        elif table == "interactions":
            assert row["item_id"] in posts
            assert (person, row["item_id"].partition("-")[0]) in tastes
            assert (person, row["item_id"]) not in likes
            likes.add((person, row["item_id"]))
    assert list(dict(Counter(table for _, table, _ in doings).most_common())) == [
        "interactions",
        "items",
        "follows",
    ]


def test_serving_opens_a_signed_in_link_and_stays_alive(tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    environment = os.environ | {"BROWSER": str(browser), "AFFINET_API_KEY": "a-real-secret"}
    command = [sys.executable, "-m", "affinet", "demo", "--serve", "--save", tmp_path / "kept"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            link, url, key = re.search(
                r"(http://127\S+)/#key=(\S+)&generated", process.stdout.readline()
            ).group(0, 1, 2)
            with httpx.Client(
                headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60
            ) as client:
                for _ in range(600):
                    info = client.get(f"{url}/v1/info").json()
                    if info["rates"]["events_per_second"] and opened.exists():
                        break
                    time.sleep(0.1)
        finally:
            process.send_signal(signal.SIGINT)
        log = process.communicate()[1]
    assert process.returncode == 0, log
    assert info["rates"]["events_per_second"] > 0 < info["rates"]["p50_ms"]
    assert opened.read_text().strip() == link
    assert key != "a-real-secret"
    assert key not in log
    assert ids("recommend", tmp_path / "kept", "ana")
    assert "need --serve" in run("demo", "--no-browser", code=2).stderr
