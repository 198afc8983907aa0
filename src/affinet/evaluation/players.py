"""Puts our models and anybody's own behind the same two calls, and times the model's part of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from inspect import Parameter, signature
from itertools import islice
from numbers import Integral
from time import perf_counter
from typing import Any, NamedTuple

import pyarrow as pa

from affinet.base.errors import InputError
from affinet.evaluation.contestants import Contestant, blaming
from affinet.evaluation.design import Design
from affinet.evaluation.tables import Tables
from affinet.events import TABLES
from affinet.recommender import Recommender

Seconds = defaultdict[str, list[float]]  # of each call to fit, update and ask
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.VAR_POSITIONAL)


class Question(NamedTuple):
    user: str
    at: datetime | None
    candidates: list[str] | None
    catalogue: int  # how many targets are known by then


def player(label: str, contestant: Contestant, design: Design, seconds: Seconds) -> "Ours | Theirs":
    """A new instance of the model."""
    if contestant.ours:
        return Ours(contestant.make(), design, seconds)
    with blaming(label, "to start"):
        model = contestant.make()
    return Theirs(label, model, design, seconds)


class Ours:
    updates = True

    def __init__(self, model: Recommender, design: Design, seconds: Seconds) -> None:
        self.model, self._seconds, self._depth = model, seconds, design.depth
        self._ask: Callable[..., Any] = model.recommend if design.task == "items" else model.recommend_users
        self._options = {"repeats": True} if design.repeats else {}

    def tell(self, method: str, tables: Tables) -> None:
        news = {name: rows for name, rows in tables.items() if rows.num_rows}
        started = perf_counter()
        getattr(self.model, method)(**news)
        self._seconds[method].append(perf_counter() - started)

    def ask(self, question: Question) -> list[str]:
        user, at, candidates, _ = question
        started = perf_counter()
        results = self._ask(user, self._depth, at=at, candidates=candidates, **self._options)
        self._seconds["ask"].append(perf_counter() - started)
        return [found.id for found in results]


class Theirs:
    """Each method is passed only what it takes."""

    def __init__(self, label: str, model: Any, design: Design, seconds: Seconds) -> None:
        self._label, self._model, self._design, self._seconds = label, model, design, seconds
        people = design.task == "people" and hasattr(model, "recommend_users")
        self._asking, self.updates = "recommend_users" if people else "recommend", hasattr(model, "update")
        if missing := [method for method in ("fit", self._asking) if not hasattr(model, method)]:
            raise InputError(f'the model "{label}" has no {" or ".join(missing)} method')
        self._takes = {
            method: _parameters(getattr(model, method))
            for method in ("fit", "update", self._asking)
            if hasattr(model, method)
        }

    def tell(self, method: str, tables: Tables) -> None:
        """A table with no new rows is empty. One that the evaluation lacks is None, or its default."""
        takes, stream = self._takes[method], self._design.stream[0]
        names = [name for name in tables if name in takes.named or takes.any_keyword]
        unnamed = [] if stream in takes.named or takes.first in (None, *TABLES) else [stream]
        if method == "fit" and stream not in names + unnamed:
            raise InputError(f'the model "{self._label}" must take {stream} in fit, to predict them')
        if not any(tables[name].num_rows for name in names + unnamed):
            return
        first = [_copy(tables[name]) for name in unnamed]
        keywords = dict.fromkeys(takes.required.intersection(TABLES).difference(unnamed))
        keywords |= {name: _copy(tables[name]) for name in names if name not in unnamed}
        with blaming(self._label, f"in {method}"):
            started = perf_counter()
            getattr(self._model, method)(*first, **keywords)
            self._seconds[method].append(perf_counter() - started)

    def ask(self, question: Question) -> list[str]:
        """A model that takes no candidates ranks everything, and the candidates keep their order in that."""
        takes, (user, at, candidates, catalogue) = self._takes[self._asking], question
        n, offered = self._design.depth, {"at": at, "repeats": self._design.repeats or None}
        options: dict[str, Any] = {
            name: value
            for name, value in offered.items()
            if name in takes.required or (value is not None and (name in takes.named or takes.any_keyword))
        }
        if "candidates" in takes.named:
            options["candidates"] = None if candidates is None else list(candidates)
        elif candidates is not None:
            n = max(n, catalogue)
        options |= {"n": n} if "n" in takes.named else {}
        arguments = (user, n) if "n" not in takes.named and takes.positions > 1 else (user,)
        with blaming(self._label, f"in {self._asking} for the user {user!r}"):
            started = perf_counter()
            answer = getattr(self._model, self._asking)(*arguments, **options)
            results = list(islice(answer, n)) if _is_list(answer) else None  # a generator works only now
            self._seconds["ask"].append(perf_counter() - started)
        if results is None:
            raise self._unreadable(f"a {type(answer).__name__}")
        ids = dict.fromkeys([found if type(found) is str else self._id(found) for found in results])
        if candidates is None:
            return list(ids)
        return list(islice(filter(set(candidates).__contains__, ids), self._design.depth))

    def _id(self, result: Any) -> str:
        found = result[0] if isinstance(result, tuple | list) and result else result
        found = found.get("id") if isinstance(found, Mapping) else getattr(result, "id", found)
        found = found.as_py() if isinstance(found, pa.Scalar) else found
        if not isinstance(found, str | Integral):
            raise self._unreadable(f"{result!r:.60} as a result")
        return str(found)

    def _unreadable(self, what: str) -> InputError:
        return InputError(
            f'the model "{self._label}" gave {what}: {self._asking} must return or yield ids, '
            "(id, score) pairs, or objects with an id"
        )


class _Parameters(NamedTuple):
    named: set[str]  # can be passed by keyword
    required: set[str]
    any_keyword: bool
    first: str | None  # the first positional one
    positions: int  # how many positional ones there are, besides those that are passed by name


def _parameters(method: Callable[..., Any]) -> _Parameters:
    try:
        found = list(signature(method).parameters.values())
    except ValueError:  # compiled code may not say
        return _Parameters(set(), set(), False, "args", 2)
    named = [one for one in found if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    placed = [
        one for one in found if one.kind in _POSITIONAL and one.name not in ("at", "candidates", "repeats")
    ]
    return _Parameters(
        {one.name for one in named},
        {one.name for one in named if one.default is one.empty},
        any(one.kind is one.VAR_KEYWORD for one in found),
        next((one.name if one in named else "args" for one in placed), None),
        sum(2 if one.kind is one.VAR_POSITIONAL else 1 for one in placed),
    )


def _is_list(answer: Any) -> bool:
    """Text and frames can be iterated too, but give letters and headers."""
    return (
        isinstance(answer, Iterable)
        and not isinstance(answer, str | bytes)
        and not hasattr(answer, "columns")
    )


def _copy(rows: pa.RecordBatch) -> pa.Table:
    """A slice's buffers still hold the rows beyond its end, and a copy's do not."""
    return pa.Table.from_arrays([pa.concat_arrays([column]) for column in rows.columns], schema=rows.schema)
