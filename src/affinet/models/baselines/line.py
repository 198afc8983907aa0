"""LINE's second-order proximity (Tang et al., 2015), on the user-user, user-item and item-item graphs."""

from dataclasses import asdict, dataclass
from typing import Annotated, ClassVar

from msgspec import Meta

from affinet.base.arrays import NONE
from affinet.models.baselines.fallback import by_product, filled
from affinet.models.embedding.budget import EVENTS, Events
from affinet.models.embedding.embedding import Rate, Terrain, Training
from affinet.models.embedding.model import WalkModel
from affinet.models.embedding.walks import UNIFORM
from affinet.models.protocol import Context, Model, ModelSettings, Query
from affinet.search.best import Ranking

_RUN = 40  # edges that are drawn as one walk


@dataclass(frozen=True)
class LINE(ModelSettings):
    name: ClassVar[str] = "line"

    dimensions: Annotated[int, Meta(ge=1, le=4096)] = 128
    samples: Annotated[int, Meta(ge=1, le=4_000_000)] = 1200  # edges drawn for each active node
    negatives: Annotated[int, Meta(ge=1, le=100)] = 5
    rate: Rate = 0.025
    update_rate: Rate = 0.005
    neighbours: Annotated[int, Meta(ge=0, le=100)] = 10
    budget: Events = EVENTS

    def build(self, context: Context) -> Model:
        """A uniform walk crosses all edges equally often, and a window of 1 trains on just those edges."""
        settings = asdict(self)
        walks = -(-settings.pop("samples") // _RUN)
        training = Training(walks=walks, length=_RUN + 1, window=1, **settings)
        return _LineModel(context, training, Terrain(UNIFORM, weighted=False))


class _LineModel(WalkModel):
    def rank(self, query: Query) -> Ranking:
        """By the user's vector against the others' context vectors, which is LINE's chance of an edge."""
        if query.gate.user == NONE or not self._vectors[query.gate.user].any():
            return super().rank(query)
        nodes = self._context.graph.nodes.members(query.side) if query.among is None else query.among
        found = by_product(self._taste(query), self._embedding.outputs, nodes, nodes, query)
        return filled(found, self._heat, query)
