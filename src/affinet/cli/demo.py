"""`affinet demo`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from affinet.cli.messages import note


def demo(
    context: Context,
    save: Annotated[Path | None, Option(metavar="DIR", help="Keep it as a data folder.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives another community.")] = 0,
    serve: Annotated[bool, Option("--serve", help="Open it in the dashboard, with live events.")] = False,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="With --serve. By default, a free one.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="With --serve, only print the link.")] = False,
) -> None:
    """Watch a feed change in a small generated community."""
    if not serve and (port is not None or no_browser):
        context.fail("--port and --no-browser need --serve.")

    from affinet.cli.folders import require_no_events
    from affinet.demo import page, story

    if save:
        require_no_events(save, "choose another folder")
    if serve:
        _serve(save, seed, port or 0, not no_browser)
    else:
        page.show(story.play(seed, save), save)


def _serve(folder: Path | None, seed: int, port: int, browser: bool) -> None:
    import secrets
    import threading
    import webbrowser

    from affinet import server
    from affinet.demo import live
    from affinet.recommender import Recommender

    # A key of its own, since it is printed: AFFINET_API_KEY may guard real data.
    community, key, stop = live.until_now(seed), secrets.token_urlsafe(16), threading.Event()

    def begin(running: server.Running) -> None:
        link = f"{running.url}/#key={key}&generated"
        print(f"The dashboard is at {link}\nIts community is generated. Ctrl-C stops it.", flush=True)
        threading.Thread(
            target=live.trickle, args=(running.url, key, community, seed, stop), daemon=True
        ).start()
        if browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    note("Generating a community, and fitting a model to it.")
    with Recommender(seed=seed, public_kinds=["like"]) as recommender:
        recommender.fit(*community, folder=folder)
        try:
            server.serve(recommender, port=port, keys=server.Keys(key), on_ready=begin)
        finally:
            stop.set()
