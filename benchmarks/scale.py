"""Sizes one machine: fits a generated community from Parquet into a data folder, reopens it and serves.

Each phase is a process of its own, so that its peak memory is its own. Serving mixes updates with requests
until the large index has been rebuilt, if the model has one. Linux only.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from generate import generate, size

STARTED = time.perf_counter()


def report(step, **figures):
    """Times and the peak count from the start of the process. Mapped pages that were read are in the peak."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    figures |= {"wall s": time.perf_counter() - STARTED, "cpu s": usage.ru_utime + usage.ru_stime}
    figures |= {"peak GB": usage.ru_maxrss * 1024 / 1e9, "load": os.getloadavg()[0]}
    print(f"{step}:", ", ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


def fit(options, tables, folder):
    from affinet import Recommender

    with Recommender({"name": options.model, **options.settings}, threads=options.threads) as rec:
        rec.fit(**tables, folder=folder, replace=True)
        report("fitted", **{name: rec.info()[name] for name in ("users", "items", "interactions")})
    report("closed", **{f"{path.stem} GB": path.stat().st_size / 1e9 for path in folder.glob("*.[sn][qp]*")})


def serve(options, _, folder):
    from affinet import Recommender

    with Recommender.open(folder, threads=options.threads) as rec:
        rec.recommend("u0")
        report("restarted and answered (target at 10M: 5 s)")
        from index import exercise

        exercise(rec, options.events, report)
    report("closed")


def purge(options, _, folder):
    from affinet import Recommender

    with Recommender.open(folder, threads=options.threads) as rec:
        rec.delete_user("u0")
    report("deleted a user, compacted and closed")


PHASES = {"fit": fit, "serve": serve, "purge": purge}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the generated tables and the data folder")
    parser.add_argument("interactions", type=size, help=size.__doc__)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--settings", type=json.loads, default={}, help='such as {"dimensions": 32}')
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--events", type=int, default=20_000, help="new interactions while it serves")
    parser.add_argument("--phase", choices=PHASES, help="only this one; by default, fit and serve")
    options = parser.parse_args()
    tables = generate(options.work / str(options.interactions), options.interactions)
    if options.phase:
        PHASES[options.phase](options, tables, options.work / options.model)
        return
    print(f"{options.interactions:,} interactions, {options.model} {options.settings} (target at 86M: 16 GB)")
    for phase in ("fit", "serve"):
        sys.stdout.flush()
        subprocess.run([sys.executable, *sys.argv, "--phase", phase], check=True)


if __name__ == "__main__":
    main()
