"""Times how soon a write to one replica shows on every other, with real servers and a real PostgreSQL."""

import asyncio
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import postgres
from client import Client, on_schedule, request, run, served
from common import parser, paths_of, read, show, timed, verdict

from affinet import Recommender
from affinet.store.folder import move

TARGET_MS = 200


async def visibility(urls, rows, seconds, rate):
    """Milliseconds from sending a probe until the last replica shows it, beside a stream of other writes."""
    clients, waits = [Client(url) for url in urls], []

    async def shown(client, user_id):
        while not await client.get("/v1/history", user_id=user_id):
            await asyncio.sleep(0.005)

    async def write(numbered):
        await clients[numbered[0] % len(clients)].send(request("/v1/interactions", [numbered[1]]))

    stream = asyncio.create_task(on_schedule(write, enumerate(rows), np.arange(0, seconds, 1 / rate)))
    for number in count():
        if stream.done():
            break
        row, sent = rows[-1] | {"user_id": f"probe-{rate}-{number}"}, perf_counter()
        await write((number, row))
        async with asyncio.timeout(60):
            await asyncio.gather(*(shown(client, row["user_id"]) for client in clients))
        waits.append(1e3 * (perf_counter() - sent))
        await asyncio.sleep(0.05 + number % 11 * 0.003)  # out of step with the replicas' polls
    return waits, sum(client.failures for client in clients)


def main():
    asked = parser(__doc__)
    asked.add_argument("--set", default="travel")
    asked.add_argument("--model", default="auto")
    asked.add_argument("--replicas", type=int, default=2)
    asked.add_argument("--seconds", type=float, default=20)
    asked.add_argument("--rates", type=float, nargs="+", default=[1, 100], help="other writes a second")
    options = asked.parse_args()
    events = read(options.data, options.set, "interactions")
    rows = events.filter(["user_id", "item_id"]).sample(20_000, replace=True, random_state=0)
    if "timestamp" in events:  # undated rows would move the clock to today
        rows["timestamp"] = events["timestamp"].iloc[-1]
    with TemporaryDirectory() as scratch, postgres.running() as cluster, ExitStack() as started:
        first, url = Path(scratch) / "0", cluster.new_url()
        fitted = Recommender(options.model, threads=options.threads)
        fitting, _ = timed(fitted.fit, **paths_of(options.data, options.set), folder=first)
        fitted.close()
        move(first, url)
        Recommender.open(first, log=url).close()
        joining, fresh = timed(Recommender.open, Path(scratch) / "fresh", log=url)
        fresh.close()
        folders = [Path(scratch) / str(number) for number in range(options.replicas)]
        urls = [started.enter_context(served(one, "--log", url, "--threads", 1)) for one in folders]
        table = []
        for rate in options.rates:
            waits, failures = run(visibility(urls, rows.to_dict("records"), options.seconds, rate))
            p50, p99, most = np.percentile(waits, [50, 99, 100])
            figures = {"median ms": f"{p50:.0f}", "p99 ms": f"{p99:.0f}", "most ms": f"{most:.0f}"}
            outcome = {
                "failures": failures,
                f"most under {TARGET_MS}": verdict(most < TARGET_MS and not failures),
            }
            table.append({"other writes/s": rate, "probes": len(waits)} | figures | outcome)
    show(f"From a request to every one of {options.replicas} replicas, on {options.set}", table)
    print(f"A new replica opened in {joining:.2f} s. The fit took {fitting:.2f} s.")


if __name__ == "__main__":
    main()
