"""Turns what a caller names as a model into a function that makes one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from affinet.base.errors import InputError
from affinet.evaluation.tables import Tables
from affinet.models.protocol import ModelSettings
from affinet.recommender import Recommender
from affinet.settings import DEFAULT_MODEL, ModelLike, Settings

Factory = Callable[..., Any]
Entrant = ModelLike | Factory
Entrants = Mapping[str, Entrant] | Iterable[Entrant] | Entrant
DEFAULT_MODELS = (DEFAULT_MODEL, "trending")


class ModelError(RuntimeError):
    """The code of a caller's own model raised an exception, which is this one's `__cause__`."""


@dataclass(frozen=True)
class Contestant:
    make: Factory
    settings: dict[str, Any]  # as the report states them
    ours: bool


def labelled(models: Entrants) -> dict[str, Entrant]:
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
        labels = [_label(model) for model in listed]
        if len(set(labels)) < len(labels):
            raise InputError(f"two models have the same name ({', '.join(labels)}): pass a dict of labels")
        models = dict(zip(labels, listed, strict=True))
    if not models:
        raise InputError("name at least one model")
    return {str(label): entrant for label, entrant in models.items()}


def contestant(entrant: Entrant, shared: Mapping[str, Any], threads: int | None) -> Contestant:
    """`shared` holds the seed and the recommender's own settings, which apply to our models only."""
    if isinstance(entrant, type) and issubclass(entrant, ModelSettings):
        entrant = entrant()
    if isinstance(entrant, str) and ":" in entrant:
        return Contestant(_import(entrant), {"factory": entrant}, ours=False)
    if isinstance(entrant, str | ModelSettings | Mapping):
        settings = Settings.of({**shared, "model": entrant}).to_json()
        return Contestant(partial(Recommender, threads=threads, **settings), settings["model"], ours=True)
    if not callable(entrant):
        raise InputError(
            f"a model is a name, settings, or a class or function that makes a new model, not {entrant!r}"
        )
    return Contestant(entrant, {"factory": getattr(entrant, "__qualname__", repr(entrant))}, ours=False)


@contextmanager
def bringing_weights(entered: Contestant, earlier: Tables | None) -> Iterator[Contestant]:
    """A model of ours that can borrow weights learns them on the earlier network. Others stay as they are."""
    if earlier is None or not entered.ours or entered.settings.get("weights", "") is not None:
        yield entered
        return
    with TemporaryDirectory() as folder:
        entered.make().fit(**earlier).save(path := Path(folder, "weights"))
        yield replace(entered, make=partial(entered.make, model=entered.settings | {"weights": str(path)}))


def failure(label: str, doing: str, error: Exception) -> ModelError:
    return ModelError(f'the model "{label}" failed {doing}: {type(error).__name__}: {error}')


@contextmanager
def blaming(label: str, doing: str) -> Iterator[None]:
    """Around a caller's own code."""
    try:
        yield
    except Exception as error:
        raise failure(label, doing, error) from error


def _label(model: Any) -> str:
    if isinstance(model, Mapping):
        return str(model.get("name", DEFAULT_MODEL))
    return str(
        model if isinstance(model, str) else getattr(model, "name", getattr(model, "__name__", "model"))
    )


def _import(address: str) -> Factory:
    module, _, name = address.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, f"{module}.{name}".split("."))):
        raise InputError(f"cannot load the model {address}: write module:name, as in mine:Model for mine.py")
    try:
        loaded = import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InputError(f"cannot load the model {address}: there is no module {error.name}") from None
        raise failure(address, "on import", error) from error
    try:
        factory = attrgetter(name)(loaded)
    except AttributeError:
        raise InputError(f"cannot load the model {address}: {module} has no {name}") from None
    if not callable(factory):
        raise InputError(f"{address} must be a class or function that makes a new model")
    return factory
