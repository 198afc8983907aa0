"""A seeded community of any size, in the shape of the DGE paper's Twitter graph, streamed to Parquet.

Users' activity and items' appeal follow power laws. Most of what people read, write and follow is in their
own community, which has words of its own. Now and then one community has a burst of posts and attention.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

USERS, ITEMS = 87_000 / 86e6, 7.9e6 / 86e6  # for each interaction
START, HOUR = 1_293_840_000_000_000, 3_600_000_000  # microseconds
HOURS = 120 * 24
LOYALTY = 0.8  # the share of choices made within a community
FOLLOWS = 20  # for each user
BURSTS = 0.05  # the share of hours that have one
WORDS, OWN_WORDS = 50_000, 200
BLOCK = 1 << 20  # interactions, about, that are in memory at once


class People:
    """Numbered community by community."""

    def __init__(self, count, rng):
        self.rng, self.groups = rng, max(2, round(count**0.5 / 2))
        self.group = np.arange(count) * self.groups // count
        self._first = np.searchsorted(self.group, np.arange(self.groups + 1))
        self._sums = np.append(0, np.cumsum(np.minimum(1 + rng.pareto(1.5, count), 300)))

    def draw(self, groups, loyalty=LOYALTY):
        """By activity: one for each of `groups`, and most often from it."""
        loyal = self.rng.random(len(groups)) < loyalty
        low = np.where(loyal, self._sums[self._first[groups]], 0)
        high = np.where(loyal, self._sums[self._first[groups + 1]], self._sums[-1])
        return np.searchsorted(self._sums[1:-1], self.rng.uniform(low, high), side="right")


def named(prefix, numbers):
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def dated(times):
    return pa.array(START + times, pa.timestamp("us", "UTC"))


def texts(groups, rng):
    """Four common words, three of the community's and one of its hashtags, each by Zipf's law."""

    def zipf(size):
        return (size ** rng.random(len(groups))).astype(np.int64)

    words = [named("word", zipf(WORDS)) for _ in range(4)]
    words += [named(mark, groups * OWN_WORDS + zipf(OWN_WORDS)) for mark in ("term", "term", "term", "#tag")]
    return pc.binary_join_element_wise(*words, " ")


def posts(people, count, rng):
    """Each item's time, community and appeal, oldest first."""
    bursting = rng.random(HOURS) < BURSTS
    pace = (1 + 0.5 * np.sin(np.arange(HOURS) * 2 * np.pi / 24)) * (1 + 3 * bursting)
    hours = np.repeat(np.arange(HOURS), rng.multinomial(count, pace / pace.sum()))
    swept = bursting[hours] & (rng.random(count) < 0.75)
    groups = np.where(
        swept, rng.integers(people.groups, size=HOURS)[hours], rng.integers(people.groups, size=count)
    )
    appeal = np.minimum(1 + rng.pareto(1.3, count), len(people.group) / 20) * (1 + swept)
    return np.sort(hours * HOUR + rng.integers(HOUR, size=count)), groups, appeal


def tables(interactions, seed=0, users=USERS):
    """Yield `(name, table)`, with each table's rows in time order. `users` is for each interaction."""
    rng = np.random.default_rng(seed)
    people = People(max(100, round(interactions * users)), rng)
    fans = rng.integers(len(people.group), size=FOLLOWS * len(people.group))
    follows = {"user_id": named("u", fans), "target_id": named("u", people.draw(people.group[fans]))}
    follows["timestamp"] = dated(np.sort(rng.integers(HOURS * HOUR, size=len(fans))))
    yield "follows", pa.table(follows)

    created, groups, appeal = posts(people, max(1, round(interactions * ITEMS)), rng)
    counts, waiting = rng.multinomial(interactions, appeal / appeal.sum()), np.empty((2, 0), np.int64)
    for block in np.array_split(np.arange(len(created)), 1 + interactions // BLOCK):
        authors = named("u", people.draw(groups[block], 1))
        rows = {"item_id": named("p", block), "timestamp": dated(created[block]), "author_id": authors}
        yield "items", pa.table(rows | {"text": texts(groups[block], rng)})
        items = np.repeat(block, counts[block])
        lags = (rng.lognormal(0, 2, len(items)) * 6 * HOUR).astype(np.int64) % (HOURS * HOUR - created[items])
        waiting = np.hstack([waiting, [created[items] + lags, items]])
        waiting = waiting[:, np.argsort(waiting[0], kind="stable")]
        due = np.searchsorted(
            waiting[0], created[block[-1]] if block[-1] + 1 < len(created) else HOURS * HOUR
        )
        (times, items), waiting = waiting[:, :due], waiting[:, due:]
        rows = {"user_id": named("u", people.draw(groups[items])), "item_id": named("p", items)}
        yield "interactions", pa.table(rows | {"timestamp": dated(times)})


def generate(folder, interactions, seed=0, users=USERS):
    """Write the three tables, unless they are there. Return them as arguments for `fit`."""
    paths = {name: folder / f"{name}.parquet" for name in ("interactions", "follows", "items")}
    if not all(path.exists() for path in paths.values()):
        folder.mkdir(parents=True, exist_ok=True)
        writers = {}
        for name, table in tables(interactions, seed, users):
            if name not in writers:
                writers[name] = pq.ParquetWriter(paths[name].with_suffix(".draft"), table.schema)
            writers[name].write_table(table)
        for name, writer in writers.items():
            writer.close()
            paths[name].with_suffix(".draft").replace(paths[name])
    return paths


def size(text):
    """Such as 50000, 200k or 86M."""
    return int(float(text.lower().replace("k", "e3").replace("m", "e6")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("interactions", type=size, help=size.__doc__)
    parser.add_argument("--seed", type=int, default=0)
    generate(**vars(parser.parse_args()))
