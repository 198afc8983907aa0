"""The default model under two published protocols: Last.fm listens, and Wikipedia edits."""

import numpy as np
import pandas as pd
from common import parser, read, show, verdict

from affinet import Recommender


def listens(data, seed, threads, part):
    """Each user's listens split 8:1:1 at random. Recall@10 over the whole catalogue, averaged over users."""
    folder = data / "original" / "hetrec-lastfm"
    rows = pd.read_csv(
        folder / "user_artists.dat", sep="\t", header=0, names=["user_id", "item_id", "weight"]
    )
    friends = pd.read_csv(folder / "user_friends.dat", sep="\t", header=0, names=["user_id", "target_id"])
    rows = rows.drop(columns="weight").sample(frac=1, random_state=seed)
    by_user = rows.groupby("user_id")
    place = by_user.cumcount() / by_user.item_id.transform("size")
    train, validation, test = rows[place < 0.8], rows[place.between(0.8, 0.9, "left")], rows[place >= 0.9]
    recommender = Recommender(seed=seed, threads=threads).fit(train, friends)
    masked = validation.groupby("user_id").item_id.agg(list) if part == "test" else {}
    recalls = []
    for user, wanted in (test if part == "test" else validation).groupby("user_id").item_id:
        found = recommender.recommend(user, exclude=masked.get(user, ()))
        recalls.append(wanted.isin([int(one.id) for one in found]).mean())
    return np.mean(recalls)


def edits(data, seed, threads, part, depth, every):
    """Split 70:15:15 by time, with repeats on. After the fit the graph advances, and no weight does."""
    rows = read(data, "wikipedia", "interactions").astype({"timestamp": int})
    fitted, tested = rows.timestamp.searchsorted(rows.timestamp.quantile([0.7, 0.85]), side="right")
    recommender, told = Recommender(seed=seed, threads=threads).fit(rows[:fitted]), fitted
    reciprocals = []
    for case in (rows[tested:] if part == "test" else rows[fitted:tested])[::every].itertuples():
        known = rows.timestamp.searchsorted(case.timestamp)
        recommender.update(rows[told:known], learn=False)
        told = max(told, known)
        found = [
            one.id for one in recommender.recommend(case.user_id, depth, at=case.timestamp, repeats=True)
        ]
        reciprocals.append(1 / (1 + found.index(case.item_id)) if case.item_id in found else 0)
    return np.mean(reciprocals)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--part", choices=["validation", "test"], default="test")
    options.add_argument("--depth", type=int, default=100, help="an edit ranked lower scores 0")
    options.add_argument("--every", type=int, default=1, help="ask about one edit in so many")
    arguments = options.parse_args()
    shared = arguments.threads, arguments.part
    recalls = [listens(arguments.data, seed, *shared) for seed in range(arguments.seeds)]
    mrr = edits(arguments.data, 0, *shared, arguments.depth, arguments.every)
    results = ("Last.fm listens, Recall@10", recalls, 0.213), ("Wikipedia edits, MRR", [mrr], 0.798)
    rows = [
        {"task": task, "auto": f"{np.mean(runs):.4f}", "runs": " ".join(f"{run:.4f}" for run in runs)}
        | {"published": f"{target} {verdict(np.mean(runs) > target)}"}
        for task, runs, target in results
    ]
    show(f"Published protocols, {arguments.part} part", rows)
