"""`affinet move`."""

from typing import Annotated

from typer import Option

from affinet.cli import options
from affinet.cli.messages import note

Target = Annotated[
    str, Option("--log", metavar="URL", envvar="AFFINET_LOG", help="postgresql://..., with no events yet.")
]


def move(folder: options.Folder, log: Target, threads: options.Threads = None) -> None:
    """Move a data folder's log to PostgreSQL, so that replicas can share it."""
    from affinet.cli.output import holdings
    from affinet.recommender import Recommender
    from affinet.store import folder as folders

    folders.move(folder, log)
    with Recommender.open(folder, threads, log=log) as recommender:  # which shares the snapshot
        note(f"Moved. The log of {folder} is in PostgreSQL, and holds {holdings(recommender)}.")
