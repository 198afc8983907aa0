"""Skip-gram against gensim, on the same walks with the same settings."""

import tempfile
from pathlib import Path

import numpy as np
from common import GRAPHS, LinkTask, as_good, both, parser, show, timed, verdict
from gensim.models import Word2Vec

from affinet.base.arrays import NO_NODES
from affinet.base.work import spread
from affinet.events import read_batch
from affinet.graph.apply import apply
from affinet.graph.graph import Graph
from affinet.graph.rules import Rules
from affinet.models.embedding.crew import Crew
from affinet.models.embedding.semantics import Semantics
from affinet.models.embedding.space import Space
from affinet.models.embedding.transitions import Source
from affinet.models.embedding.walks import UNIFORM, count_visits, walk

DIMENSIONS, WINDOW, LENGTH, RATE, PIECE = 128, 8, 40, 0.025, 400
TARGETS = {0: 4, 5: 6}  # by the number of negatives


class Corpus:
    """Uniform walks over a task's links, and an untrained space."""

    def __init__(self, task, walks, negatives, seed):
        graph = Graph(Rules())
        nodes = apply(graph, read_batch(follows=task.train), history=True).active
        self.space, self.seed = Space(DIMENSIONS, negatives, 1, seed), seed
        self.network = network = self.space.networks[0]
        source = Source(graph.view(), Semantics(graph, 0).similar, NO_NODES, False)
        network.transitions.refresh(source, nodes, NO_NODES, 1)
        self.ids = np.array(graph.nodes.ids(nodes).to_text(), object)
        self.walks = np.empty((walks * len(nodes), LENGTH), np.int32)
        starts = np.random.default_rng(seed).permutation(nodes)
        walk(network.transitions.rows, graph.nodes.records, UNIFORM, starts, seed, 0, self.walks)
        visits = np.zeros(len(nodes))
        count_visits(self.walks, 0, len(self.walks), visits)
        self.space.reserve(len(nodes))
        self.space.admit(network, nodes, len(nodes), visits.take)


def ours(corpus, threads):
    pieces = -(-len(corpus.walks) // PIECE)
    crew = Crew(
        corpus.network.inputs.array, corpus.space.objective, WINDOW, corpus.seed, threads, corpus.walks.size
    )

    def work(piece):
        crew.train(corpus.walks[piece * PIECE :][:PIECE], RATE * (1 - piece / pieces), piece * PIECE)

    seconds = timed(spread, work, pieces, threads, "Training")[0] + timed(crew.finish)[0]
    return seconds, corpus.ids, corpus.network.inputs.array


def gensim(corpus, negatives, threads, seed, from_file):
    """Only `train` is timed: not the vocabulary, and not writing the file."""
    sentences = corpus.ids[corpus.walks].tolist()
    objective = {"sg": 1, "hs": int(not negatives), "negative": negatives, "sample": 0, "min_count": 1}
    model = Word2Vec(
        vector_size=DIMENSIONS, window=WINDOW, alpha=RATE, workers=threads, seed=seed, **objective
    )
    model.build_vocab(sentences)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "walks.txt")
        path.write_text("\n".join(map(" ".join, sentences)))
        source = {"corpus_file": str(path)} if from_file else {"corpus_iterable": sentences}
        size = {"total_examples": len(sentences), "total_words": corpus.walks.size}
        seconds, _ = timed(model.train, epochs=1, **source, **size)
    return seconds, model.wv.index_to_key, model.wv.vectors


def compare(arguments, name, negatives):
    runs = []
    for seed in range(arguments.seeds):
        task = LinkTask(arguments.data, name, seed)
        corpus = Corpus(task, arguments.walks, negatives, seed)
        results = [ours(corpus, arguments.threads)]
        results += [gensim(corpus, negatives, arguments.threads, seed, mode) for mode in (False, True)]
        runs.append([(seconds, *task.auc(ids, vectors)) for seconds, ids, vectors in results])
    (seconds, *auc), listed, from_file = np.mean(runs, axis=0).tolist()
    peer_seconds, *peer_auc = min(listed, from_file)
    ratio = peer_seconds / seconds
    return {
        "graph": name,
        "objective": f"{negatives} negatives" if negatives else "hierarchical softmax",
        "affinet s": f"{seconds:.2f}",
        "gensim s": f"{peer_seconds:.2f}",
        "ratio": f"{ratio:.1f}",
        "affinet AUC": both(auc),
        "gensim AUC": both(peer_auc),
        "its slower mode's": both(max(listed, from_file)[1:]),
        "target": f"{TARGETS[negatives]}x {verdict(ratio >= TARGETS[negatives] and as_good(auc, peer_auc))}",
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--walks", type=int, default=10)
    options.add_argument("--graphs", nargs="+", default=GRAPHS)
    arguments = options.parse_args()
    ours(Corpus(LinkTask(arguments.data, arguments.graphs[0], 0), 1, 0, 0), 1)  # loads the kernels
    rows = [compare(arguments, name, negatives) for name in arguments.graphs for negatives in TARGETS]
    show(f"Training on {arguments.threads} threads", rows)
