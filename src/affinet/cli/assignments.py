"""Turns `--model` and `--set` into the arguments of `Recommender`, which checks the values."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any, get_origin, get_type_hints

from affinet.base.errors import InputError
from affinet.settings import Settings

FLAGS = ("model", "seed")  # settings with options of their own
SHARED = tuple(field.name for field in fields(Settings))  # the recommender's, whatever the model


def arguments(model: str | None, assignments: Iterable[str]) -> dict[str, Any]:
    chosen = Settings.of({"model": model}).model
    own_types = {name: hint for name, hint in _types(Settings).items() if name not in FLAGS}
    types = _types(type(chosen)) | own_types
    values: dict[str, Any] = {}
    for assignment in assignments:
        _assign(values, assignment, types)
    own = {name: value for name, value in values.items() if name in own_types and value is not None}
    rest = {name: value for name, value in values.items() if name not in own_types}
    return own | {"model": {"name": chosen.name, **rest}}


def model_settings(model: str) -> list[str]:
    return [field.name for field in fields(Settings.of({"model": model}).model)]


def name_in(assignment: str) -> str:
    """The setting that it is for: `kind_weights` in `kind-weights.like=2`."""
    return assignment.partition("=")[0].partition(".")[0].replace("-", "_")


def value_of(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _types(settings: type[Any]) -> dict[str, Any]:
    hints = get_type_hints(settings)
    return {field.name: get_origin(hints[field.name]) for field in fields(settings)}


def _assign(values: dict[str, Any], assignment: str, types: dict[str, Any]) -> None:
    key, equals, text = assignment.partition("=")
    _, dot, member = key.partition(".")
    name, value = name_in(assignment), value_of(text)
    if not equals:
        raise InputError(f"--set {assignment}: write KEY=VALUE")
    if name in FLAGS:
        raise InputError(f"--set {assignment}: use --{name}")
    if name not in types:
        raise InputError(f"there is no setting {name!r}: choose from {', '.join(types)}")
    if types[name] is dict:
        if not member:
            raise InputError(f"--set {assignment}: write {name}.NAME=VALUE")
        values.setdefault(name, {})[member] = value
    elif dot:
        raise InputError(f"--set {assignment}: write {name}=VALUE")
    elif types[name] in (tuple, list) and value is not None:
        values[name] = [part.strip() for part in text.split(",") if part.strip()]
    else:
        values[name] = value
