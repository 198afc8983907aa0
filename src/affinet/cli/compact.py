"""`affinet compact`."""

from affinet.cli import options
from affinet.cli.messages import note


def compact(folder: options.Folder, threads: options.Threads = None) -> None:
    """Erase what is deleted or expired from a data folder's files, and retrain."""
    from affinet.cli.folders import open_for
    from affinet.cli.output import holdings

    with open_for("compact", folder, threads) as recommender:
        recommender.compact()
    note(f"Compacted. {folder} holds {holdings(recommender)}.")
