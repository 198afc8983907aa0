"""DGE's settings, and the model: typed walks, skip-gram, and items that lose score with age."""

from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

from msgspec import Meta

from affinet.base.arrays import NO_NODES, Nodes, distinct
from affinet.base.errors import InputError
from affinet.events import DAY
from affinet.graph.graph import Change
from affinet.models.dge.freshness import Freshness
from affinet.models.embedding.embedding import Terrain, Training
from affinet.models.embedding.model import WalkModel
from affinet.models.embedding.walks import Gait
from affinet.models.protocol import Context, Model, ModelSettings
from affinet.search.index import Method

Share = Annotated[float, Meta(ge=0, le=1e6)]
Weight = Annotated[float, Meta(gt=0, le=1e6)]


@dataclass(frozen=True)
class DGE(Training, ModelSettings):
    """The paper's model. The defaults are its settings."""

    name: ClassVar[str] = "dge"

    alpha: Share = 1 / 3  # steps between a user and an item
    beta: Share = 1 / 3  # steps between users
    gamma: Share = 1 / 3  # steps between items
    freshness: Share | None = None  # Eq. 17's k, for each day of age; None learns it from the data
    search: Method = "auto"
    networks: dict[str, Weight] = field(default_factory=dict)  # Eq. 18
    tie: Share = 1.0  # Eq. 19's weight on the regulariser

    def build(self, context: Context) -> Model:
        if not self.alpha + self.beta + self.gamma:
            raise InputError("alpha, beta and gamma are all 0, so no walk can start")
        return _DGEModel(context, self)


class _DGEModel(WalkModel):
    STATE = (*WalkModel.STATE, "_freshness")

    def __init__(self, context: Context, settings: DGE) -> None:
        gait = Gait(settings.alpha, settings.beta, settings.gamma, back=0.0, away=1.0)
        training = settings if settings.gamma else replace(settings, neighbours=0)
        terrain = Terrain(gait, True, settings.networks, settings.tie)
        super().__init__(context, training, terrain, settings.search)
        self._freshness, self._fixed = Freshness(context), settings.freshness

    @property
    def _decay(self) -> float:
        return self._freshness.decay if self._fixed is None else self._fixed / DAY

    def _train(self, change: Change, learn: bool) -> Nodes:
        probes = self._freshness.choose_probes(change) if learn and self._fixed is None else NO_NODES
        if not len(probes):
            return super()._train(change, learn)
        # The rate is judged on interactions that the vectors have not been told about yet.
        with self._freshness.hiding(probes):
            changed = super()._train(change, learn)
        self._freshness.judge(probes, self._vectors)
        ends = self._context.graph.interactions.ends(probes)
        rest = replace(Change.nothing(), interactions=probes, active=ends)
        return distinct(changed, super()._train(rest, learn))
