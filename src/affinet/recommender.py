"""The public class."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeVar

import pyarrow as pa

from affinet.base.arrays import NONE, Vectors
from affinet.base.errors import InputError
from affinet.base.work import available_threads
from affinet.bulk import rank_many
from affinet.dossier import held, logged
from affinet.engine import Engine
from affinet.events import Batch, TableLike, as_id, as_ids, read_batch
from affinet.graph import summary
from affinet.graph.nodes import ITEM, PRESENT, USER
from affinet.keeper import Keeper
from affinet.models.protocol import Trainers, trained_by
from affinet.models.reasons import explain
from affinet.requests import Id, Ids, Request, Resolved, count, known_of, position
from affinet.results import Recommendation, present
from affinet.settings import ModelLike, Settings, check_names
from affinet.store.backup import back_up
from affinet.upkeep import Upkeep

PathName = str | PathLike[str]
Side = Literal["users", "items"]
T = TypeVar("T")


class Workers(Trainers, Protocol):
    """What `affinet.cluster.connect` gives."""

    def trials(self, label: str, work: Callable[[int, int], T], count: int) -> list[T]:
        """The results of `work(number, threads)` for so many numbers."""

    def recommend_many(
        self, recommender: "Recommender", users: Sequence[str] | None, request: dict[str, Any]
    ) -> pa.Table: ...


class Recommender:
    """Recommends items and people from a stream of events. Threads may share one.

    Bad input raises `InputError`, and the call changes nothing.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        seed: int = 0,
        threads: int | None = None,
        *,
        kind_weights: Mapping[str, float] | None = None,
        public_kinds: Iterable[str] = (),
        expire_after: float | timedelta | None = None,
    ) -> None:
        """`model` is a name or a settings object. `expire_after`, in seconds, is the sliding window."""
        rules = {"kind_weights": kind_weights, "expire_after": expire_after}
        named = {"model": model, "seed": seed, "public_kinds": as_ids(public_kinds, "public_kinds")}
        self._keeper = Keeper(Engine(Settings.of(rules | named), _threads(threads)))

    def fit(
        self,
        interactions: TableLike | None = None,
        follows: TableLike | None = None,
        items: TableLike | None = None,
        actions: TableLike | None = None,
        *,
        replace: bool = False,
        folder: PathName | None = None,
        cluster: Workers | None = None,
    ) -> Self:
        """Learn from a history, in which undated rows are from long ago.

        With `folder`, keep it there, and carry on as if that folder had been opened.
        With `cluster`, from `affinet.cluster.connect`, train on its workers.
        """
        with trained_by(cluster, self._engine.settings.model):
            path = None if folder is None else Path(folder)
            # No name here holds the batch, so the keeper can let go of it before training.
            self._keeper.fit(read_batch(interactions, follows, items, actions, whole=True), replace, path)
        return self

    def update(
        self,
        interactions: TableLike | None = None,
        follows: TableLike | None = None,
        items: TableLike | None = None,
        actions: TableLike | None = None,
        *,
        learn: bool = True,
    ) -> Self:
        """Take in new rows; undated ones take the clock. The next answer reflects them."""
        return self.apply([read_batch(interactions, follows, items, actions)], learn)

    def apply(self, batches: Sequence[Batch], learn: bool = True) -> Self:
        """Take in results of `read_batch`, all or none, with one write to disk and one step of learning.

        The graph is the same as after one `update` for each.
        """
        self._keeper.apply(batches, bool(learn))
        return self

    def delete_item(self, item_id: Id) -> None:
        self.update(actions=[{"action": "delete_item", "target_id": as_id(item_id, "item_id")}])

    def delete_user(self, user_id: Id) -> None:
        """Remove a user with their events, vector and items."""
        self.update(actions=[{"action": "delete_user", "target_id": as_id(user_id, "user_id")}])

    def recommend(
        self,
        user_id: Id | None,
        n: int = 10,
        *,
        at: Any = None,
        exclude: Ids = (),
        candidates: Ids | None = None,
        tags: Ids | None = None,
        audiences: Ids = (),
        repeats: bool = False,
        recent: Ids = (),
    ) -> list[Recommendation]:
        """Items for a user, best first. A stranger gets what is trending.

        `recent` holds items seen just now, oldest first. It is not stored, and can serve a visitor.
        """
        return self._answer(
            user_id, Request(ITEM, n, at, exclude, candidates, tags, audiences, repeats, recent)
        )

    def recommend_users(
        self,
        user_id: Id | None,
        n: int = 10,
        *,
        at: Any = None,
        exclude: Ids = (),
        candidates: Ids | None = None,
    ) -> list[Recommendation]:
        """People for a user to follow, best first."""
        return self._answer(user_id, Request(USER, n, at, exclude, candidates))

    def recommend_many(
        self,
        users: Ids | None = None,
        n: int = 10,
        *,
        what: Side = "items",
        cluster: Workers | None = None,
        **filters: Any,
    ) -> pa.Table:
        """An Arrow table of user_id, item_id (target_id for people), score and rank; by default for all.

        The filters are those of `recommend`. With `cluster`, its workers answer from a snapshot.
        """
        if cluster is not None:
            lists = {name: list(value) for name, value in filters.items() if isinstance(value, Iterator)}
            given = None if users is None else as_ids(users, "users")
            return cluster.recommend_many(self, given, filters | lists | {"n": n, "what": what})
        with self._engine.reading() as engine:
            return rank_many(engine, users, Request.of(_side(what), n, filters))

    def similar_items(self, item_id: Id, n: int = 10, *, audiences: Ids = ()) -> list[Recommendation]:
        """Most similar first. Empty for an item that is unknown, or that the request may not see."""
        return self._similar(item_id, Request(ITEM, n, audiences=audiences))

    def similar_users(self, user_id: Id, n: int = 10) -> list[Recommendation]:
        """By cosine, followed or not. Empty for a user who is unknown or hidden."""
        return self._similar(user_id, Request(USER, n, repeats=True))

    def ids(self, what: Side) -> list[str]:
        """Of all users or items, in the order of `embeddings` and `recommend_many`."""
        with self._engine.reading() as engine:
            return engine.graph.nodes.ids(engine.graph.nodes.present(_side(what))).to_text()

    def embeddings(self, what: Side, ids: Ids | None = None) -> tuple[list[str], Vectors]:
        """The ids of all users or items, and a float32 row for each. A node with no edges has zeros.

        With `ids`, only those, in their order, less any that are unknown or deleted.
        """
        with self._engine.reading() as engine:
            if ids is not None:
                known, nodes = known_of(engine.graph, as_ids(ids, "ids"), _side(what))
                return known, engine.model.vectors(nodes)
            nodes = engine.graph.nodes.present(_side(what))
            return engine.graph.nodes.ids(nodes).to_text(), engine.model.vectors(nodes)

    def text_features(self, item_ids: Ids) -> Vectors | None:
        """A row for each item: what `graphnet` reads from its text. None for other models.

        An item that is unknown or has no text gets zeros.
        """
        with self._engine.reading() as engine:
            return engine.model.features(engine.graph.nodes.find(as_ids(item_ids, "item_ids"), ITEM))

    def history(self, user_id: Id, n: int | None = None) -> list[dict[str, Any]]:
        """A user's interactions, newest first: all, or `n`. Empty for a stranger."""
        with self._engine.reading() as engine:
            user = engine.graph.nodes.find([as_id(user_id, "user_id")], USER)
            return summary.history(engine.graph, user[user != NONE], None if n is None else count(n, "n"))

    def items(self, item_ids: Ids) -> list[dict[str, Any] | None]:
        """Each item's fields as they stand, whoever may see it. None for one that is unknown or deleted."""
        with self._engine.reading() as engine:
            return summary.items(engine.graph, as_ids(item_ids, "item_ids"))

    def knows(self, id_: Id, what: Side = "users") -> bool:
        """Whether a user or item has taken part in an event, and is not deleted."""
        with self._engine.reading() as engine:
            node = position(engine.graph, id_, _side(what))
            return node != NONE and bool(engine.graph.nodes.records["flags"][node] & PRESENT)

    def info(self) -> dict[str, Any]:
        """Counts, the clock and the settings."""
        with self._engine.reading() as engine:
            return summary.counts(engine.graph) | {"batches": engine.sequence} | engine.settings.to_json()

    def export_user(self, user_id: Id) -> dict[str, Any]:
        """All that is held on someone, ready for `json.dumps`. A stranger's lists are empty."""
        id_ = as_id(user_id, "user_id")
        with self._engine.reading() as engine:
            found = held(engine, id_)
        written = [item["item_id"] for item in found["items"]]
        return found | {"log": logged(self._keeper.path, self._keeper.url, id_, written)}

    def save(self, path: PathName) -> None:
        """Write a snapshot: one file, from which `load` gives the same answers."""
        self._keeper.save(Path(path))

    def checkpoint(self) -> None:
        """Bring the data folder's snapshot up to date. Writers wait only while the state is copied."""
        self._keeper.steward.checkpoint()

    def retrain(self) -> None:
        """Fit a new model to all that is held, and swap it in. Readers and writers go on meanwhile."""
        self._keeper.retrain()

    def compact(self) -> None:
        """Rewrite the log without what is deleted or expired, and retrain. Readers and writers go on."""
        self._keeper.compact()

    def backup(self, path: PathName) -> None:
        """Copy the data folder into one file, which `affinet restore` brings back. Writers go on."""
        back_up(self._keeper.current.opened().path, Path(path), self._keeper.url)

    @classmethod
    def load(cls, path: PathName, threads: int | None = None) -> Self:
        """Read a snapshot, or a data folder as it stands. Later changes stay in memory."""
        recommender = cls(threads=threads)
        recommender._keeper.load(Path(path))
        return recommender

    @classmethod
    def open(
        cls,
        path: PathName,
        threads: int | None = None,
        *,
        upkeep: Upkeep | None = None,
        log: str | None = None,
        reconfigure: bool = False,
        **settings: Any,
    ) -> Self:
        """Open a data folder, or make one. Every change is on disk when its call returns.

        `settings` are the constructor's. If they differ from the folder's, it is retrained from its log.
        `upkeep` says when the folder takes snapshots and compacts itself.
        `log` is a `postgresql://` URL that replicas share. Their settings change only with `reconfigure`.
        """
        check_names(settings, Settings, "setting")
        recommender = cls(threads=threads, **settings)
        recommender._keeper.open(Path(path), settings, upkeep or Upkeep(), log, reconfigure)
        return recommender

    def close(self) -> None:
        """Purge what has been deleted, save a snapshot, and let go of the folder. Reading still works."""
        self._keeper.close()

    def __repr__(self) -> str:
        info = self.info()
        held = ", ".join(f"{name}={info[name]}" for name in ("users", "items", "interactions", "follows"))
        return f"<Recommender model={info['model']['name']!r}, {held}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _engine(self) -> Engine:
        return self._keeper.engine

    def _answer(self, user_id: Id | None, request: Request) -> list[Recommendation]:
        with self._engine.reading() as engine:
            query = Resolved(engine.graph, request).query(position(engine.graph, user_id, USER))
            ranking = engine.model.rank(query)
            subjects = explain(engine.graph, query, ranking.nodes, engine.model)
            return present(engine.graph.nodes, ranking, subjects)

    def _similar(self, id_: Id, request: Request) -> list[Recommendation]:
        with self._engine.reading() as engine:
            node = position(engine.graph, id_, request.side)
            query = Resolved(engine.graph, request).around(node)
            return [] if query is None else present(engine.graph.nodes, engine.model.similar(node, query))


def keeper_of(recommender: Recommender) -> Keeper:
    """The server's way to what is not public: the log's cursors, a replica's health, and positions."""
    return recommender._keeper


def _threads(threads: int | None) -> int:
    return available_threads() if threads is None else count(threads, "threads")


def _side(what: str) -> int:
    if what not in ("users", "items"):
        raise InputError(f'choose "users" or "items", not {what!r}')
    return USER if what == "users" else ITEM
