"""Quality and bytes of fits on two Ray nodes on this machine, beside local fits. It measures no speed."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
from common import LinkTask, both, parser, paths_of, show, verdict
from rich.filesize import decimal

from affinet import DGE, GraphNet, Recommender, evaluate
from affinet.cluster import connect

sys.path.append(str(Path(__file__).parents[1] / "tests" / "cluster"))
from cluster_support import kill_one, once, two_nodes


def links(arguments, name, seed, cluster):
    task = LinkTask(arguments.data, name, seed)
    fitted = Recommender(DGE(), seed, threads=1).fit(follows=task.train, cluster=cluster)
    return task.auc(*fitted.embeddings("users"))


def ranks(arguments, name, seed, cluster):
    def make():
        made = Recommender(GraphNet(freshness=0, examples=arguments.examples), seed, threads=1)
        made.fit = partial(made.fit, cluster=cluster)
        return made

    design = {"protocol": "random", "negatives": 99, "k": 100, "seed": seed}
    return [evaluate({"it": make}, **paths_of(arguments.data, name), **design)["it"]["mrr"]]


def compare(address, measure, worker, seeds, kill):
    """Rows for local fits, fits on Ray, and one during which a worker is killed."""
    local = [measure(seed, None) for seed in range(seeds)]
    rows = [{"fit": "local", "score": both(np.mean(local, axis=0))}]
    for killing in (False, True)[: 1 + kill]:
        runs, label = 1 if killing else seeds, "Ray, seed 0, a worker killed" if killing else "Ray"
        with connect(address) as cluster:
            under_way = partial(lambda cluster: cluster.received > 5e6, cluster)
            with once(under_way, partial(kill_one, worker)) if killing else nullcontext():
                found = np.mean([measure(seed, cluster) for seed in range(runs)], axis=0)
        ratio = found / np.mean(local[:runs], axis=0)
        row = {"fit": label, "score": both(found), "over local": both(ratio)}
        row |= {"within 3%": verdict(min(ratio) >= 0.97), "losses": cluster.losses}
        rows.append(
            row | {way: decimal(getattr(cluster, way) // runs) for way in ("sent", "received", "among")}
        )
    return [dict.fromkeys(rows[-1], "") | row for row in rows]


def main():
    options = parser(__doc__)
    options.add_argument("--graphs", nargs="*", default=["lastfm", "mathoverflow"], help="for DGE")
    options.add_argument("--forums", nargs="*", default=["reddit"], help="for GraphNet")
    options.add_argument("--examples", type=int, default=GraphNet.examples, help="GraphNet's budget")
    options.add_argument("--kill", action="store_true", help="also kill a worker during one more fit")
    arguments = options.parse_args()
    tasks = [(f"DGE, AUC on {name}", links, name, "Replica") for name in arguments.graphs]
    tasks += [(f"GraphNet, MRR on {name}", ranks, name, "RayTrainWorker") for name in arguments.forums]
    with two_nodes() as nodes:
        for title, measure, name, worker in tasks:
            measure = partial(measure, arguments, name)
            show(title, compare(nodes.address, measure, worker, arguments.seeds, arguments.kill))


if __name__ == "__main__":
    main()
