"""Each item's most similar few, by the cosine of entities, tags, hashtags and words (DGE Def. 4)."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NO_NODES, Array, Growing, Nodes, distinct, stretches
from affinet.base.jit import inline, kernel, wide
from affinet.base.ragged import Ragged, Rows, span
from affinet.base.strings import Symbols
from affinet.base.work import progress
from affinet.graph.graph import Graph
from affinet.models.embedding.budget import EVENTS, Budget
from affinet.models.embedding.words import item_terms

TERM = np.dtype([("term", "i4"), ("weight", "f4"), ("place", "i4")])  # place: the item's, in the postings
LINK = np.dtype([("node", "i4"), ("weight", "f4")])
_TERMS = 32  # an item keeps its heaviest terms
_POSTINGS = 64  # a search reads this many postings of a term, around the item's own
_COMMON = 0.02  # a word in more than this share of the items, and more than _POSTINGS / 4, links none
_PIECE = 8192


class Index(NamedTuple):
    terms: Rows  # by item: its tf-idf vector of length 1, sorted by term
    postings: Rows  # by term: the items that had it, in order of arrival
    labelled: Array  # by term: it is a tag, hashtag or entity
    items: int


class Semantics:
    """An item's weights use the document counts of the time when it was described."""

    STATE = ("_vocabulary", "_labelled", "_frequency", "_terms", "_postings", "_similar", "_items")

    def __init__(self, graph: Graph, neighbours: int, budget: int = EVENTS) -> None:
        self._graph, self._neighbours, self._budget = graph, neighbours, Budget(graph, budget)
        self._vocabulary = Symbols()
        self._labelled = Growing(np.bool_)
        self._frequency = Growing(np.int32)
        self._terms, self._postings, self._similar = Ragged(TERM), Ragged(LINK), Ragged(LINK)
        self._items = 0
        self._sums = Growing(np.float32)  # scratch by node, all zero between calls

    @property
    def similar(self) -> Rows:
        return self._similar.rows

    @property
    def index(self) -> Index:
        return Index(self._terms.rows, self._postings.rows, self._labelled.array, self._items)

    def absorb(self, described: Nodes, deleted: Nodes) -> Nodes:
        """Return the items whose neighbours changed."""
        if len(deleted):
            self._terms.clear(deleted)
            self._similar.clear(deleted)
        if not len(described) or not self._neighbours:
            return NO_NODES
        if len(newest := self._budget.newest(described)) < len(described):
            described = distinct(
                newest, described[self._terms.sizes(described) > 0]
            )  # edits are never missed
        pieces = list(stretches(described, _PIECE))
        with progress("Reading items", 2 * len(pieces)) as report:
            counted = []
            for piece in pieces:
                counted.append(self._count(piece))
                report(len(counted))
            for piece, (sizes, terms) in zip(pieces, counted, strict=True):
                self._post(piece, sizes, terms)
            self._sums.grow(len(self._graph.nodes))
            self._similar.reserve(described, np.full(len(described), self._neighbours))
            changed = [described]
            for piece in pieces:
                changed.append(_link(self.index, self.similar, self._neighbours, piece, self._sums.array))
                report(len(pieces) + len(changed) - 1)
        return distinct(*changed)

    def _count(self, items: Nodes) -> tuple[Array, Array]:
        sizes, words, labelled = item_terms(self._graph, items)
        numbers = self._vocabulary.add(words.hashed())  # so that no word outlives its item
        self._labelled.grow(len(self._vocabulary))
        self._frequency.grow(len(self._vocabulary))
        self._labelled.array[numbers] = labelled
        self._items += int(np.count_nonzero(sizes))
        return _tally(sizes, numbers, self._frequency.array)

    def _post(self, items: Nodes, sizes: Array, terms: Array) -> None:
        sizes, terms = _weigh(sizes, terms, self._frequency.array, self._labelled.array, self._items)
        self._terms.replace(items, sizes, terms)
        used, counts = np.unique(terms["term"], return_counts=True)
        self._postings.reserve(used, self._postings.sizes(used) + counts)
        _append_postings(self.index, items)


@inline
def cosine(terms: Rows, one: int, other: int) -> float:
    (i, i_stop), (j, j_stop), total = span(terms, one), span(terms, other), 0.0
    while i < i_stop and j < j_stop:
        left, right = terms.pool[i], terms.pool[j]
        total += left.weight * right.weight if left.term == right.term else 0.0
        i, j = i + (left.term <= right.term), j + (right.term <= left.term)
    return total


@kernel
def _tally(sizes: Array, numbers: Nodes, frequency: Array) -> tuple[Array, Array]:
    """Each item's distinct terms, with their counts as weights."""
    terms, found, count, start = np.zeros(len(numbers), TERM), np.zeros(len(sizes), np.int64), 0, 0
    for item, size in enumerate(sizes):
        own = numbers[start : start + size].astype(np.int64)
        own.sort()
        for i, number in enumerate(own):
            if not i or number != own[i - 1]:
                terms[count].term = number
                frequency[number] += 1
                count, found[item] = count + 1, found[item] + 1
            terms[count - 1].weight += 1
        start += size
    return found, terms[:count].copy()


@kernel
def _weigh(sizes: Array, terms: Array, frequency: Array, labelled: Array, items: int) -> tuple[Array, Array]:
    kept, count, start = np.minimum(sizes, _TERMS), 0, 0
    for item, size in enumerate(sizes):
        own, order, square = terms[start : start + size], np.empty(size, np.int64), 0.0
        for i, term in enumerate(own):
            rarity = np.log(1 + items / frequency[term.term])
            term.weight = (1 + np.log(term.weight)) * rarity * (1 + labelled[term.term])
            order[i] = wide(term.weight * 2**16) << 32 | i
        order.sort()
        order = order[size - kept[item] :] & 0xFFFFFFFF
        order.sort()
        for i in order:
            square += own[i].weight ** 2
        for i in order:
            terms[count] = own[i]
            terms[count].weight /= np.sqrt(square)
            count += 1
        start += size
    return kept, terms[:count]


@kernel
def _append_postings(index: Index, items: Nodes) -> None:
    for item in items:
        for slot in range(*span(index.terms, wide(item))):
            term = index.terms.pool[slot]
            head = index.postings.heads[term.term]
            posting, term.place = index.postings.pool[head.start + head.size], head.size
            posting.node, posting.weight = item, term.weight
            head.size += 1


@inline
def _reach(index: Index, item: int, sums: Array, reached: Nodes) -> int:
    """Add up partial cosines through the postings. Return how many items were reached."""
    count = 0
    for slot in range(*span(index.terms, item)):
        term = index.terms.pool[slot]
        start, stop = span(index.postings, wide(term.term))
        if index.labelled[term.term] or stop - start <= max(_POSTINGS / 4, _COMMON * index.items):
            stop = min(stop, start + max(term.place + _POSTINGS // 2, _POSTINGS))
            for place in range(max(start, stop - _POSTINGS), stop):
                posting = index.postings.pool[place]
                if posting.node != item:
                    reached[count] = posting.node
                    count += sums[posting.node] == 0
                    sums[posting.node] += term.weight * posting.weight
    return count


@inline
def _keep(links: Array, size: int, node: int, weight: float) -> int:
    """Put a link among the first `size`, which are heaviest first. Return the new size, or 0 if it lost."""
    at = 0
    while at < size and links[at].node != node:
        at += 1
    if at == len(links):
        at -= 1
        if weight <= links[at].weight:
            return 0
    elif at < size and abs(weight - links[at].weight) < 1e-6:
        return 0
    size = max(size, at + 1)
    while at and links[at - 1].weight < weight:
        links[at], at = links[at - 1], at - 1
    links[at].node, links[at].weight = node, weight
    return size


@kernel
def _link(index: Index, similar: Rows, most: int, items: Nodes, sums: Array) -> Nodes:
    """Find each item's neighbours, and offer it to them in turn. Return those that took it."""
    reached, shortlist = np.empty(_TERMS * _POSTINGS + 1, np.int32), np.empty(3 * most, LINK)
    takers, taken = np.empty(most * len(items), np.int32), 0
    for item in items:
        listed = 0
        for other in reached[: _reach(index, wide(item), sums, reached)][::-1]:
            if listed < len(shortlist) or sums[other] > shortlist[listed - 1].weight:
                listed = max(listed, _keep(shortlist, listed, wide(other), np.float64(sums[other])))
            sums[other] = 0
        head = similar.heads[item]
        own, head.size = similar.pool[head.start : head.start + most], 0
        for link in shortlist[:listed]:
            weight = cosine(index.terms, wide(item), wide(link.node))
            if weight:
                head.size = max(head.size, _keep(own, wide(head.size), wide(link.node), weight))
        for link in own[: head.size]:
            far = similar.heads[link.node]
            theirs = similar.pool[far.start : far.start + most]
            size = _keep(theirs, wide(far.size), wide(item), np.float64(link.weight))
            if size:
                far.size, takers[taken] = size, link.node
                taken += 1
    return takers[:taken]
