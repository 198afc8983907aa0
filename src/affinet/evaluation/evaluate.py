"""The one call: choose settings on validation data, run every model on the same cases, and report."""

import json
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from time import perf_counter
from typing import Any

from affinet.base.errors import InputError
from affinet.base.work import available_threads
from affinet.evaluation.cases import build_cases
from affinet.evaluation.contestants import DEFAULT_MODELS, Contestant, Entrants, contestant, labelled
from affinet.evaluation.design import Design
from affinet.evaluation.planning import plan
from affinet.evaluation.report import Report
from affinet.evaluation.runner import run
from affinet.evaluation.summary import summarise
from affinet.evaluation.sweep import Grid, Sweep, choose, grids
from affinet.events import Batch, TableLike, read_batch
from affinet.graph.rules import Rules
from affinet.recommender import Workers
from affinet.requests import count
from affinet.settings import Settings, checked


def evaluate(
    models: Entrants = DEFAULT_MODELS,
    interactions: TableLike | None = None,
    follows: TableLike | None = None,
    items: TableLike | None = None,
    actions: TableLike | None = None,
    *,
    sweep: Sweep | None = None,
    threads: int | None = None,
    cluster: Workers | None = None,
    **options: Any,
) -> Report:
    """Compare models on the same cases.

    `models` maps labels to names, settings, or functions that make a new model. `options` are the fields
    of `Design`, and the recommender's own settings. `sweep` maps `setting` or `label.setting` to values.
    With `cluster`, from `affinet.cluster.connect`, the sweep's trials run on its workers.
    """
    started, threads = perf_counter(), available_threads() if threads is None else count(threads, "threads")
    shared = {field.name: options.pop(field.name) for field in fields(Rules) if field.name in options}
    design = _design(options)
    rules = Settings.of(shared := shared | {"seed": design.seed})
    entered = {label: contestant(entrant, shared, threads) for label, entrant in labelled(models).items()}
    swept = grids(entered, sweep or {}, shared, threads)
    if cluster is not None and not swept:
        raise InputError("a cluster runs the trials of a sweep: give a sweep, or no cluster")
    batch = read_batch(interactions, follows, items, actions, whole=True)
    data = _compare(batch, design, rules, entered, swept, cluster)
    data["run"] = {"affinet": version("affinet"), "threads": threads}
    data["run"] |= _plain({name: getattr(rules, name) for name in shared})
    data["run"]["seconds"] = perf_counter() - started
    return Report(data)


def _design(options: Mapping[str, Any]) -> Design:
    design = checked(Design, options, "option")
    if design.span[0] >= design.span[1]:
        raise InputError(f"the span must run from a lower share to a higher one, not {design.span}")
    if design.repeats and (design.task == "people" or design.protocol not in ("replay", "split")):
        raise InputError('repeats need task "items", and protocol "replay" or "split"')
    if design.protocol == "untouched" and design.task == "people":
        raise InputError('protocol "untouched" ranks new items, so it needs task "items"')
    return design


def _compare(
    batch: Batch,
    design: Design,
    rules: Rules,
    entered: dict[str, Contestant],
    swept: dict[str, Grid],
    cluster: Workers | None,
) -> dict[str, Any]:
    """A caller's own models go first, so that a fault in one shows at once."""
    test, validation = plan(batch, design, rules, bool(swept))
    cases, runs, stated = build_cases(test, design), {}, {}
    for label in sorted(entered, key=lambda label: entered[label].ours):
        chosen, trials = entered[label], list[dict[str, Any]]()
        if validation and label in swept:
            chosen, trials = choose(label, swept[label], validation, design, cluster)
        runs[label] = run(label, chosen, test, cases, design, drawing=True)
        stated[label] = _plain({"settings": chosen.settings, "sweep": trials})
    data = summarise(design, test, cases, {label: runs[label] for label in entered})
    for label in entered:
        data["models"][label] |= stated[label]
    return data


def _plain(value: Any) -> Any:
    """As JSON would give it back: with lists for tuples."""
    return json.loads(json.dumps(value))
