"""Joining a cluster, and what can be asked of it."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from unittest.mock import patch

from affinet.base.errors import InputError
from affinet.base.extras import needing
from affinet.base.work import available_threads
from affinet.cluster.team import Staff
from affinet.models.baselines.line import LINE
from affinet.models.embedding.embedding import Training
from affinet.models.graphnet import GraphNet
from affinet.models.protocol import ModelSettings
from affinet.requests import count

if TYPE_CHECKING:
    import pyarrow as pa

    from affinet.base.arrays import Nodes
    from affinet.models.embedding.job import Job
    from affinet.models.graphnet.training import Trainer
    from affinet.recommender import Recommender

T = TypeVar("T")
_CONNECT_SECONDS = 10
_DISCREET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, 0 keeps Ray on loopback. Otherwise it finds its address by routing to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # which would upload the current folder
}
NO_TPUS = {"TPU": 0}  # Ray would ask a cloud's metadata server about any that it found


class Cluster(Staff):
    """What `connect` gives. Pass it as `cluster` to `fit`, `evaluate`, `recommend_many` or an export.

    Each driver loads when it is first used, since Ray Train and Ray Data are slow to import.
    """

    def admit(self, model: ModelSettings) -> None:
        if not isinstance(model, Training | LINE | GraphNet):
            raise InputError(
                f"{model.name} cannot be trained on Ray: fit it without, or choose dge, graphnet, deepwalk, "
                "node2vec or line. Any model can be swept or exported there."
            )
        if isinstance(model, GraphNet) and model.weights:
            raise InputError("graphnet with borrowed weights trains nothing: fit it without Ray")
        self.team()

    def skipgram(self, job: "Job") -> "Nodes":
        from affinet.cluster.skipgram import train

        return train(self, job)

    def graphnet(self, trainer: "Trainer") -> None:
        from affinet.cluster.graphnet import train

        train(self, trainer)

    def trials(self, label: str, work: Callable[[int, int], T], count: int) -> list[T]:
        from affinet.cluster.trials import run

        return run(self, label, work, count)

    def recommend_many(
        self, recommender: "Recommender", users: Sequence[str] | None, request: dict[str, Any]
    ) -> "pa.Table":
        from affinet.cluster.recommending import recommend_many

        return recommend_many(self, recommender, users, request)


@contextmanager
def connect(address: str, workers: int | None = None) -> Iterator[Cluster]:
    """Join the cluster at `HOST:PORT`, or the one that `auto` finds. `local` starts one, and stops it after.

    If the program has joined a cluster already, `auto` uses that one and stays in it.
    """
    cluster = Cluster(None if workers is None else count(workers, "workers"))
    ray = needing("ray", "Ray", "ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"  # Ray Data reads it at every run
    if ray.is_initialized():
        if address != "auto":
            raise InputError(f'this program is in a Ray cluster already: connect to "auto", not {address!r}')
        yield cluster
        return
    if address not in ("local", "auto"):
        _knock(address)
    own = {"num_cpus": available_threads(), "resources": NO_TPUS, "include_dashboard": False}
    try:
        _join(ray, address, own if address == "local" else {})
        yield cluster
    finally:
        ray.shutdown(wait_for_processes=True)


@contextmanager
def discreetly() -> Iterator[None]:
    """Nodes that start within it listen on loopback alone, and call nobody.

    With the dashboard and usage reports both off, Ray still starts its dashboard's process, which asks three
    clouds' metadata servers where it is, and tells Ray's makers that reports are off. No setting stops that
    in Ray 2.61, so the process is left out. `tests/cluster/ray_guard.py` checks that this still works.
    """
    with (
        patch.dict(os.environ, _DISCREET),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # these two are read on import
        patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _join(ray: Any, address: str, options: dict[str, Any]) -> None:
    try:
        with discreetly():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error


def _knock(address: str) -> None:
    """Ray itself would try a closed port for many minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) >= 1 << 16:
        raise InputError(f"a Ray address is HOST:PORT, auto or local, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"no Ray cluster answers at {address} ({error}): start one, or use local") from error
