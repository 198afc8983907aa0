"""`affinet demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def demo(
    save: Annotated[Path | None, Option(metavar="DIR", help="Keep it as a data folder.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives another community.")] = 0,
) -> None:
    """Watch a feed change in a small generated community."""
    from affinet.cli.folders import require_no_events
    from affinet.demo import page, story

    if save:
        require_no_events(save, "choose another folder")
    page.show(story.play(seed, save), save)
