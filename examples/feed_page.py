"""A forum's front page over a running affinet server: a feed, and a box of people to follow.

    affinet import stackexchange DUMP --out tables
    affinet fit forum --interactions tables/interactions.parquet --items tables/items.parquet
    affinet serve forum &
    python examples/feed_page.py forum/api.key    # once the server is ready; then open 127.0.0.1:8080

Browsers talk to this program, and only this program talks to affinet, so the key stays here.
There is no login: `?user=` says who you are. On a real site, your own session does.
"""

import argparse
import json
from html import escape
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import uvicorn
from starlette.applications import Starlette
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse

PAGE = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<title>Forum</title>
<style>
  body {{ font: 16px/1.4 system-ui; max-width: 60em; margin: 2em auto; padding: 0 1em }}
  main {{ display: grid; grid-template-columns: 2fr 1fr; gap: 3em }}
  ol {{ padding: 0 }}
  li {{ display: flex; justify-content: space-between; gap: 1em; padding: .6em 0 }}
  small {{ display: block; color: #666 }}
</style>
<form><label>User id <input name="user" value="{user}"></label> <button>Switch</button></form>
<main>
  <section id="feed"><h2>For you</h2><ol>{feed}</ol></section>
  <section id="people"><h2>Who to follow</h2><ol>{people}</ol></section>
</main>"""
ABOUT_ITEMS = {"author_of_chosen", "chosen_with", "close_to", "tagged_like"}  # reasons that name an item


class Affinet:
    def __init__(self, url, key):
        self._url, self._headers = url, {"Authorization": f"Bearer {key}"}
        self._open = build_opener(ProxyHandler({})).open  # A proxy would see the key.

    def ask(self, route, rows=None, **query):
        """A GET, or with `rows` a POST."""
        address = f"{self._url}/v1/{route}?{urlencode(query, doseq=True)}"
        body = None if rows is None else json.dumps(rows).encode()
        with self._open(Request(address, body, self._headers), timeout=30) as answer:
            return json.load(answer)


def front_page(request):
    affinet, user = request.app.state.affinet, request.query_params.get("user", "")
    who = {"user_id": user} if user else {}  # A visitor gets what is trending.
    feed, people = affinet.ask("recommend/items", **who), affinet.ask("recommend/users", n=5, **who)
    named = [why["subject"] for one in feed + people for why in one["reasons"] if why["kind"] in ABOUT_ITEMS]
    titles = titles_of(affinet, [one["id"] for one in feed] + named)
    return HTMLResponse(
        PAGE.format(
            user=escape(user),
            feed="".join(entry(one, titles.get(one["id"], one["id"]), titles, user, "like") for one in feed),
            people="".join(entry(one, one["id"], titles, user, "follow") for one in people),
        )
    )


def titles_of(affinet, ids):
    """An imported post's title is the first line of its text."""
    items = affinet.ask("items", item_id=ids) if ids else []
    return {item["item_id"]: item["text"].partition("\n")[0][:150] for item in items if item and item["text"]}


def entry(one, name, titles, user, verb):
    """Ids, titles and reasons all hold what users wrote, so each is escaped."""
    reasons = "; ".join(worded(why, titles) for why in one["reasons"])
    action = f"/{verb}?{urlencode({'user': user, 'id': one['id']})}"
    button = f'<form method="post" action="{escape(action)}"><button>{verb.title()}</button></form>'
    return (
        f"<li><div><b>{escape(name)}</b><small>{escape(reasons)}</small></div>{button if user else ''}</li>"
    )


def worded(why, titles):
    """A reason about an item ends in the item's id. Give its title instead."""
    if why["kind"] in ABOUT_ITEMS and why["subject"] in titles:
        return f"{why['text'].removesuffix(why['subject'])}“{titles[why['subject']]}”"
    return why["text"]


def record(request):
    """The row has no timestamp, so it happens now. On an old dump, that ages all that came before."""
    if request.headers.get("sec-fetch-site") != "same-origin":
        return PlainTextResponse("Only this site's own buttons may write.", 403)
    affinet, user, id_ = request.app.state.affinet, request.query_params["user"], request.query_params["id"]
    if request.url.path == "/like":
        affinet.ask("interactions", [{"user_id": user, "item_id": id_, "kind": "like"}])
    else:
        affinet.ask("follows", [{"user_id": user, "target_id": id_}])
    return RedirectResponse(f"/?{urlencode({'user': user})}", 303)


def unavailable(request, error):
    return PlainTextResponse(f"The request to affinet failed: {error}", 502)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("key_file", type=Path, help="the data folder's api.key")
    parser.add_argument("--affinet", default="http://127.0.0.1:8000", help="the server's address")
    parser.add_argument("--port", type=int, default=8080, help="this page's port")
    arguments = parser.parse_args()

    app = Starlette(exception_handlers={OSError: unavailable})
    app.state.affinet = Affinet(arguments.affinet, arguments.key_file.read_text().strip())
    app.add_route("/", front_page)
    app.add_route("/like", record, methods=["POST"])
    app.add_route("/follow", record, methods=["POST"])
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    uvicorn.run(app, host="127.0.0.1", port=arguments.port, access_log=False)
