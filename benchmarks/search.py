"""Exact top-10 against faiss IndexFlatIP, one query at a time, and the start-up of the command line."""

import subprocess
import sys

import faiss
import numpy as np
import pyarrow as pa
from common import median_seconds, parser, show, verdict

from affinet.base.arrays import NONE
from affinet.events import read_batch
from affinet.graph.apply import apply
from affinet.graph.eligibility import gate_for
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM
from affinet.graph.rules import Rules
from affinet.search.index import VectorIndex
from affinet.search.score import Probe


def compare(shape, vectors, threads):
    graph = Graph(Rules())
    items = apply(graph, read_batch(items=pa.table({"item_id": np.arange(len(vectors))})), True).active
    index, peer = VectorIndex(graph.nodes, vectors.shape[1], "scan"), faiss.IndexFlatIP(vectors.shape[1])
    index.refresh(vectors, items)
    peer.add(vectors)

    def ours(query):
        gate = gate_for(graph, NONE, ITEM, 0)
        return index.top(Probe(query, 0.0, 0, False), vectors, ITEM, gate, 10).nodes

    def theirs(query):
        return peer.search(query[None], 10)[1][0]

    queries = vectors[:100]
    same = np.mean([set(ours(query)) == set(theirs(query)) for query in queries])
    seconds, peer_seconds = median_seconds(ours, queries), np.inf
    for count in {1, threads}:  # the scan always uses one
        faiss.omp_set_num_threads(count)
        peer_seconds = min(peer_seconds, median_seconds(theirs, queries))
    figures = {"affinet ms": f"{1e3 * seconds:.1f}", "faiss ms": f"{1e3 * peer_seconds:.1f}"}
    judged = {"same answers": f"{same:.0%}", "target": f"3x {verdict(peer_seconds >= 3 * seconds)}"}
    return {"vectors": shape, **figures, "ratio": f"{peer_seconds / seconds:.1f}", **judged}


if __name__ == "__main__":
    arguments, rng = parser(__doc__, data=False).parse_args(), np.random.default_rng(0)
    noise = rng.standard_normal((1_000_000, 128), np.float32)
    clusters = noise / 2 + rng.standard_normal((200, 128), np.float32)[rng.integers(200, size=len(noise))]
    shapes = {"Gaussian": noise, "200 clusters": clusters}
    show("Top-10 of 1,000,000 x 128", [compare(*shape, arguments.threads) for shape in shapes.items()])
    seconds = median_seconds(subprocess.check_output, [[sys.executable, "-m", "affinet", "--help"]] * 9)
    show("Start-up", [{"affinet --help s": f"{seconds:.2f}", "target": f"0.3 {verdict(seconds <= 0.3)}"}])
