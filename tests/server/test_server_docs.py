"""The interactive documentation, in Chromium."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


def test_routes_show_once_the_key_is_given_and_can_be_tried(server, browser):
    page, fetched = browser.new_page(), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{server.url}/docs")
    for key, hint in (("wrong", "That key is wrong"), (server.key, "writes are kept")):
        expect(page.locator("details")).to_have_count(0)
        page.get_by_label("Key").fill(key)
        page.get_by_role("button", name="Show the routes").click()
        expect(page.locator("#hint")).to_contain_text(hint, timeout=60_000)
    expect(page.locator("details")).to_have_count(
        sum(map(len, server.get("/openapi.json")["paths"].values()))
    )

    def send(route, **fields):
        page.locator(f"#{route} summary").click()
        for name, text in fields.items():
            page.locator(f"#{route} [name={name}], #{route} [aria-label={name}]").fill(text)
        page.locator(f"#{route} button").click()
        return expect(page.locator(f"#{route} .result"))

    send("post_items", Body=f'[{{"item_id": "{MARKUP}"}}]').to_contain_text('"accepted": 1', timeout=60_000)
    asked = send("get_recommend_items", user_id="cook-0", candidates=f"nowhere\n{MARKUP}")
    asked.to_contain_text(f'"id": "{MARKUP}"', timeout=60_000)
    expect(page.locator("img")).to_have_count(0)
    assert all(url.startswith(server.url) and server.key not in url for url in fetched)
