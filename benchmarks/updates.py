"""DGE's updates: their cost in a small and a large graph, and their quality against a full retrain."""

import numpy as np
import pyarrow as pa
from common import GRAPHS, LinkTask, both, median_seconds, parser, show, verdict

from affinet import DGE, Recommender


def stream(edges, seed):
    """Interactions among edges / 20 users and as many items, with long-tailed degrees, a second apart."""
    rng, nodes = np.random.default_rng(seed), edges // 20
    users, items = (nodes * rng.random((2, edges + 5000)) ** 2).astype(int)
    return pa.table({"user_id": users, "item_id": items, "timestamp": 10**9 + np.arange(len(users))})


def cost(edges, threads):
    """Median milliseconds for batches of 1 and of 100."""
    events = stream(edges, 0)
    recommender = Recommender("dge", threads=threads).fit(events[:edges])
    ones = [events[edges + i :][:1] for i in range(1000)]
    hundreds = [events[edges + i :][:100] for i in range(1000, 5000, 100)]
    return [1e3 * median_seconds(recommender.update, batches) for batches in (ones, hundreds)]


def drift(arguments, name, negatives):
    """Fit on half of the links, and take the rest in 100 updates. Undated links come in random order."""
    runs = []
    for seed in range(arguments.seeds):
        task = LinkTask(arguments.data, name, seed)
        links = task.train if task.dated else task.train.sample(frac=1, random_state=seed)
        whole, stepwise = (Recommender(DGE(negatives=negatives), seed, arguments.threads) for _ in range(2))
        whole.fit(follows=links)
        stepwise.fit(follows=links[: len(links) // 2])
        for rows in np.array_split(np.arange(len(links) // 2, len(links)), 100):
            stepwise.update(follows=links.iloc[rows])
        runs.append([task.auc(*model.embeddings("users")) for model in (whole, stepwise)])
    full, incremental = np.mean(runs, axis=0)
    figures = {"retrained AUC": both(full), "incremental AUC": both(incremental)}
    judged = {"ratio": both(incremental / full), "target": f"0.95 {verdict(all(incremental >= 0.95 * full))}"}
    return {"graph": name, "negatives": negatives, **figures, **judged}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--graphs", nargs="+", default=GRAPHS)
    arguments = options.parse_args()
    costs = zip((1, 100), cost(100_000, arguments.threads), cost(1_000_000, arguments.threads), strict=True)
    columns = "batch", "100,000 edges ms", "1,000,000 edges ms", "ratio"
    rows = [(batch, f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}") for batch, small, large in costs]
    show("The cost of an update", [dict(zip(columns, row, strict=True)) for row in rows])
    show("Incremental training", [drift(arguments, name, k) for name in arguments.graphs for k in (0, 5)])
