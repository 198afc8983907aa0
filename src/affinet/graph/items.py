"""Applies rows of the items table. An edit changes only the fields that it gives."""

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes, Times, distinct
from affinet.base.jit import kernel
from affinet.graph.columns import Columns
from affinet.graph.edges import new_edges
from affinet.graph.graph import AUDIENCE, ENTITY, TAG, Graph
from affinet.graph.nodes import DESCRIBED, PRESENT, SETTLED, witness
from affinet.graph.times import UNDATED


def describe(graph: Graph, table: Columns, rows: Array, items: Nodes, authors: Nodes, times: Times) -> Nodes:
    """Apply `rows`, which are in time order. The other arrays are by row of the table.

    Return the users who became authors.
    """
    records = graph.nodes.records
    signed = rows[_create(records, items[rows], authors[rows], times[rows], table.times[rows] != UNDATED)]
    created = records["created"][items[signed]]
    order = np.argsort(created, kind="stable")
    graph.authored.add(new_edges(authors[signed], items[signed], created)[order])
    witness(records, authors[signed], created, np.ones(len(signed), np.bool_))

    if len(last := _last_giving(table, "audience", rows, items)):
        records["audience"][items[last]] = graph.labels.add(table.strings("audience").take(last), AUDIENCE)
    if len(last := _last_giving(table, "text", rows, items)):
        texts = table.strings("text").take(last)
        graph.texts.replace(items[last], texts.sizes, texts.data)
    for name, lists, space in (("tags", graph.tags, TAG), ("entities", graph.entities, ENTITY)):
        if len(last := _last_giving(table, name, rows, items)):
            sizes, members = table.lists(name, last)
            lists.replace(items[last], sizes, graph.labels.add(members, space))
    return distinct(authors[signed])


def _last_giving(table: Columns, name: str, rows: Array, items: Nodes) -> Array:
    """For each item, the last of its rows that gives a field."""
    if name not in table:
        return rows[:0]
    rows = rows[table.given(name)[rows]][::-1]
    return rows[np.unique(items[rows], return_index=True)[1]]


@kernel
def _create(records: Array, items: Nodes, authors: Nodes, times: Times, dated: Array) -> Array:
    """The first date and the first author stay. Return which rows gave an item its author."""
    signed = np.zeros(len(items), np.bool_)
    for i, item in enumerate(items):
        record = records[item]
        if not record.flags & SETTLED:
            record.created = times[i] if dated[i] else min(record.created, times[i])
        record.flags |= PRESENT | DESCRIBED | (SETTLED if dated[i] else 0)
        if record.author == NONE and authors[i] != NONE:
            record.author, signed[i] = authors[i], True
    return signed
