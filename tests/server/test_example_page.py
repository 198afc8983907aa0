"""From a forum's dump to examples/feed_page.py in a real Chromium."""

import re
import subprocess
import sys
from contextlib import chdir, contextmanager
from urllib.parse import urlencode

import httpx
import pytest
from forum import EXAMPLES, MARKUP, affinet, import_forum, title
from playwright.sync_api import expect
from server_support import serving


@pytest.fixture(scope="module")
def forum(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("forum")):
        import_forum()
        tables = "--interactions", "tables/interactions.parquet", "--items", "tables/items.parquet"
        affinet("fit", "forum", *tables, "--threads", "1")
    with serving(folder / "forum", threads=1) as served:
        yield served


@contextmanager
def front_page(served, key_file, key):
    key_file.write_text(key + "\n")
    command = [sys.executable, EXAMPLES / "feed_page.py", key_file, "--affinet", served.url, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def site(forum, tmp_path_factory):
    with front_page(forum, tmp_path_factory.mktemp("site") / "api.key", forum.key) as url:
        yield url


@pytest.fixture
def page(browser, forum, site):
    """A tab that fails its test if it asks anything but the site, or is sent the key."""
    with browser.new_context() as context:
        tab, requests = context.new_page(), []
        tab.on("request", lambda request: requests.append(request))
        yield tab
        assert requests
        for request in requests:
            assert request.url.startswith(f"{site}/")
            assert forum.key not in f"{request.url} {request.response().all_headers()}"
        assert forum.key not in tab.content()


def names(page, box):
    return page.locator(f"#{box} b").all_text_contents()


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button).first.click()


def test_the_page_shows_the_servers_answers_and_its_buttons_change_them(page, forum, site):
    page.goto(site)
    assert names(page, "feed") == list(map(title, forum.ids()))
    expect(page.locator("main button")).to_have_count(0)
    page.get_by_label("User id").fill("4")
    press(page, "Switch")
    feed, people = forum.ids(user_id="4"), forum.ids("/v1/recommend/users", user_id="4", n=5)
    assert (len(feed), len(people)) == (10, 5)
    assert (names(page, "feed"), names(page, "people")) == (list(map(title, feed)), people)
    expect(page.locator("#people")).to_contain_text(re.compile(r"wrote “bread \d+ <img"))

    press(page, "Like")
    assert title(feed[0]) not in names(page, "feed")
    assert forum.get("/v1/history", user_id="4")[0]["item_id"] == feed[0]
    followed = names(page, "people")[0]
    press(page, "Follow")
    assert followed not in names(page, "people")
    expect(page.locator("#feed")).to_contain_text(f"by {followed}, whom you follow")


def test_what_users_wrote_stays_text(page, forum, site):
    me, fan = f'">me {MARKUP}', f'">fan {MARKUP}'
    forum.post("/v1/follows", [{"user_id": fan, "target_id": me}])
    forum.post("/v1/items", [{"item_id": f"untitled {MARKUP}", "author_id": fan}])
    page.goto(f"{site}/?{urlencode({'user': me})}")
    expect(page.get_by_label("User id")).to_have_value(me)
    with page.expect_navigation():
        page.locator("#people li").filter(has_text=fan).get_by_role("button").click()
    assert f"untitled {MARKUP}" in names(page, "feed")
    expect(page.locator("#feed")).to_contain_text(f"by {fan}, whom you follow")
    expect(page.locator("img")).to_have_count(0)


def test_other_sites_can_neither_write_nor_read(forum, site):
    with httpx.Client(base_url=site, trust_env=False) as client:
        assert client.post("/like?user=eve&id=1", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 400
    assert forum.get("/v1/history", user_id="eve") == []


def test_a_wrong_key_is_reported_and_not_shown(forum, tmp_path):
    with front_page(forum, tmp_path / "api.key", "a-stale-key") as url:
        answer = httpx.get(url, trust_env=False)
    assert (answer.status_code, "401" in answer.text, "stale" in answer.text) == (502, True, False)
