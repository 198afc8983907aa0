"""`affinet update`."""

from typing import Annotated

from typer import Context, Option

from affinet.cli import options
from affinet.cli.messages import note


def update(
    context: Context,
    folder: options.Folder,
    interactions: options.Interactions = None,
    follows: options.Follows = None,
    items: options.Items = None,
    actions: options.Actions = None,
    no_learn: Annotated[bool, Option("--no-learn", help="Take in the rows, but train nothing.")] = False,
    threads: options.Threads = None,
) -> None:
    """Add new rows to a data folder."""
    tables = options.tables(context, interactions, follows, items, actions)

    from affinet.cli.folders import require_data_folder
    from affinet.cli.output import holdings
    from affinet.events import read_batch
    from affinet.recommender import Recommender

    require_data_folder(folder)
    # Opening can be slow, and can rewrite the snapshot, so check first. A pipe can be read only once.
    if not any(path and path.is_fifo() for path in tables):
        read_batch(*tables)
    with Recommender.open(folder, threads) as recommender:
        recommender.update(*tables, learn=not no_learn)
    note(f"Updated. {folder} holds {holdings(recommender)}.")
