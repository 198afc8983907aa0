"""`affinet fit`."""

from typer import Context

from affinet.cli import clusters, options
from affinet.cli.messages import note
from affinet.cli.tables import Tables, reads_tables


@reads_tables
def fit(
    context: Context,
    folder: options.Folder,
    tables: Tables,
    model: options.Model = None,
    assignments: options.Assignments = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    ray: clusters.Address = None,
    ray_workers: clusters.Workers = None,
    replace: options.Replace = False,
) -> None:
    """Learn from a history, and keep it in a data folder.

    A table is delimited text, JSON Lines, Parquet or a workbook, and may be compressed.
    """
    from affinet.cli.assignments import arguments
    from affinet.cli.folders import require_no_events
    from affinet.cli.output import holdings
    from affinet.recommender import Recommender

    if not replace:
        require_no_events(folder, "`affinet update` adds to them, and --replace discards them")
    recommender = Recommender(seed=seed, threads=threads, **arguments(model, assignments or ()))
    with recommender, clusters.connected(context, ray, ray_workers) as cluster:
        recommender.fit(**tables, replace=replace, folder=folder, cluster=cluster)
    note(f"Fitted {recommender.info()['model']['name']}. {folder} holds {holdings(recommender)}.")
