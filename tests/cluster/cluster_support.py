"""A Ray cluster of two nodes on this machine's loopback, and ways to lose a worker."""

import os
import secrets
import signal
import threading
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ray._private.state import actors as actor_table
from ray.cluster_utils import Cluster
from ray_guard import guarded

from affinet.cluster.connection import NO_TPUS, discreetly

_BRISK = {
    "RAY_worker_niceness": "0",  # or a busy machine would starve the workers
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # to see sooner that a fit has ended
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one process fewer for each attempt
}


@contextmanager
def own_files():
    """Ray's token and logs stay out of the user's folders."""
    with (
        TemporaryDirectory(prefix="r", ignore_cleanup_errors=True) as folder,  # sockets' paths must be short
        patch.dict(os.environ, RAY_TMPDIR=folder, RAY_AUTH_TOKEN=secrets.token_hex()),
        patch.dict(os.environ, _BRISK),
    ):
        yield


def add_node(nodes, **options):
    idle = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
    with discreetly():
        return nodes.add_node(resources=NO_TPUS, object_store_memory=400 << 20, **idle, **options)


@contextmanager
def two_nodes():
    """Each has one CPU, its own scheduler and its own object store."""
    with own_files(), guarded() as started:
        nodes = Cluster(shutdown_at_exit=True)
        try:
            add_node(nodes, _system_config={"health_check_period_ms": 500})  # to miss a node sooner
            add_node(nodes)
            assert started.count("raylet") == 2  # so the guard sees what Ray starts
            yield nodes
        finally:
            nodes.shutdown()


def actors(name):
    """The living actors of a class in this cluster, as (node, pid)."""
    return sorted(
        (actor["Address"]["NodeID"], actor["Pid"])
        for actor in actor_table().values()
        if name in actor["ActorClassName"] and actor["State"] == "ALIVE"
    )


def kill_one(name):
    os.kill(actors(name)[-1][1], signal.SIGKILL)


@contextmanager
def once(due, act):
    """Call `act` from another thread as soon as `due()` holds, which must happen within the block."""
    over, acted = threading.Event(), threading.Event()

    def watch():
        while not over.wait(0.01):
            if due():
                act()
                acted.set()
                return

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
    assert acted.is_set()
