"""What the benchmarks share: arguments, link prediction, and a table that says whether a target was met."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

GRAPHS = ["lastfm", "mathoverflow"]
SETS = {"travel": "items", "reddit": "items", "lastfm": "items", "douban-music": "items"}
SETS |= {"mathoverflow": "people", "collegemsg": "people", "epinions": "people"}
# A process starts with its parent's peak memory, so each is launched by a small one.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(f"\\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}")
"""


def parser(description, data=True):
    found = argparse.ArgumentParser(description=description)
    if data:
        found.add_argument("data", type=Path, help="a folder of data sets: see docs/benchmarks.md")
    found.add_argument("--seeds", type=int, default=3)
    found.add_argument("--threads", type=int, default=2)
    return found


def paths_of(data, name):
    paths = {table: data / name / f"{table}.csv.gz" for table in ("interactions", "follows", "items")}
    if not (found := {table: path for table, path in paths.items() if path.exists()}):
        raise SystemExit(f"{data / name} holds no tables: see docs/benchmarks.md")
    return found


def read(data, name, table):
    return pd.read_csv(data / name / f"{table}.csv.gz", dtype=str, keep_default_na=False)


def timed(work, *arguments, **options):
    """Seconds, and the result."""
    started = perf_counter()
    result = work(*arguments, **options)
    return perf_counter() - started, result


def measured(command, **options):
    """Run a process. Return its seconds, its peak megabytes and what it printed."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    seconds, printed = timed(subprocess.check_output, launch, text=True, **options)
    output, megabytes = printed.rstrip().rsplit("\n", 1)
    return seconds, float(megabytes), output


def median_seconds(work, inputs):
    return statistics.median(timed(work, value)[0] for value in inputs)


class LinkTask:
    """A follow graph as undirected links, in file order, with a random tenth held out."""

    def __init__(self, data, name, seed):
        follows = read(data, name, "follows")
        self.dated = "timestamp" in follows
        pairs = np.sort(follows[["user_id", "target_id"]].to_numpy(), axis=1)
        links = pd.DataFrame(pairs, columns=["user_id", "target_id"]).drop_duplicates()
        links, rng = links[links.user_id != links.target_id], np.random.default_rng(seed)
        held = rng.random(len(links)) < 0.1
        self.train = links[~held]
        nodes = np.unique(self.train.to_numpy())
        self._linked = links[held & links.isin(set(nodes)).all(axis=1)].to_numpy()
        real = set(map(tuple, links.to_numpy()))
        drawn = (np.sort(rng.choice(pool, (50_000, 2)), axis=1) for pool in (nodes, self._linked.ravel()))
        self._unlinked = [
            np.array([(a, b) for a, b in pairs if a != b and (a, b) not in real]) for pairs in drawn
        ]

    def auc(self, ids, vectors):
        """The chance that a held-out link has a higher cosine than an unlinked pair, for two kinds of pair.

        The first are drawn uniformly. The second have the links' own degrees, so degree tells nothing.
        """
        index = pd.Index(list(map(str, ids)))
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        linked, *unlinked = (
            (unit[index.get_indexer(pairs[:, 0])] * unit[index.get_indexer(pairs[:, 1])]).sum(axis=1)
            for pairs in (self._linked, *self._unlinked)
        )
        return [float(np.searchsorted(np.sort(others), linked).mean() / len(others)) for others in unlinked]


def both(auc):
    return " / ".join(f"{value:.3f}" for value in auc)


def as_good(auc, peer_auc):
    return all(np.subtract(auc, peer_auc) >= -0.005)


def verdict(met):
    return "met" if met else "MISSED"


def show(title, rows):
    """Print dicts as a Markdown table."""
    head, *body = (f"| {' | '.join(map(str, cells))} |" for cells in (rows[0], *map(dict.values, rows)))
    caption = f"{title} ({platform.machine()}, {os.cpu_count()} cores)\n"
    print(caption, head, "|---" * len(rows[0]) + "|", *body, "", sep="\n", flush=True)
