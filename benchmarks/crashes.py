"""kill -9 at random moments, on a server that is taking writes, saving snapshots and compacting.

Each event carries its serial number as its weight. Half of the requests have event ids, and are retried.
The rest have none, so nothing would hide an event that was applied twice.
"""

import itertools
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
from common import parser, paths_of, read, show, verdict

from affinet import Recommender
from affinet.base.files import DRAFTS
from affinet.store.folder import Folder

SERVER = """
import sys
from affinet import Upkeep
from affinet.server import serve

upkeep = Upkeep(snapshot_after=0.05)
serve(sys.argv[1], port=0, threads=2, upkeep=upkeep, on_ready=lambda running: print(running.url, flush=True))
"""
WRITERS, MOST_ROWS, PAUSE = 3, 40, 0.01  # each writer rests for so many seconds between requests
LONGEST_LIFE = 1.0  # seconds under writes
FAULTS = "lost", "doubled", "torn requests", "miscounted by the server"


@dataclass
class Request:
    rows: list[dict]
    acknowledged: bool = False

    def send(self, client):
        client.post("/v1/interactions", json=self.rows).raise_for_status()
        self.acknowledged = True


class Trial:
    """`events` are rows to send, over and over. No event in the folder may weigh more than 1."""

    def __init__(self, folder, events, seed):
        self.folder, self.rng, self.tally = folder, random.Random(seed), Counter()
        self._events, self._serials, self._requests = events, itertools.count(2), []
        self._editions = set()

    def run(self, rounds):
        """Return the tally. The last start only checks."""
        for done in range(rounds + 1):
            with self._serving() as (server, client):
                self._check(client)
                self._retry(client)
                if done < rounds:
                    self._write_until_killed(server, client)
                else:
                    self._check(client)
        self.tally["acknowledged"] = sum(len(one.rows) for one in self._requests if one.acknowledged)
        return self.tally

    @contextmanager
    def _serving(self):
        key = secrets.token_hex(16)
        command, env = [sys.executable, "-c", SERVER, self.folder], os.environ | {"AFFINET_API_KEY": key}
        with (
            tempfile.TemporaryFile("w+") as log,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=env, text=True) as server,
        ):
            try:
                if not (url := server.stdout.readline().strip()):
                    log.seek(0)
                    raise RuntimeError(f"the server did not start:\n{log.read()}")
                options = {"timeout": 120, "trust_env": False, "headers": {"Authorization": f"Bearer {key}"}}
                with httpx.Client(base_url=url, **options) as client:
                    yield server, client
            finally:
                server.kill()

    def _write_until_killed(self, server, client):
        with ThreadPoolExecutor(WRITERS) as pool:
            writers = [pool.submit(self._write, client, self.rng.random()) for _ in range(WRITERS)]
            try:
                if self.rng.random() < 0.4:
                    client.post("/v1/admin/compact").raise_for_status()
                    self.tally["compactions begun"] += 1
                time.sleep(self.rng.uniform(0.05, LONGEST_LIFE))
            finally:
                server.kill()
                server.wait()
            for writer in writers:
                writer.result()
        self.tally["kills"] += 1
        self.tally["kills within a snapshot"] += any(self.folder.glob(DRAFTS))

    def _write(self, client, seed):
        rng = random.Random(seed)
        while True:
            serials, named = (
                list(itertools.islice(self._serials, rng.randint(1, MOST_ROWS))),
                rng.random() < 0.5,
            )
            rows = [self._events[serial % len(self._events)] | {"weight": serial} for serial in serials]
            request = Request([row | {"event_id": f"e{row['weight']}"} for row in rows] if named else rows)
            self._requests.append(request)
            try:
                request.send(client)
            except httpx.TransportError:
                return
            time.sleep(PAUSE)

    def _retry(self, client):
        """Those that were cut off, and the last few that were not."""
        named = [one for one in self._requests if "event_id" in one.rows[0]]
        for request in [one for one in named if not one.acknowledged] + named[-3:]:
            request.send(client)
            self.tally["retried"] += len(request.rows)

    def _check(self, client):
        """Read the folder beside the new server, which has been the first to open it since the kill."""
        weights = Recommender.load(self.folder)._engine.graph.interactions.records["weight"]
        copies = np.bincount(weights.astype(np.int64), minlength=next(self._serials))
        faults = Counter(doubled=int((copies[2:] > 1).sum()))
        for request in self._requests:
            missing = int((copies[[row["weight"] for row in request.rows]] == 0).sum())
            faults["lost"] += missing * request.acknowledged
            faults["torn requests"] += 0 < missing < len(request.rows)
        served = client.get("/v1/info").raise_for_status().json()["interactions"]
        faults["miscounted by the server"] = abs(served - len(weights))
        self.tally |= faults  # the most that any check found
        with closing(Folder(self.folder, writing=False)) as folder:
            self._editions.add(folder.log.edition)
        self.tally["compactions that took over"] = len(self._editions) - 1


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=200)
    options.add_argument(
        "--model", default="trending", help="auto is too slow to finish a compaction in a round"
    )
    options.add_argument("--history", type=int, default=100_000, help="events to fit first")
    arguments = options.parse_args()
    events = read(arguments.data, "travel", "interactions")[["user_id", "item_id", "timestamp"]]
    with tempfile.TemporaryDirectory() as scratch:
        data, items = Path(scratch) / "data", paths_of(arguments.data, "travel")["items"]
        recommender = Recommender(arguments.model, threads=arguments.threads)
        recommender.fit(events[: arguments.history], items=items, folder=data).close()
        tally = Trial(data, events[arguments.history :].to_dict("records"), 0).run(arguments.rounds)
    rows = [{"figure": name, "count": n, "target": ""} for name, n in tally.items() if name not in FAULTS]
    rows += [
        {"figure": name, "count": tally[name], "target": f"0 {verdict(not tally[name])}"} for name in FAULTS
    ]
    show(f"kill -9 under writes: travel, {arguments.model}", rows)
