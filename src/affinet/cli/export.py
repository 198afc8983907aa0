"""`affinet export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from affinet.cli import options
from affinet.cli.messages import note


def export(
    context: Context,
    source: options.Source,
    out: Annotated[Path, Argument(metavar="OUT", help="The file to write. Its extension sets the format.")],
    users: options.Users = False,
    vectors: Annotated[bool, Option("--vectors", help="Vectors instead of recommendations.")] = False,
    n: options.Count = 10,
    audiences: options.Audiences = None,
    threads: options.Threads = None,
) -> None:
    """Write everybody's recommendations, or vectors, to a file.

    Recommendations go to .csv or .parquet. Vectors go to word2vec text (.txt, .vec, .w2v) or .parquet.
    """
    if users or vectors:
        options.refuse_with(context, "--users" if users else "--vectors", audience=audiences)

    from affinet import export as files
    from affinet.recommender import Recommender

    files.check_target(out, files.VECTOR_FORMATS if vectors else files.RECOMMENDATION_FORMATS)
    recommender = Recommender.load(source, threads)
    what: Literal["users", "items"] = "users" if users else "items"
    if vectors:
        rows = files.vectors(recommender, out, what)
    else:
        filters = {"audiences": audiences} if audiences else {}
        rows = files.recommendations(recommender, out, n, what=what, **filters)
    note(f"Wrote {rows:,} {'vector' if vectors else 'recommendation'}{'' if rows == 1 else 's'} to {out}.")
