"""`affinet evaluate`."""

import sys
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from affinet.base.files import check_target
from affinet.cli import clusters, options
from affinet.cli.messages import note
from affinet.cli.tables import Tables, reads_tables


class Task(StrEnum):
    ITEMS = "items"
    PEOPLE = "people"


class Protocol(StrEnum):
    REPLAY = "replay"
    SPLIT = "split"
    RANDOM = "random"
    TRANSFER = "transfer"
    UNTOUCHED = "untouched"


Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME",
        help="A name, or module:factory for your own. Repeatable. Without it, the default and trending.",
    ),
]
Predicting = Annotated[Task | None, Option(help="Predict interactions (the default) or follows.")]
Users = Annotated[bool, Option("--users", help="The same as --task people.")]
Splitting = Annotated[Protocol, Option(help="What models are told, and asked. See the manual on evaluation.")]
Cases = Annotated[str | None, Option(metavar="N|all", help="How many events to ask about. By default, 3000.")]
Cutoff = Annotated[int, Option("-k", metavar="K", help="The length of list that the metrics count.")]
Negatives = Annotated[int | None, Option(metavar="N", help="Rank the answer among N others, not among all.")]
Repeats = Annotated[bool, Option("--repeats", help="Also ask about items that the user has had before.")]
Refit = Annotated[int | None, Option(metavar="N", help="Events between fits of a model with no update.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="[MODEL.]KEY=VALUE", help="A setting, for each model that has it. Repeatable."),
]
Sweeps = Annotated[
    list[str] | None,
    Option("--sweep", metavar="[MODEL.]KEY=A,B", help="Choose a setting on validation data. Repeatable."),
]
Out = Annotated[Path | None, Option(metavar="FILE", help="Also write the full report, as .html or .json.")]


@reads_tables
def evaluate(
    context: Context,
    tables: Tables,
    names: Models = None,
    task: Predicting = None,
    users: Users = False,
    protocol: Splitting = Protocol.REPLAY,
    cases: Cases = None,
    k: Cutoff = 10,
    negatives: Negatives = None,
    repeats: Repeats = False,
    refit_every: Refit = None,
    assignments: Assignments = None,
    sweeps: Sweeps = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    ray: clusters.Address = None,
    ray_workers: clusters.Workers = None,
    form: options.ReportAs = options.ReportFormat.TABLE,
    out: Out = None,
) -> None:
    """Compare models on your own history."""
    design: dict[str, Any] = {"protocol": protocol.value, "k": k, "seed": seed, "refit_every": refit_every}
    design |= _question(context, task, users, cases) | {"negatives": negatives, "repeats": repeats}
    if ray is not None and not sweeps:
        context.fail("--ray runs the trials of a sweep, so it needs --sweep.")
    with clusters.connected(context, ray, ray_workers) as cluster:
        design |= tables | {"threads": threads, "cluster": cluster}
        _report(names or [], assignments or [], sweeps or [], design, form, out)


def _report(
    names: list[str],
    assignments: list[str],
    sweeps: list[str],
    design: dict[str, Any],
    form: options.ReportFormat,
    out: Path | None,
) -> None:
    from affinet import evaluation
    from affinet.cli.entrants import arguments
    from affinet.evaluation.report import FORMATS

    if out:
        check_target(out, FORMATS)
    models, chosen = arguments(names, assignments, sweeps)
    with redirect_stdout(sys.stderr):  # a caller's model may print
        report = evaluation.evaluate(models, **design, **chosen)
    try:
        print(report.to_json() if form is options.ReportFormat.JSON else report)
    finally:  # a closed pipe must not cost the file, nor a full disk the table
        if out:
            report.save(out)
            note(f"Wrote {out}.")


def _question(context: Context, task: Task | None, users: bool, cases: str | None) -> dict[str, Any]:
    if users and task is Task.ITEMS:
        context.fail("--task items does not go with --users.")
    if cases not in (None, "all") and not str(cases).isdecimal():
        context.fail(f"--cases takes a number or all, not {cases!r}.")
    asked = {} if cases is None else {"cases": None if cases == "all" else int(cases)}
    return {"task": "people" if users or task is Task.PEOPLE else "items", **asked}
