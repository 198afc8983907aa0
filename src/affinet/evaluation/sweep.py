"""Chooses settings on validation data."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from affinet.base.errors import InputError
from affinet.evaluation.cases import Cases, build_cases
from affinet.evaluation.contestants import Contestant, contestant
from affinet.evaluation.design import Design
from affinet.evaluation.metrics import gains
from affinet.evaluation.protocols import Schedule
from affinet.evaluation.runner import run
from affinet.recommender import Workers

Sweep = Mapping[str, Iterable[Any]]
Grid = list[tuple[dict[str, Any], Contestant]]  # the swept settings as checked, and the model that has them
Trial = dict[str, Any]


def grids(
    entered: dict[str, Contestant], sweep: Sweep, shared: Mapping[str, Any], threads: int | None
) -> dict[str, Grid]:
    """Every combination of the swept settings, for each of our models that has any of them."""
    found: dict[str, Grid] = {}
    for label, axes in _axes(entered, sweep).items():
        for row in product(*axes.values()):
            tried = contestant(entered[label].settings | dict(zip(axes, row, strict=True)), shared, threads)
            found.setdefault(label, []).append(({name: tried.settings[name] for name in axes}, tried))
    return found


def choose(
    label: str, grid: Grid, plan: Schedule, design: Design, cluster: Workers | None = None
) -> tuple[Contestant, list[Trial]]:
    """The best by recall, then by MRR, then the first; and all trials. `plan` is the validation span's."""
    score = partial(_score, label, grid, plan, build_cases(plan, design), design)
    if cluster is None:
        scores = [score(number) for number in range(len(grid))]
    else:
        scores = cluster.trials("Sweeping on Ray", score, len(grid))
    best = max(range(len(grid)), key=lambda i: tuple(scores[i].values()))
    trials = [{"settings": values, **scores[i], "chosen": i == best} for i, (values, _) in enumerate(grid)]
    return grid[best][1], trials


def _score(
    label: str, grid: Grid, plan: Schedule, cases: Cases, design: Design, number: int, threads: int = 0
) -> dict[str, float]:
    """Another machine says how many `threads` it has."""
    _, tried = grid[number]
    if threads:
        tried = replace(tried, make=partial(tried.make, threads=threads))
    label = f"{label}, trial {number + 1} of {len(grid)}"
    ranks = np.array(run(label, tried, plan, cases, design, drawing=False).ranks)
    return {name: float(gains(name, ranks, design.k).mean()) for name in ("recall", "mrr")}


def _axes(entered: dict[str, Contestant], sweep: Sweep) -> dict[str, dict[str, list[Any]]]:
    axes: dict[str, dict[str, list[Any]]] = {}
    for key in sorted(sweep, key=lambda key: "." in key):  # one model's own values win over everybody's
        (only, _, setting), given = key.rpartition("."), sweep[key]
        if only and only not in entered:
            raise InputError(f"cannot sweep {key}: the models are {', '.join(entered)}")
        offered = {
            label: [name for name in one.settings if name != "name"]
            for label, one in entered.items()
            if one.ours and only in ("", label)
        }
        if not (labels := [label for label, names in offered.items() if setting in names]):
            known = ", ".join(dict.fromkeys(name for names in offered.values() for name in names))
            advice = f"choose from {known}" if known else "only the settings of a built-in model can be swept"
            raise InputError(f"cannot sweep {key}: {advice}")
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable) or not (values := list(given)):
            raise InputError(f"to sweep {key}, give a list of values, not {given!r}")
        for label in labels:
            axes.setdefault(label, {})[setting] = values
    return axes
