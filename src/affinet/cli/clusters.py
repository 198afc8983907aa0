"""The options `--ray` and `--ray-workers`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from affinet.cli.messages import note

if TYPE_CHECKING:
    from affinet.cluster import Cluster

Address = Annotated[
    str | None,
    Option("--ray", metavar="ADDRESS|local", help="Use a Ray cluster: HOST:PORT, auto, or a new one."),
]
Workers = Annotated[
    int | None, Option("--ray-workers", metavar="N", min=1, help="How many processes share the work on Ray.")
]


@contextmanager
def connected(context: Context, address: str | None, workers: int | None) -> Iterator["Cluster | None"]:
    if address is None:
        if workers:
            context.fail("--ray-workers needs --ray.")
        yield None
        return
    from rich.filesize import decimal

    from affinet.cluster import connect

    with connect(address, workers) as cluster:
        yield cluster
    among = f", and offered each other {decimal(cluster.among)}" * bool(cluster.among)
    note(f"Ray's workers were sent {decimal(cluster.sent)}, returned {decimal(cluster.received)}{among}.")
