"""From a request to candidates and their features, in one kernel."""

from affinet.base.arrays import NONE, Array, Nodes, Vectors
from affinet.base.jit import kernel
from affinet.graph.edges import Relation
from affinet.graph.eligibility import Gate
from affinet.graph.graph import View
from affinet.graph.nodes import ITEM
from affinet.graph.times import LONG_AGO
from affinet.models.auto.candidates import fill, first_admitted, gather
from affinet.models.auto.features import Scene, describe
from affinet.models.auto.paths import reach_by_text, reach_items, reach_people
from affinet.models.auto.scene import Clock, clock_of, recall
from affinet.models.auto.tally import Scratch, clear
from affinet.models.auto.taste import Knowledge, mark_terms, taste_of

ONLY_GIVEN = NONE  # in place of `n`: describe the given nodes, and no others


@kernel
def survey(
    graph: View,
    arrivals: Relation,
    known: Knowledge,
    quotas: Array,
    thrift: int,
    side: int,
    timeless: bool,
    gate: Gate,
    recent: Nodes,
    given: Nodes,
    n: int,
    scratch: Scratch,
) -> tuple[Nodes, Vectors]:
    """If the sources find fewer than `n`, `given` nodes make up the rest, from the last.

    A `timeless` ranker has learned from undated events, so it is shown every age as 0.
    The quotas of candidates, and the paths' budgets, are divided by `thrift`.
    """
    main, other = (graph.interactions, graph.follows) if side == ITEM else (graph.follows, graph.interactions)
    clock = Clock(LONG_AGO, 0.0) if timeless else clock_of(main, other, gate.at)
    history = chosen = recall(graph, graph.interactions, gate.user, recent, side == ITEM, clock)
    if side == ITEM:
        reach_items(graph, gate.user, chosen, clock, thrift, scratch)
        reach_by_text(known.text, known.similar, graph.nodes, chosen, gate.at, scratch.targets)
    else:
        history = recall(graph, main, gate.user, recent, side == ITEM, clock)
        reach_people(graph, gate.user, history, chosen, clock, thrift, scratch)
    taste = taste_of(known, graph.nodes, gate.user, history)
    nodes, tops = gather(known, taste, arrivals, side, gate, quotas // thrift, scratch)
    if n == ONLY_GIVEN:
        nodes = first_admitted(given, gate, len(given))
    elif len(nodes) < n:
        nodes = fill(nodes, known.popular, given, gate, n, scratch.taken)
    last = history.times.max() if len(history.times) else LONG_AGO
    scene = Scene(graph, main, other, arrivals, side, gate.user, last, clock)
    mark_terms(known.text, history, scratch.terms, 1.0)
    features = describe(scene, known, history, taste, scratch, tops, nodes)
    mark_terms(known.text, history, scratch.terms, 0.0)
    clear(scratch.targets)
    clear(scratch.people)
    return nodes, features
