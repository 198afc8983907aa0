"""What an evaluation costs beyond the models' own time, and how long a whole replay takes."""

import statistics

from common import parser, paths_of, show, timed, verdict

from affinet import evaluate
from affinet.events import read_batch

STREAMS = [("travel", "items"), ("lastfm", "items"), ("collegemsg", "people")]


def measure(arguments, name, task, model):
    """Medians over the seeds. Reading the files is set apart, since any use of the models needs it."""
    paths = paths_of(arguments.data, name)
    options = {"task": task, "threads": arguments.threads, **paths}
    evaluate([model], cases=50, **options)  # compiles
    runs = []
    for seed in range(arguments.seeds):
        reading, _ = timed(read_batch, **paths)
        whole, report = timed(evaluate, [model], seed=seed, **options)
        own = report[model]["total_s"]
        runs.append((whole, reading, own, whole - reading - own, (whole - reading - own) / own))
    whole, reading, own, harness, share = map(statistics.median, zip(*runs, strict=True))
    target = f" (under 10: {verdict(whole < 10)})" * ((name, model) == ("travel", "trending"))
    return {
        "data": f"{name} {task}",
        "model": model,
        "whole s": f"{whole:.2f}{target}",
        "reading s": f"{reading:.2f}",
        "model s": f"{own:.2f}",
        "harness s": f"{harness:.3f}",
        "share": f"{share:.1%} (under 10%: {verdict(share < 0.1)})",
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--models", nargs="+", default=["trending"])
    arguments = options.parse_args()
    rows = [measure(arguments, *stream, model) for stream in STREAMS for model in arguments.models]
    show("The cost of the harness", rows)
