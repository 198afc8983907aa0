"""`affinet serve` for a long time, with a sliding window and ever-new items: do memory and disk level off?"""

import asyncio
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
from client import Client, on_schedule, request, run, served
from common import parser, read, show, verdict

BATCH, PERIODS, FLAT = 100, 10, 1.10


def batches(data, posting):
    """Travel's stream without its dates, lap after lap. The users return, and each lap's items are new."""
    events = read(data, "travel", "interactions")[["user_id", "item_id"]].to_numpy().tolist()
    items = read(data, "travel", "items").set_index("item_id")[["author_id", "text"]].to_dict("index")
    for lap in count():
        unposted = dict(items) if posting else {}
        for first in range(0, len(events), BATCH):
            rows, posts = [], []
            for number, (user, item) in enumerate(events[first : first + BATCH], first):
                rows.append({"user_id": user, "item_id": f"{item}/{lap}", "event_id": f"{number}/{lap}"})
                if item in unposted:
                    posts.append({"item_id": f"{item}/{lap}", **unposted.pop(item)})
            yield {"interactions": rows, "items": posts}


def size(folder):
    total = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # a draft that has just been renamed
            total += path.stat().st_size
    return total


async def soak(url, folder, arguments):
    client, seconds, rng = Client(url), round(60 * arguments.minutes), np.random.default_rng(0)
    users, samples = ["nobody"], []

    async def write(batch):
        users[:] = [row["user_id"] for row in batch["interactions"]]
        await client.send(request("/v1/events", batch))

    async def ask(_):
        await client.send(request("/v1/recommend/items", user_id=rng.choice(users)))

    async def sample(_):
        info = await client.get("/v1/info")
        samples.append((*await client.usage(), size(folder), info["interactions"], info["items"]))

    def paced(work, inputs, rate):
        return on_schedule(work, inputs, np.arange(0, seconds, 1 / rate))

    waits, *_ = await asyncio.gather(
        paced(ask, count(), arguments.rate),
        paced(write, batches(arguments.data, arguments.posts), arguments.events / BATCH),
        paced(sample, count(), 1),
    )
    return np.array(samples), np.array(waits), client.failures


def report(samples, waits, failures, arguments):
    periods = zip(np.array_split(samples, PERIODS), np.array_split(waits, PERIODS), strict=True)
    rows = [
        {
            "to minute": f"{arguments.minutes * number / PERIODS:g}",
            "resident MB: median / most": "{:.0f} / {:.0f}".format(
                *np.percentile(part[:, 1], [50, 100]) / 1e6
            ),
            "folder MB: most": f"{part[:, 2].max() / 1e6:.1f}",
            "interactions": f"{part[-1, 3]:,.0f}",
            "items": f"{part[-1, 4]:,.0f}",
            "p99 ms": f"{1e3 * np.percentile(waited, 99):.1f}",
            "cores": f"{np.diff(part[:, 0]).mean():.2f}",
        }
        for number, (part, waited) in enumerate(periods, 1)
    ]
    load = f"{arguments.events} events and {arguments.rate} recommendations a second"
    show(f"{load}, with a window of {arguments.window} seconds", rows)
    _, second, _, last = (np.median(quarter, axis=0) for quarter in np.array_split(samples, 4))
    memory, disk = last[1:3] / second[1:3]
    print(f"The last quarter's median over the second's: memory {memory:.2f}, folder {disk:.2f}.")
    print(f"Failed requests: {failures}.")
    print(f"Flat memory (at most {FLAT:.2f}) without failures: {verdict(memory <= FLAT and not failures)}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--minutes", type=float, default=20)
    options.add_argument("--window", type=int, default=120, help="expire_after, in seconds")
    options.add_argument("--events", type=int, default=500, help="a second")
    options.add_argument("--rate", type=int, default=50, help="recommendations a second")
    options.add_argument("--posts", action="store_true", help="give each item a row, which never expires")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "soak"
        with served(
            folder, "--threads", arguments.threads, "--set", f"expire_after={arguments.window}"
        ) as url:
            report(*run(soak(url, folder, arguments)), arguments)
