"""Turns runs into the report's data, which is plain JSON."""

from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from affinet.base.arrays import Array
from affinet.evaluation.cases import Cases
from affinet.evaluation.design import Design
from affinet.evaluation.metrics import GAINS, Averager, gains
from affinet.evaluation.protocols import Schedule
from affinet.evaluation.runner import Run
from affinet.evaluation.tables import times_of
from affinet.graph.times import UNDATED

FORMAT = 1
_PERIODS = 10


def summarise(design: Design, schedule: Schedule, cases: Cases, runs: dict[str, Run]) -> dict[str, Any]:
    averager, times = Averager(cases.users, design.seed), _iso(cases)
    ranks = {name: np.array(run.ranks) for name, run in runs.items()}
    periods = [] if schedule.at is None else np.array_split(np.arange(len(times)), _PERIODS)
    periods = [period for period in periods if len(period)]
    return {
        "format": FORMAT,
        "design": asdict(design) | {"span": list(design.span), "depth": design.depth},
        "data": _sizes(schedule, cases) | {"periods": [[times[own[0]], times[own[-1]]] for own in periods]},
        "models": {
            name: _accuracy(design, cases, averager, periods, ranks[name])
            | {"coverage": min(1.0, len(run.shown) / max(1, cases.catalogue[-1])), "speed": _speed(run)}
            | {"refit_every": run.refit_every, "ranks": run.ranks}
            | {"transferred": run.transferred, "picture": run.picture}
            for name, run in runs.items()
        },
        "differences": [
            {
                "model": one,
                "minus": other,
                "metrics": _difference(averager, ranks[one], ranks[other], design.k),
            }
            for one, other in combinations(runs, 2)
        ],
        "cases": {"user_id": cases.users, "target": cases.targets, "timestamp": times}
        | {"slices": {name: among.tolist() for name, among in cases.slices.items()}},
    }


def _sizes(schedule: Schedule, cases: Cases) -> dict[str, Any]:
    tables = schedule.tables
    return {
        "rows": {name: table.num_rows for name, table in tables.items()},
        "undated_rows": {name: int((times_of(table) == UNDATED).sum()) for name, table in tables.items()},
        "fitted_rows": schedule.fitted,
        "cases": len(cases.users),
        "users": len(set(cases.users)),
        "catalogue": cases.catalogue[-1],
        "slices": {name: int(among.sum()) for name, among in cases.slices.items()},
    }


def _accuracy(
    design: Design, cases: Cases, averager: Averager, periods: list[Array], ranks: Array
) -> dict[str, Any]:
    values = {metric: gains(metric, ranks, design.k) for metric in GAINS}
    return {
        "metrics": {metric: averager.estimate(metric, values[metric]) for metric in GAINS},
        "by_k": {metric: averager.curve(metric, ranks, design.depth) for metric in GAINS},
        "recall_by_period": [float(values["recall"][period].mean()) for period in periods],
        "slices": {
            name: {metric: averager.estimate(metric, values[metric], among) for metric in GAINS}
            for name, among in cases.slices.items()
            if among.any()
        },
    }


def _difference(averager: Averager, one: Array, other: Array, k: int) -> dict[str, Any]:
    return {
        metric: averager.estimate(metric, gains(metric, one, k) - gains(metric, other, k)) for metric in GAINS
    }


def _speed(run: Run) -> dict[str, float | None]:
    updating = sum(run.seconds["update"])
    median, slow = np.percentile(run.seconds["ask"], [50, 99]).tolist()
    return {
        "fit_s": run.seconds["fit"][0],
        "update_rows_per_s": run.updated_rows / updating if updating else None,
        "p50_ms": 1e3 * median,
        "p99_ms": 1e3 * slow,
        "total_s": sum(map(sum, run.seconds.values())),
    }


def _iso(cases: Cases) -> list[str | None]:
    spelled = {time: time.isoformat().replace("+00:00", "Z") for time in set(cases.times) if time}
    return [spelled[time] if time else None for time in cases.times]
