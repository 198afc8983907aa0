"""Loads every kernel before the first request needs it, by rehearsing on a recommender of its own."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from affinet.base.errors import InputError
from affinet.demo.community import END, START, generate
from affinet.events import Action, read_batch
from affinet.recommender import Recommender
from affinet.server.dashboard import layout
from affinet.server.stamps import Stamper
from affinet.settings import Settings

_FOR_TRAINING = ("word_vectors", "weights", "device")  # a trained model can be served without them
_BRIEF = {"lessons": 200, "epochs": 1}  # enough training to reach every kernel
_LATER = 80  # interactions that come after the fit, which is enough to set off learning
_POINTS = 16  # on a map


def warm_up(recommender: Recommender) -> None:
    """The recommender itself is only read."""
    info = recommender.info()
    settings = {field.name: info[field.name] for field in fields(Settings)}
    if settings["expire_after"]:  # one that leaves the stand-in something to learn from
        settings["expire_after"] = 0.8 * (END - START)
    settings["model"] = {
        name: value and min(value, _BRIEF[name]) if name in _BRIEF else value
        for name, value in settings["model"].items()
        if name not in _FOR_TRAINING
    }
    stand_in = Recommender(threads=1, **settings)
    interactions, follows, items = generate()
    stand_in.fit(interactions[:-_LATER], follows[:-1], items[:-1])
    user_id, item_id, other = interactions[-1]["user_id"], interactions[-1]["item_id"], follows[0]["user_id"]
    stand_in.update(interactions[-_LATER:], follows[-1:], items[-1:])
    stand_in.update([{"user_id": "new", "item_id": "new", "event_id": "new", "text": "new"}], learn=False)
    for asked in (stand_in, recommender):
        _ask(asked, user_id, item_id)
    actions = [{"action": action.name, "user_id": user_id, "target_id": other} for action in Action]
    stand_in.update(actions=[*actions, {"action": "delete_item", "target_id": item_id, "timestamp": END}])
    stand_in.update(interactions[:1], follows[:1], items[:1])
    stand_in.compact()
    Stamper().stamp(read_batch(actions=actions))
    layout.flatten(np.eye(_POINTS, dtype=np.float32), np.full((_POINTS, 2), np.nan))


def _ask(recommender: Recommender, user_id: str, item_id: str) -> None:
    filters: list[dict[str, Any]] = [{}, {"candidates": [item_id, user_id]}, {"exclude": [item_id, user_id]}]
    for asker in (user_id, None):
        for chosen in filters:
            recommender.recommend(asker, **chosen)
            recommender.recommend_users(asker, **chosen)
        recommender.recommend(asker, recent=[item_id], tags=["new"], audiences=["new"], repeats=True)
    recommender.history(user_id)
    recommender.items([item_id])
    with suppress(InputError):  # a model without vectors
        recommender.similar_items(item_id)
        recommender.similar_users(user_id)
