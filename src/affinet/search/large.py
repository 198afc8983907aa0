"""Search among millions: a quantised index proposes, and whatever it may not know is scanned exactly.

That is the vectors which came or moved since it was built and, with freshness, the youngest: newest first,
until age has cost more than any vector that was not proposed could make up.
"""

import logging
import threading
import weakref
from collections.abc import Callable

import numpy as np

from affinet.base.arrays import NO_NODES, Array, Mask, Nodes, Vectors
from affinet.base.jit import fetch_row, inline, kernel, summing, wide
from affinet.graph.eligibility import Gate
from affinet.search.best import Ranking, finish, offer, start
from affinet.search.scan import Codes, rounded
from affinet.search.score import Probe, score, staleness

LEAST = 500_000  # vectors. Below this the exact scan takes a few milliseconds at most.
PATIENCE = 16  # exact searches before a build, so that a one-off command starts none
STALE_BYTES = 1 << 21  # of vectors that came or moved, which call for a rebuild
_YOUNG_BYTES = 1 << 24  # the most that is scanned by age, before more is asked of the index
_DRIFT = 0.1  # of its length, that a vector may move. Candidates are scored by their present vectors.
_EFFORTS = 1, 3
_AHEAD = 12


class _Abandoned(Exception):
    pass


class _Edition:
    """One build, and what has changed since it began."""

    def __init__(self, live: Codes, cosine: bool, needed: float) -> None:
        self.codes, self.cosine = Codes(*(column.copy() for column in live)), cosine
        self.moved, self._is_moved = NO_NODES, np.zeros(len(live.steps), np.bool_)
        self.needed = self._ignored = needed  # a length: moves that end below it are not listed

    def build(self, queries: Vectors, check: Callable[[], None]) -> None:
        from affinet.search.cells import TRUSTED, Cells

        self._cells, self._trusted = Cells(self.codes, self.cosine, queries, check), TRUSTED
        self.needed = 0.0 if self.cosine else self._cells.needed
        self._ignored = max(self._ignored, self.needed)
        self._by_age = np.argsort(self.codes.births, kind="stable")[::-1].astype(np.int32)

    def note(self, live: Codes, slots: Nodes) -> None:
        if len(moved := _moved(self.codes, live, slots, self._ignored, self._is_moved)):
            self.moved = np.append(self.moved, moved)  # swapped whole, since readers may go on

    def stale(self, live: Codes) -> int:
        return len(self.moved) + len(live.steps) - len(self.codes.steps)

    def top(
        self, live: Codes, probe: Probe, vectors: Vectors, members: Nodes, gate: Gate, n: int
    ) -> Ranking | None:
        usable = self._cells.probed and n <= self._trusted and self.stale(live) < len(members) // 4
        young = self._by_age[: _YOUNG_BYTES // len(probe.vector) if probe.decay else 1]
        unlisted = self._ignored * float(np.linalg.norm(probe.vector)) if self._ignored else -np.inf
        for effort in _EFFORTS if usable else ():
            proposed, trusted = self._cells.search(probe.vector, effort), self._trusted * effort**2
            sources = proposed, trusted, self.moved, unlisted, young, self.codes.births
            ranking, settled = _search(live, probe, vectors, members, gate, n, *sources)
            if settled:
                return ranking
        return None


class Large:
    """For one side and one measure. Searches start its builds, each on a thread of its own."""

    def __init__(self, cosine: bool) -> None:
        self._cosine, self._asked = cosine, 0
        self._ready: _Edition | None = None
        self._coming: _Edition | None = None
        self._turn = threading.Lock()
        self.builds = 0  # that have finished

    def note(self, live: Codes, slots: Nodes) -> None:
        """Call it once these vectors have been encoded anew."""
        with self._turn:
            for edition in filter(None, (self._ready, self._coming)):
                edition.note(live, slots)

    def tend(self, live: Codes, samples: Callable[[], Vectors]) -> None:
        """Start a build if one is due. `samples` gives queries like those to come."""
        with self._turn:
            self._asked += 1
            ready, width = self._ready, live.codes.shape[1]
            if self._coming or self._asked <= PATIENCE or (ready and ready.stale(live) * width < STALE_BYTES):
                return
            self._asked = 0
            if len(queries := samples()):
                self._coming = _Edition(live, self._cosine, ready.needed if ready else 0.0)
                job = weakref.ref(self), self._coming, queries
                threading.Thread(target=_build, args=job, name="affinet-index", daemon=False).start()

    def top(
        self, live: Codes, probe: Probe, vectors: Vectors, members: Nodes, gate: Gate, n: int
    ) -> Ranking | None:
        """None before the first build, and when filters leave too little: the exact scan must answer."""
        ready = self._ready
        return ready.top(live, probe, vectors, members, gate, n) if ready else None

    def adopt(self, edition: _Edition | None) -> None:
        """After a failure, it waits much longer before it tries again."""
        with self._turn:
            self._ready, self._coming = edition or self._ready, None
            self._asked, self.builds = 0 if edition else -1000 * PATIENCE, self.builds + bool(edition)


def _build(owner: weakref.ref[Large], edition: _Edition, queries: Vectors) -> None:
    def check() -> None:
        if owner() is None or not threading.main_thread().is_alive():
            raise _Abandoned

    built = None
    try:
        edition.build(queries, check)
        built = edition
    except _Abandoned:
        pass
    except Exception:
        logging.getLogger("affinet").exception("Could not build the large index. Search goes on without it.")
    if large := owner():
        large.adopt(built)


@kernel
def _moved(then: Codes, now: Codes, slots: Nodes, ignored: float, is_moved: Mask) -> Nodes:
    found, count = np.empty(len(slots), np.int32), 0
    for slot in slots:
        if slot < len(is_moved) and not is_moved[slot]:
            far = now.norms[slot] >= ignored and _distance(then, now, wide(slot)) > _DRIFT * then.norms[slot]
            if far or then.births[slot] != now.births[slot]:
                is_moved[slot], found[count] = True, slot
                count += 1
    return found[:count]


@summing
def _distance(then: Codes, now: Codes, slot: int) -> float:
    total = np.float32(0)
    for i in range(then.codes.shape[1]):
        gap = then.steps[slot] * then.codes[slot, i] - now.steps[slot] * now.codes[slot, i]
        total += gap * gap
    return np.sqrt(total)


@kernel
def _search(
    live: Codes,
    probe: Probe,
    vectors: Vectors,
    members: Nodes,
    gate: Gate,
    n: int,
    proposed: Nodes,
    trusted: int,
    moved: Nodes,
    unlisted: float,
    young: Nodes,
    births: Array,
) -> tuple[Ranking, bool]:
    """The best `n`, and whether nothing that was left unread is likely to beat them.

    `unlisted` is the most that a vector can score which has moved but is not among the `moved`.
    """
    best, query = start(n), np.empty(len(probe.vector), np.int16)
    unit, slack = rounded(probe.vector, query)
    request = live, probe, query, unit, slack, vectors, members, gate, best
    affinities = np.empty(len(proposed))
    for i, slot in enumerate(proposed):
        _fetch(live, proposed, i + _AHEAD)
        affinities[i] = _consider(request, wide(slot))
    ceiling = max(unlisted, np.sort(affinities)[-trusted]) if len(proposed) >= trusted else np.inf
    for i, slot in enumerate(moved):
        _fetch(live, moved, i + _AHEAD)
        _consider(request, wide(slot))
    for new in range(len(members) - 1, len(births) - 1, -1):
        _consider(request, new)
    for i, slot in enumerate(young):
        if not i % 64 and ceiling - staleness(probe, births[slot]) <= best.scores[0]:
            return finish(best), True
        _consider(request, wide(slot))
    return finish(best), len(young) == len(births)


@inline
def _fetch(live: Codes, slots: Nodes, i: int) -> None:
    slot = wide(slots[min(i, len(slots) - 1)])
    fetch_row(live.codes, slot)
    fetch_row(live.steps, slot)


@inline
def _consider(request: tuple, slot: int) -> float:  # type: ignore[type-arg]
    """Offer a vector, unless its 8-bit copy rules it out. Return its score by that copy, before ageing."""
    live, probe, query, unit, slack, vectors, members, gate, best = request
    product = np.int32(0)
    for i in range(len(query)):
        product = np.int32(product + np.int32(live.codes[slot, i]) * np.int32(query[i]))
    scale = live.steps[slot] / max(live.norms[slot], 1e-30) if probe.cosine else live.steps[slot]
    most = (product * unit + slack) * scale
    if most >= best.scores[0] and most - staleness(probe, live.births[slot]) >= best.scores[0]:
        node, held = wide(members[slot]), False
        for other in best.nodes:
            held |= other == node
        if not held:
            offer(best, gate, node, score(probe, vectors, gate.nodes, node))
    return product * unit * scale
