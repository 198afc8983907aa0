"""`affinet export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from affinet.base.files import check_target
from affinet.cli import clusters, options
from affinet.cli.messages import note


def export(
    context: Context,
    source: options.Source,
    out: Annotated[
        Path | None, Argument(metavar="[OUT]", help="The file to write. Its extension sets the format.")
    ] = None,
    user: Annotated[str | None, Option(metavar="ID", help="All that is held on this user instead.")] = None,
    users: options.Users = False,
    vectors: Annotated[bool, Option("--vectors", help="Vectors instead of recommendations.")] = False,
    n: options.Count = 10,
    audiences: options.Audiences = None,
    threads: options.Threads = None,
    ray: clusters.Address = None,
    ray_workers: clusters.Workers = None,
) -> None:
    """Write everybody's recommendations, or vectors, or all that is held on one user.

    Recommendations go to .csv or .parquet. Vectors go to word2vec text (.txt, .vec, .w2v) or .parquet.
    A user's data goes to .json, or is printed.
    """
    if vectors or user is not None:
        on_ray = {"ray": ray is not None, "ray-workers": ray_workers}
        options.refuse_with(context, "--vectors" if vectors else "--user", **on_ray)
    if user is not None:
        options.refuse_with(context, "--user", users=users, vectors=vectors, audience=audiences)
        _export_user(source, user, out, threads)
        return
    if out is None:
        context.fail("Give OUT, the file to write.")
    if users or vectors:
        options.refuse_with(context, "--users" if users else "--vectors", audience=audiences)

    from affinet import export as files
    from affinet.events.problems import counted
    from affinet.recommender import Recommender

    check_target(out, files.VECTOR_FORMATS if vectors else files.RECOMMENDATION_FORMATS)
    recommender = Recommender.load(source, threads)
    what: Literal["users", "items"] = "users" if users else "items"
    if vectors:
        rows = files.vectors(recommender, out, what)
    else:
        filters = {"audiences": audiences} if audiences else {}
        with clusters.connected(context, ray, ray_workers) as cluster:
            rows = files.recommendations(recommender, out, n, what=what, cluster=cluster, **filters)
    note(f"Wrote {counted(rows, 'vector' if vectors else 'recommendation')} to {out}.")


def _export_user(source: Path, user_id: str, out: Path | None, threads: int | None) -> None:
    from affinet import export as files
    from affinet.cli.output import show_json
    from affinet.recommender import Recommender

    if out is None:
        show_json(Recommender.load(source, threads).export_user(user_id))
        return
    check_target(out, files.USER_FORMATS)
    files.user(Recommender.load(source, threads), out, user_id)
    note(f"Wrote all that is held on {user_id} to {out}.")
