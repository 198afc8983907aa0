"""The dashboard in a real Chromium, against real servers."""

import re

import pytest
from communities import communities
from playwright.sync_api import expect
from server_support import serving

from affinet import Recommender

expect.set_options(timeout=30_000)  # The first map may have to compile.


@pytest.fixture
def page(browser):
    """A fresh tab, which fails its test on a script's error or a breach of the page's policy."""
    with browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce") as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        yield tab
        assert faults == []


def enter(page, served, user="cook-0"):
    page.goto(f"{served.url}/#key={served.read_key}")
    expect(page.locator("#suggested [aria-current=true]")).not_to_have_text("A visitor")
    page.get_by_label("User id").fill(user)
    page.keyboard.press("Enter")
    shows(page, user)


def shows(page, user):
    expect(page.locator(".who")).to_have_text(user)


def listed(page, name="feed"):
    return page.locator(f"#{name}-list > li").evaluate_all("rows => rows.map(row => row.dataset.id)")


def test_signing_in_and_out_keeps_the_key_out_of_addresses(page, server):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    for wrong in ("guess", "clé 🔑"):
        page.get_by_label("Key", exact=True).fill(wrong)
        page.keyboard.press("Enter")
        expect(page.locator("#refusal")).to_contain_text("does not accept")
        expect(page.locator("main")).to_be_hidden()
    page.get_by_label("Key", exact=True).fill(server.read_key)
    page.keyboard.press("Enter")
    expect(page.locator("#users")).to_have_text("24")
    page.reload()
    expect(page.locator("#items")).to_have_text("48")
    expect(page.locator("#generated")).to_be_hidden()
    page.get_by_text("Sign out").click()
    expect(page.get_by_label("Key", exact=True)).to_be_focused()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
    assert "cook" not in page.locator("main").text_content()
    assert all(url.startswith(server.url) and server.read_key not in url for url in requests)


def test_a_link_signs_in_and_leaves_the_address(page, server):
    page.goto(f"{server.url}/#key={server.read_key}&generated")
    expect(page.locator("#generated")).to_be_visible()
    shows(page, server.get("/v1/map")["busiest"][0])
    assert server.read_key not in page.url


def test_a_user_is_shown_as_the_server_answers(page, server):
    enter(page, server, "sail-3")
    feed = server.get("/v1/recommend/items", user_id="sail-3")
    people = server.get("/v1/recommend/users", user_id="sail-3", n=5)
    assert listed(page) == [one["id"] for one in feed]
    assert listed(page, "people") == [one["id"] for one in people]
    expect(page.locator("#feed-list .name").first).to_have_text(
        server.get("/v1/items", item_id=feed[0]["id"])[0]["text"]
    )
    expect(page.locator("#people-list small").first).to_contain_text(
        people[0]["reasons"][0]["text"].split()[0]
    )
    expect(page.locator("#history-list li")).to_have_count(len(server.get("/v1/history", user_id="sail-3")))
    expect(page.locator("#latency")).to_contain_text("ms")
    page.locator("#people-list a").first.click()
    shows(page, people[0]["id"])
    page.go_back()
    shows(page, "sail-3")


def test_the_try_out_changes_the_list_and_writes_nothing(page, server):
    batches = server.get("/v1/info")["batches"]
    enter(page, server, "cook-0")
    before = listed(page)
    page.locator("#feed-list button").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#tryout-note")).to_contain_text("Trying 1 item")
    assert listed(page) == server.ids(user_id="cook-0", recent=before[0]) != before
    expect(page.locator("#feed-list button").first).to_be_focused()
    expect(page.locator("#feed-list .move").get_by_text("new").first).to_be_visible()
    page.get_by_text("Try as a visitor").click()
    shows(page, "a visitor")
    assert listed(page) == server.ids(recent=before[0])
    page.get_by_text("Reset").click()
    expect(page.locator("#recent")).to_be_empty()
    assert listed(page) == server.ids()
    assert server.get("/v1/info")["batches"] == batches


def test_the_map_answers_to_the_pointer_and_the_keyboard(page, server):
    enter(page, server)
    points = server.get("/v1/map")["points"]
    expect(page.locator("#names text")).to_contain_text(["cook", "sail"])
    expect(page.locator("#marks .ring")).to_have_count(10)
    item = server.get("/v1/items", item_id=points[-1]["id"])[0]
    page.locator("#dots > *").last.hover(force=True)
    expect(page.locator("#tip")).to_have_text(f"{item['text']}Item by {item['author_id']}")
    page.locator("#dots > *").last.click(force=True)
    expect(page.locator("#recent")).to_contain_text(item["text"])
    page.locator("#dots > *").nth(5).click(force=True)
    shows(page, points[5]["id"])
    page.mouse.move(0, 0)
    page.keyboard.press("ArrowUp")
    expect(page.locator("#tip")).to_have_text(f"{points[5]['id']}User")
    page.keyboard.press("ArrowLeft" if points[5]["x"] > 0.5 else "ArrowRight")
    side, chosen = page.locator("#tip").get_attribute("data-key").split()
    assert chosen != points[5]["id"]
    page.keyboard.press("Enter")
    expect(
        page.locator("#marks text").get_by_text(chosen) if side == "user" else page.locator("#marks .tried")
    ).to_be_visible()


def test_text_stays_text_and_fits_a_narrow_dark_screen(page, start_server):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    odd, wide = f"{markup}&n=1#%2F+", "猫" * 1300
    tables = communities()
    for item in tables["items"]:
        item |= {"text": markup + "w" * 300, "tags": [markup, wide]}
    tables["interactions"] += [
        {"user_id": odd, "item_id": f"{wide}{n}", "text": markup, "kind": markup} for n in range(20)
    ]
    tables["follows"] += [{"user_id": who, "target_id": "cook-1"} for who in (odd, wide)]
    served = start_server(Recommender(threads=1).fit(**tables))
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    enter(page, served)
    page.get_by_label("User id").fill(odd)
    page.keyboard.press("Enter")
    expect(page.locator(".who")).to_contain_text(markup)
    expect(page.locator("#history-list li")).to_have_count(20)
    page.locator("#feed-list button").first.click()
    for place in ("#feed-list .name", "#history-list small", "#recent", "#suggested", "#names"):
        expect(page.locator(place).first).to_contain_text("<img src=x")
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 60


def test_an_empty_folder_fills_in_and_a_lost_server_is_reported(page, tmp_path):
    with serving(tmp_path, model="trending") as served:
        page.goto(f"{served.url}/#key={served.key}")
        expect(page.get_by_text("No events yet")).to_be_visible()
        served.post("/v1/events", communities())
        expect(page.locator("#users")).to_have_text("24")
        expect(page.locator("#rate")).not_to_have_text("0.0")
        expect(page.locator("#map-message")).to_contain_text("no vectors")
        expect(page.locator("#feed-list button")).to_have_count(10)
        page.context.set_offline(True)
        expect(page.locator("#status")).to_have_text("Offline")
        page.context.set_offline(False)
        expect(page.locator("#status")).to_have_text("Live")
    expect(page.locator("#outage")).to_be_visible()
    expect(page.locator("#users")).to_have_text("24")
