"""From an edge list to vectors against PecanPy, each as a whole process, and the gain from threads."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import GRAPHS, LinkTask, as_good, both, measured, parser, show, timed, verdict

from affinet import DGE, Recommender

# PecanPy's default settings, with its fastest mode for an unweighted graph.
OURS = """
import sys, numpy, affinet
links, out, name, threads, seed = sys.argv[1:]
model = {"name": name, "walks": 10, "length": 80, "window": 10, "negatives": 5}
ids, vectors = affinet.Recommender(model, int(seed), int(threads)).fit(follows=links).embeddings("users")
numpy.savez(out, IDs=ids, data=vectors)
"""


def run(command, task, out):
    """Seconds, peak megabytes and AUC."""
    seconds, megabytes, _ = measured(command, stderr=subprocess.DEVNULL)
    with np.load(out) as saved:
        return seconds, megabytes, *task.auc(saved["IDs"], saved["data"])


def compare(arguments, name, folder):
    runs, (links, edges, out) = [], (folder / file for file in ("links.csv", "links.edg", "out.npz"))
    for seed in range(arguments.seeds):
        task = LinkTask(arguments.data, name, seed)
        task.train.to_csv(links, index=False)
        task.train.to_csv(edges, index=False, header=False, sep="\t")
        peer = ["--input", edges, "--output", out, "--mode", "FirstOrderUnweighted", "--delimiter", "\t"]
        commands = [[arguments.pecanpy, *peer, "--workers", arguments.threads, "--random_state", seed]]
        commands += [[sys.executable, "-c", OURS, links, out, m, arguments.threads, seed] for m in MODELS]
        runs.append([run(command, task, out) for command in commands])
    peer, *ours = np.mean(runs, axis=0)
    for model, (seconds, megabytes, *auc) in zip(["PecanPy", *MODELS], [peer, *ours], strict=True):
        met = peer[0] >= 4 * seconds and megabytes < peer[1] and as_good(auc, peer[2:])
        figures = {"s": f"{seconds:.1f}", "MB": f"{megabytes:.0f}", "AUC": both(auc)}
        judged = {"ratio": f"{peer[0] / seconds:.1f}", "target": f"4x {verdict(met)}" * (model in MODELS)}
        yield {"graph": name, "model": model, **figures, **judged}


def threading(arguments, name, negatives):
    runs = []
    for seed in range(arguments.seeds):
        task = LinkTask(arguments.data, name, seed)
        fits = [timed(Recommender(DGE(negatives=negatives), seed, t).fit, follows=task.train) for t in (1, 2)]
        runs.append([(seconds, *task.auc(*fitted.embeddings("users"))) for seconds, fitted in fits])
    (one, *one_auc), (two, *two_auc) = np.mean(runs, axis=0)
    figures = {"1 thread s": f"{one:.2f}", "2 threads s": f"{two:.2f}", "ratio": f"{one / two:.2f}"}
    quality = {"AUC": f"{both(one_auc)}, {both(two_auc)}", "target": f"1.7x {verdict(one >= 1.7 * two)}"}
    return {"graph": name, "negatives": negatives, **figures, **quality}


MODELS = ["node2vec", "dge"]

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--pecanpy", help="its command, from an environment of its own: it needs numpy 1")
    options.add_argument("--graphs", nargs="+", default=GRAPHS)
    arguments = options.parse_args()
    for model in MODELS:  # fills the cache of kernels
        Recommender(model).fit(follows=[{"user_id": "a", "target_id": "b"}]).embeddings("users")
    show("Threads", [threading(arguments, name, k) for name in arguments.graphs for k in (0, 5)])
    if arguments.pecanpy:
        with tempfile.TemporaryDirectory() as folder:
            rows = [row for name in arguments.graphs for row in compare(arguments, name, Path(folder))]
        show(f"Edge list to vectors on {arguments.threads} threads", rows)
