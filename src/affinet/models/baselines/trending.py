"""What is being chosen just now, whoever asks."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from msgspec import Meta

from affinet.graph.graph import Change
from affinet.models.heat import Heat
from affinet.models.protocol import Context, Model, ModelSettings, Query
from affinet.search.best import Ranking


@dataclass(frozen=True)
class Trending(ModelSettings):
    name: ClassVar[str] = "trending"

    half_life: Annotated[float, Meta(ge=1, le=1e12)] | None = None  # seconds; None takes it from the data

    def build(self, context: Context) -> Model:
        return _TrendingModel(context, self)


class _TrendingModel(Model):
    STATE = ("_heat",)

    def __init__(self, context: Context, settings: Trending) -> None:
        self._heat = Heat(context.graph, settings.half_life)

    def absorb(self, change: Change, learn: bool) -> None:
        self._heat.absorb(change)

    def rank(self, query: Query) -> Ranking:
        return self._heat.rank(query)
