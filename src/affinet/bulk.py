"""Recommendations for many users at once, on all threads."""

import numpy as np
import pyarrow as pa

from affinet.base.strings import Strings
from affinet.base.work import spread
from affinet.engine import Engine
from affinet.events import as_ids
from affinet.graph.nodes import ITEM, USER
from affinet.models.protocol import NOTHING
from affinet.requests import Ids, Request, Resolved

_PIECE = 64


def rank_many(engine: Engine, user_ids: Ids | None, request: Request) -> pa.Table:
    nodes, resolved = engine.graph.nodes, Resolved(engine.graph, request)
    if user_ids is None:
        names = nodes.ids(users := nodes.present(USER))
    else:
        given = as_ids(user_ids, "users")
        names, users = Strings.of_text(given), nodes.find(given, USER)
    rankings = [NOTHING] * (len(users) + 1)  # one spare, so that there is always something to join

    def work(piece: int) -> None:
        for i in range(piece * _PIECE, min(len(users), (piece + 1) * _PIECE)):
            rankings[i] = engine.model.rank(resolved.query(int(users[i])))

    spread(work, -(-len(users) // _PIECE), engine.threads, "Recommending")
    sizes = np.array([len(ranking.nodes) for ranking in rankings])
    owners = np.repeat(np.arange(len(sizes)), sizes)
    found, scores = map(np.concatenate, zip(*rankings, strict=True))
    return pa.table(
        {
            "user_id": names.take(owners).to_arrow(),
            "item_id" if request.side == ITEM else "target_id": nodes.ids(found).to_arrow(),
            "score": scores,
            "rank": np.arange(1, len(owners) + 1) - (sizes.cumsum() - sizes)[owners],
        }
    )
