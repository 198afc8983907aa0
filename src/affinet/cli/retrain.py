"""`affinet retrain`."""

from affinet.cli import options
from affinet.cli.messages import note


def retrain(folder: options.Folder, threads: options.Threads = None) -> None:
    """Fit the model anew to all that a data folder holds."""
    from affinet.cli.folders import open_for
    from affinet.cli.output import holdings

    with open_for("retrain", folder, threads) as recommender:
        recommender.retrain()
    note(f"Retrained. {folder} holds {holdings(recommender)}.")
