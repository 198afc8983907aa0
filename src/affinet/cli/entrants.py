"""Turns `--model`, `--set` and `--sweep` into the arguments of `evaluate`, which checks the values."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from affinet.base.errors import InputError
from affinet.cli import assignments
from affinet.evaluation.contestants import DEFAULT_MODELS


def arguments(
    names: Sequence[str], settings: Iterable[str], sweeps: Iterable[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The models by label, and the keywords that hold the sweep and the recommender's own settings."""
    names = names or DEFAULT_MODELS
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"--model {twice[0]} is given twice: to compare its settings, use --sweep")
    if any(":" in name for name in names) and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # a console script does not look there by itself
    models: dict[str, Any] = {name: name for name in names}
    shared: dict[str, Any] = {}
    for name, own in _dealt([name for name in names if ":" not in name], settings).items():
        found = assignments.arguments(name or None, own)
        if name:
            models[name] = found["model"]
        else:
            shared = {key: value for key, value in found.items() if key != "model"}
    return models, shared | {"sweep": dict(map(_sweep, sweeps))}


def _dealt(names: list[str], settings: Iterable[str]) -> dict[str, list[str]]:
    """Each model's assignments, and under "" the recommender's. One that names its model wins."""
    offered = {name: assignments.model_settings(name) for name in names}
    dealt: dict[str, list[str]] = {name: [] for name in ("", *names)}
    for text in sorted(settings, key=lambda text: text.partition(".")[0] in names):
        only, _, rest = text.partition(".")
        among, assignment = ([only], rest) if only in names else (names, text)
        key = assignments.name_in(assignment)
        if key in assignments.SHARED and only in names:
            raise InputError(f"--set {text}: {key} is the same for all models, so write --set {assignment}")
        takers = [""] if key in assignments.SHARED else [name for name in among if key in offered[name]]
        if not takers:
            known = dict.fromkeys(setting for name in among for setting in offered[name])
            shared = (name for name in assignments.SHARED if name not in assignments.FLAGS)
            advice = ", ".join([*known, *shared])
            raise InputError(f"--set {text}: there is no setting {key!r} here: choose from {advice}")
        for name in takers:
            dealt[name].append(assignment)
    return dealt


def _sweep(text: str) -> tuple[str, list[str | None]]:
    key, _, listed = text.partition("=")
    if not all(values := [value.strip() for value in listed.split(",")]):
        raise InputError(f"--sweep {text}: write KEY=A,B,C")
    only, dot, setting = key.rpartition(".")
    return only + dot + setting.replace("-", "_"), list(map(assignments.value_of, values))
