"""`affinet update`."""

from typing import Annotated

from typer import Context, Option

from affinet.cli import options
from affinet.cli.messages import note
from affinet.cli.tables import Tables, reads_tables


@reads_tables
def update(
    context: Context,
    folder: options.Folder,
    tables: Tables,
    no_learn: Annotated[bool, Option("--no-learn", help="Take in the rows, but train nothing.")] = False,
    threads: options.Threads = None,
) -> None:
    """Add new rows to a data folder."""
    from affinet.cli.folders import require_data_folder
    from affinet.cli.output import holdings
    from affinet.events import TABLES, read_batch
    from affinet.recommender import Recommender

    require_data_folder(folder)
    # Opening can be slow, and can rewrite the snapshot, so bad input must show first.
    batch = read_batch(*map(tables.get, TABLES))
    with Recommender.open(folder, threads) as recommender:
        recommender.update(*batch.tables(), learn=not no_learn)
    note(f"Updated. {folder} holds {holdings(recommender)}.")
