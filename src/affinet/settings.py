"""Everything that decides a recommender's answers, checked, and as JSON for snapshots and data folders."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from datetime import timedelta
from typing import Annotated, Any, Self, TypeVar

import msgspec
import numpy as np

from affinet.base.errors import InputError
from affinet.graph.rules import Rules
from affinet.models.auto import Auto
from affinet.models.baselines.line import LINE
from affinet.models.baselines.neighbourhood import PN
from affinet.models.baselines.rmfx import RMFX
from affinet.models.baselines.trending import Trending
from affinet.models.baselines.walks import DeepWalk, Node2Vec
from affinet.models.baselines.wrmf import WRMF
from affinet.models.dge import DGE
from affinet.models.graphnet import GraphNet
from affinet.models.protocol import ModelSettings

T = TypeVar("T")
MODELS: dict[str, type[ModelSettings]] = {
    model.name: model for model in (Auto, DGE, GraphNet, DeepWalk, Node2Vec, LINE, WRMF, RMFX, PN, Trending)
}
DEFAULT_MODEL = "auto"
ModelLike = str | ModelSettings | Mapping[str, Any]


@dataclass(frozen=True)
class Settings(Rules):
    model: Any = DEFAULT_MODEL
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] = 0

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From arguments or JSON; None means the default. `model` becomes a settings object."""
        given = {name: value for name, value in values.items() if value is not None}
        model = _model(given.pop("model", DEFAULT_MODEL))
        return checked(cls, given, "setting", model=model)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"model": {"name": self.model.name, **asdict(self.model)}}


def _model(model: ModelLike) -> ModelSettings:
    if isinstance(model, ModelSettings):
        return checked(type(model), asdict(model), f"{model.name} setting")
    values = dict(model) if isinstance(model, Mapping) else {"name": model}
    name = str(values.pop("name", DEFAULT_MODEL)).lower()
    if name not in MODELS:
        raise InputError(f"there is no model {name!r}: choose from {', '.join(MODELS)}")
    return checked(MODELS[name], values, f"{name} setting")


def check_names(names: Iterable[str], kind: Any, noun: str) -> None:
    known = [field.name for field in fields(kind)]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no {noun} {unknown[0]!r}: choose from {', '.join(known)}")


def checked(kind: type[T], values: Mapping[str, Any], noun: str, **ready: Any) -> T:
    """Numbers may come as text, as they do from the command line."""
    check_names(values, kind, noun)
    try:
        return msgspec.convert(
            {name: _plain(value) for name, value in values.items()} | ready, kind, strict=False
        )
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `")
        raise InputError(f"{noun} {place.removeprefix('key` in `').strip('$.`')}: {cause}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return {key: _plain(member) for key, member in value.items()}
    return value.item() if isinstance(value, np.generic) else value
