"""One user's items among others, by t-SNE, before and after a network's layers (GraphNet section 4.5)."""

from typing import Any

import numpy as np

from affinet.base.extras import needing
from affinet.evaluation.cases import Cases
from affinet.recommender import Recommender

_ITEMS = 100  # of each kind, at most
_FEWEST = 5
_PEOPLE = 500  # who are considered


def picture(model: Recommender, cases: Cases, seed: int) -> dict[str, Any] | None:
    """Of the tested user whose history is nearest in length to the paper's. None without raw features."""
    if model.text_features([]) is None:
        return None
    histories = (
        {row["item_id"] for row in model.history(user)} for user in [*dict.fromkeys(cases.users)][:_PEOPLE]
    )
    chosen, (ids, vectors) = min(histories, key=lambda own: abs(len(own) - _ITEMS)), model.embeddings("items")
    order = np.random.default_rng(seed).permutation(len(ids))
    theirs = np.array([ids[row] in chosen for row in order], np.bool_)
    groups = order[theirs][:_ITEMS], order[~theirs][:_ITEMS]
    rows = np.concatenate(groups)
    raw = model.text_features([ids[row] for row in rows])
    if min(map(len, groups)) < _FEWEST or raw is None or not np.ptp(raw, axis=0).any():
        return None
    tsne = needing("graphnet", "the t-SNE picture", "sklearn.manifold").TSNE
    plane = tsne(perplexity=min(30, len(rows) / 4), init="random", random_state=seed % 2**32)
    return {
        "chosen": len(groups[0]),  # the first so many points
        "raw": plane.fit_transform(raw).astype(float).round(2).tolist(),
        "learned": plane.fit_transform(vectors[rows]).astype(float).round(2).tolist(),
    }
