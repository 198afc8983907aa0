"""GraphNet's training beside an equal model on PyTorch Geometric, its fit, its latency and its memory.

PyG's neighbour loaders need compiled packages that PyPI lacks, and cannot sample an induced graph without
building it. So the peer is fed by our sampler, in two ways: a tree for each example, as PyG's loaders give
when they sample by time, and our own batches, in which each node stands once.
"""

import multiprocessing
import resource
from itertools import islice

import numpy as np
import pandas as pd
import torch
from common import median_seconds, parser, paths_of, read, show, timed, verdict
from torch import nn
from torch.nn.functional import elu, softplus
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import scatter

from affinet import GraphNet, Recommender
from affinet.graph.edges import in_time_order
from affinet.graph.nodes import ITEM
from affinet.models.graphnet.embedder import Embedder
from affinet.models.graphnet.features import Features, scaled
from affinet.models.graphnet.sampling import Block, _hop, dice, sample
from affinet.models.protocol import Context

SETTINGS, STEPS = GraphNet(sampler="uniform"), 20


def trees(lists, roots, draws):
    levels = [roots]
    for _ in range(2):
        levels.append(_hop(lists, levels[-1], draws).view(-1))
    nodes = torch.cat(levels)
    pools = torch.arange(len(roots), len(nodes)).view(-1, SETTINGS.neighbours)
    return Block(nodes, [], pools, nodes[pools] != nodes[: len(pools), None]), torch.arange(len(roots))


def shared(lists, roots, draws):
    nodes, places = roots.unique(return_inverse=True)
    return sample(lists, nodes, 2, draws), places


class Peer(nn.Module):
    """An embedding bag for the words, GraphSAGE with max pooling for each side, and Adam."""

    def __init__(self, trainer, words, sampler):
        super().__init__()
        self.sampler = sampler
        self.trainer, self.inputs, width = trainer, Features(SETTINGS), SETTINGS.dimensions
        self.words = nn.EmbeddingBag.from_pretrained(words.detach().clone(), freeze=False, mode="sum")
        self.towers = nn.ModuleList(
            nn.ModuleList(SAGEConv(size, width, aggr="max", project=True) for size in (inputs, width))
            for inputs in (width + SETTINGS.text_width, width)
        )
        self.bilinear = nn.Linear(width, width, bias=False)
        self.optimiser, self.noise = torch.optim.AdamW(self.parameters(), SETTINGS.rate), torch.Generator()

    def features(self, lists, users, items):
        documents, of_users, of_items = self.trainer._documents, lists.reach(users), lists.reach(items)
        chosen, written = self.inputs._histories(lists, of_users)
        wanted, places = torch.cat([2 * items, 2 * chosen.pool, written.pool]).unique(return_inverse=True)
        texts = self.words(*documents.take(wanted).flat())
        own, liked, said = places.split([len(items), len(chosen.pool), len(written.pool)])
        tastes, voices = (
            scaled(scatter(rows, torch.repeat_interleave(bags.sizes), dim_size=len(users)))
            for rows, bags in ((scaled(texts[liked]), chosen), (texts[said], written))
        )
        counts = self.inputs._counts(lists, of_items, documents.sizes[2 * items])
        return (
            torch.cat([tastes, self.inputs._counts(lists, of_users, written.sizes), voices], 1),
            torch.cat([scaled(texts[own]), counts], 1),
        )

    def step(self, start, stop):
        batch = self.trainer._course.batch(start, stop, SETTINGS.negatives, self.noise)
        sides, found = (batch.users, torch.cat([batch.items, batch.negatives])), []
        samples = [self.sampler(batch.lists, roots, dice(SETTINGS.neighbours, self.noise)) for roots in sides]
        inputs = self.features(batch.lists, *(block.nodes for block, _ in samples))
        for (first, second), states, (block, places) in zip(self.towers, inputs, samples, strict=True):
            edges = torch.stack([block.pools[block.real], block.real.nonzero()[:, 0]])
            found.append(second(elu(first(states, edges)), edges)[places])
        users, items = self.bilinear(found[0]), found[1]
        loss = softplus(-(users * items[: len(users)]).sum(1)).mean()
        loss = loss + (softplus(users @ items[len(users) :].T) * batch.fair).sum(1).mean()
        (
            loss + SETTINGS.vector_penalty * (users.square().sum(1).mean() + items.square().sum(1).mean())
        ).backward()
        self.optimiser.step()
        self.optimiser.zero_grad()


def training(data, name, rounds):
    graph = Recommender("trending").fit(**paths_of(data, name))._keeper.engine.graph
    everything = graph.view(), graph.nodes.present(ITEM), in_time_order(graph.interactions.view())
    ours, _, words = Embedder(Context(graph, 0, 2), SETTINGS).trainer(*everything)
    runs, rates = ours.runs(), {ours: [], Peer(ours, words, trees): [], Peer(ours, words, shared): []}
    for _ in range(rounds + 1):
        batches = list(islice(runs, STEPS))
        for model, own in rates.items():
            seconds = sum(timed(model.step, *bounds)[0] for bounds in batches)
            own.append(sum(stop - start for start, stop in batches) / seconds)
    mine, *theirs = (np.median(own[1:]) for own in rates.values())
    row = {"data": name, "examples/s": f"{mine:,.0f}"}
    for peer, rate in zip(("PyG on trees", "PyG on our batches"), theirs, strict=True):
        row[peer] = f"{rate:,.0f}: {mine / rate:.2f}x, {verdict(mine >= 2 * rate)}"
    return row


def serving(data, name, threads):
    seconds, rec = timed(Recommender("graphnet", threads=threads).fit, **paths_of(data, name))
    posts = read(data, name, "items").sample(300, random_state=0).drop(columns="timestamp")
    rows = posts.assign(item_id="new " + posts.item_id).to_dict("records")
    wait = 1e3 * median_seconds(lambda row: rec.update(items=[row]), rows)
    row = {"data": name, "fit, s": f"{seconds:.0f}", "300 s": verdict(seconds <= 300)}
    return row | {"new post, ms": f"{wait:.1f}", "5 ms": verdict(wait <= 5)}


def memory(users):
    """Everybody comments on one post, so the induced graph of users is complete."""
    items = np.random.default_rng(0).integers(users, size=(users, 5)) * (np.arange(5) > 0)
    events = pd.DataFrame({"user_id": np.arange(users).repeat(5), "item_id": items.ravel()})
    Recommender(GraphNet(examples=5000)).fit(events)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {
        "edges": f"{len(events):,}",
        "induced edges": f"{users * (users - 1) // 2:,}",
        "peak, MB": f"{peak:,.0f}",
    }


def main():
    arguments = parser(__doc__).parse_args()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        show("Memory", fresh.map(memory, [2000, 20_000, 200_000], chunksize=1))
    torch.set_num_threads(arguments.threads)
    show("Training", [training(arguments.data, name, arguments.seeds) for name in ("reddit", "travel")])
    show(
        "With the defaults",
        [serving(arguments.data, name, arguments.threads) for name in ("reddit", "travel")],
    )


if __name__ == "__main__":
    main()
