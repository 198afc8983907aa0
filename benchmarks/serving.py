"""The default model's speed: fit, update and recommend, on the last fifth of each stream."""

import resource
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from common import SETS, median_seconds, parser, paths_of, read, show, timed

from affinet import Recommender

BATCH, BATCHES, SINGLES = 1000, 12, 600

# SLIM's incremental fit on the first two of the same batches, after it is given the history.
RTREC = """
import sys, time, pandas
from rtrec.models import SLIM
rows, known = list(pandas.read_csv(sys.stdin).assign(rating=1.0).itertuples(index=False)), int(sys.argv[1])
model = SLIM(nn_feature_selection=50)
model.add_interactions(rows[:known])
started = time.perf_counter()
for first in (known, known + 1000):
    model.fit(rows[first : first + 1000], progress_bar=False)
print(2000 / (time.perf_counter() - started))
"""


def rtrec_rate(python, events, known):
    rows = events.apply(lambda column: column if column.name == "timestamp" else column.factorize()[0])
    command = [python, "-W", "ignore", "-c", RTREC, str(known)]
    return float(subprocess.check_output(command, input=rows.to_csv(index=False), text=True).split()[-1])


def tables_of(data, name):
    tables = {table: read(data, name, table) for table in paths_of(data, name)}
    return {
        table: rows.astype({"timestamp": int}) if "timestamp" in rows else rows
        for table, rows in tables.items()
    }


def between(tables, start, stop):
    """The rows dated from `start` to before `stop`. Undated ones come at the very start."""
    dated = {table: rows for table, rows in tables.items() if "timestamp" in rows}
    found = {table: rows[slice(*rows.timestamp.searchsorted([start, stop]))] for table, rows in dated.items()}
    return (tables if start == -np.inf else {}) | found


def measure(arguments, name):
    tables, people, threads = tables_of(arguments.data, name), SETS[name] == "people", arguments.threads
    stream, target = ("follows", "target_id") if people else ("interactions", "item_id")
    events, cut = tables[stream], tables[stream].timestamp.quantile(0.8, interpolation="lower")
    Recommender(threads=threads).fit(**{stream: events[:5000]}).update(
        **{stream: events[5000:5200]}
    )  # loads kernels
    fit, whole = timed(Recommender(threads=threads).fit, **tables)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    ask = whole.recommend_users if people else whole.recommend
    hub = events.user_id[events[target] == events[target].mode()[0]].iloc[-1]
    waits = [timed(ask, user)[0] for user in events.user_id.sample(2000, random_state=0)]
    hard = [median_seconds(ask, [user] * 50) for user in (events.user_id.mode()[0], hub)]

    live = Recommender(threads=threads).fit(**between(tables, -np.inf, cut))
    rest, others = events[events.timestamp >= cut], {"items": tables["items"]} if "items" in tables else {}
    singles, rest = rest[-SINGLES:].to_dict("records"), rest[:-SINGLES][: BATCH * BATCHES]
    seconds, told = 0, cut
    for first in range(0, len(rest), BATCH):
        batch = rest[first : first + BATCH]
        posts, told = between(others, told, batch.timestamp.max() + 1), batch.timestamp.max() + 1
        seconds += timed(live.update, **{stream: batch}, **posts)[0]
    ones = [timed(live.update, **{stream: [row]})[0] for row in singles]
    columns, known = events[["user_id", target, "timestamp"]], (events.timestamp < cut).sum()
    peer = {"rtrec's": f"{rtrec_rate(arguments.rtrec, columns, known):,.0f}"} if arguments.rtrec else {}
    return {
        "set": name,
        "fit s": f"{fit:.1f}",
        "peak MB": f"{megabytes:.0f}",
        "recommend ms: median / p99": " / ".join(f"{1e3 * s:.2f}" for s in np.percentile(waits, [50, 99])),
        "busiest user / beside the hub": " / ".join(f"{1e3 * s:.2f}" for s in hard),
        "events a second": f"{len(rest) / seconds:,.0f}",
        **peer,
        "one event ms: median / mean": f"{1e3 * np.median(ones):.2f} / {1e3 * np.mean(ones):.2f}",
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--sets", nargs="+", default=list(SETS))
    options.add_argument("--rtrec", help="the Python of an environment that has rtrec")
    arguments, rows = options.parse_args(), []
    for name in arguments.sets:
        with ProcessPoolExecutor(1, get_context("spawn")) as alone:  # so that each peak of memory is its own
            rows.append(alone.submit(measure, arguments, name).result())
    show(f"auto on {arguments.threads} threads. Targets: 1.5 / 5 ms; 20,000 events a second; 0.5 ms", rows)
