"""`affinet serve` under load, with the default model on travel, sharing its cores with this program."""

import asyncio
import gc
import shutil
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from client import Client, on_schedule, request, run, served
from common import parser, read, show, verdict

from affinet import Recommender

RECOMMEND = "/v1/recommend/items"


class Stream:
    """A data set's beginning, fitted into a folder, and its rest as requests."""

    def __init__(self, arguments, share, folder):
        events, items = (read(arguments.data, "travel", table) for table in ("interactions", "items"))
        events, items = (rows.astype({"timestamp": int}) for rows in (events[: arguments.rows], items))
        cut = int(share * len(events))
        known = items.timestamp.searchsorted(events.timestamp.iloc[cut - 1], side="right")
        Recommender(threads=arguments.threads).fit(events[:cut], items=items[:known], folder=folder).close()
        self.users, self.fitted = events.user_id.to_numpy(), cut
        self._events, self._items = events[cut:], items[known:]

    def batches(self, size):
        """Each has `size` interactions, and besides them the items posted meanwhile."""
        events, items, told = self._events.to_dict("records"), self._items.to_dict("records"), 0
        for first in range(0, len(events) - size + 1, size):
            rows = events[first : first + size]
            due = self._items.timestamp.searchsorted(rows[-1]["timestamp"], side="right")
            yield request("/v1/events", {"interactions": rows, "items": items[told:due]}), rows[-1]
            told = due


async def mixed(url, stream, arguments):
    """Recommendations come at random moments, for users in proportion to their activity."""
    client, rng, stale = Client(url), np.random.default_rng(0), []
    batches = list(stream.batches(100))[: arguments.seconds * arguments.events // 100]
    seconds = 100 * len(batches) / arguments.events
    moments = np.sort(rng.uniform(0, seconds, round(seconds * arguments.rate))).tolist()
    questions = [request(RECOMMEND, user_id=user) for user in rng.choice(stream.users, len(moments))]

    async def write(batch):
        """The batch's last event must be in the next answer: its item is known, and counts as seen."""
        message, last = batch
        await client.send(message)
        for_user = await client.get(RECOMMEND, user_id=last["user_id"], candidates=last["item_id"])
        for_visitor = await client.get(RECOMMEND, candidates=last["item_id"])
        stale.append(bool(for_user) or for_visitor == [])

    gc.freeze()
    before, _ = await client.usage()
    waits, _ = await asyncio.gather(
        on_schedule(client.send, questions, moments),
        on_schedule(write, batches, np.arange(len(batches)) * 100 / arguments.events),
    )
    after, _ = await client.usage()
    p50, p99, most = 1e3 * np.percentile(waits, [50, 99, 100])
    return {
        "recommendations a second": f"{len(waits) / seconds:,.0f}",
        "events a second": f"{arguments.events:,}",
        "seconds": f"{seconds:.0f}",
        "ms: p50 / p99 / most": f"{p50:.1f} / {p99:.1f} / {most:.0f}",
        "failed": client.failures,
        "stale answers": f"{sum(stale)} of {len(stale)}",
        "server's cores": f"{(after - before) / seconds:.2f}",
        "p99 under 25 ms": verdict(p99 < 25 and not client.failures and not any(stale)),
    }


async def writes(url, stream, size, senders):
    """Each sender waits for its acknowledgement, and then sends the next batch."""
    client, messages = Client(url), [message for message, _ in stream.batches(size)]
    waiting, events = iter(messages), size * len(messages)

    async def send():
        for message in waiting:
            await client.send(message)

    (before, _), started = await client.usage(), perf_counter()
    await asyncio.gather(*(send() for _ in range(senders)))
    rate, (after, _) = events / (perf_counter() - started), await client.usage()
    held = (await client.get("/v1/info"))["interactions"] - stream.fitted
    return {
        "batch": size,
        "senders": senders,
        "events: sent / held": f"{events:,} / {held:,}",
        "events a second": f"{rate:,.0f}",
        "server's CPU µs an event": f"{1e6 * (after - before) / events:.0f}",
        "10,000 a second": verdict(rate >= 10_000 and held == events),
    }


def main(arguments, scratch):
    if "mixed" in arguments.parts:
        stream = Stream(arguments, 0.8, scratch / "mixed")
        with served(scratch / "mixed", "--threads", arguments.threads) as url:
            show("Reads beside writes, timed from when each was due", [run(mixed(url, stream, arguments))])
    if "writes" in arguments.parts:
        stream, rows = Stream(arguments, 0.4, scratch / "fitted"), []
        for size, senders in ((1000, 1), (100, 16), (100, 1)):
            folder = shutil.copytree(scratch / "fitted", scratch / f"writes-{size}-{senders}")
            with served(folder, "--threads", arguments.threads) as url:
                rows.append(run(writes(url, stream, size, senders)))
        show("Durable writes", rows)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=["mixed", "writes"], default=["mixed", "writes"])
    options.add_argument("--seconds", type=int, default=30, help="of the mixed load")
    options.add_argument("--rate", type=int, default=500, help="recommendations a second")
    options.add_argument("--events", type=int, default=1000, help="a second, beside them")
    options.add_argument("--rows", type=int, help="use only so many of the interactions")
    with tempfile.TemporaryDirectory() as scratch:
        main(options.parse_args(), Path(scratch))
