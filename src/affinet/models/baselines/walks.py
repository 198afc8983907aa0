"""DeepWalk (Perozzi et al., 2014) and node2vec (Grover and Leskovec, 2016), blind to kinds and weights."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from msgspec import Meta

from affinet.models.embedding.embedding import Negatives, Terrain, Training
from affinet.models.embedding.model import WalkModel
from affinet.models.embedding.walks import UNIFORM
from affinet.models.protocol import Context, Model, ModelSettings

Bias = Annotated[float, Meta(ge=1e-3, le=1e3)]


@dataclass(frozen=True)
class DeepWalk(Training, ModelSettings):
    name: ClassVar[str] = "deepwalk"

    def build(self, context: Context) -> Model:
        return WalkModel(context, self, Terrain(UNIFORM, weighted=False))


@dataclass(frozen=True)
class Node2Vec(Training, ModelSettings):
    name: ClassVar[str] = "node2vec"

    negatives: Negatives = 5
    p: Bias = 1.0  # high values keep a walk from stepping back
    q: Bias = 1.0  # high values keep it near the last node

    def build(self, context: Context) -> Model:
        gait = UNIFORM._replace(back=1 / self.p, away=1 / self.q)
        return WalkModel(context, self, Terrain(gait, weighted=False))
