"""GraphNet's settings."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from affinet.base.errors import InputError
from affinet.base.extras import needing
from affinet.models.protocol import Context, Model, ModelSettings

COUNTS = 8  # of a vector's dimensions are for metadata, and the rest for text
Amount = Annotated[float, Meta(ge=0, le=1e6)]


@dataclass(frozen=True)
class GraphNet(ModelSettings):
    """The paper's model. It needs the extra `graphnet`."""

    name: ClassVar[str] = "graphnet"

    dimensions: Annotated[int, Meta(ge=2 * COUNTS, le=1024)] = 64
    layers: Annotated[int, Meta(ge=0, le=2)] = 2  # 0 is the prediction layer alone
    neighbours: Annotated[int, Meta(ge=1, le=25)] = 5  # of each node, so 25 at two hops
    sampler: Literal["attention", "uniform"] = "attention"
    aggregator: Literal["max", "mean", "lstm"] = "max"

    text: Literal["mean", "lstm"] = "mean"
    words: Annotated[int, Meta(ge=1, le=1024)] = 96  # that are read of each text
    history: Annotated[int, Meta(ge=1, le=1024)] = 32  # texts that stand for a user
    counts: bool = True  # whether the features hold metadata
    chosen: bool = True  # whether a user's features hold the text of their items, beside what they wrote
    word_vectors: str | None = None  # a GloVe or word2vec file; by default they are learned
    encoder: str | None = None  # a frozen sentence encoder's hub name or folder, in place of word vectors

    epochs: Annotated[int, Meta(ge=0, le=10_000)] = 12
    examples: Annotated[int, Meta(ge=1, le=2**40)] = 1_000_000  # the most, over all epochs
    patience: Annotated[int, Meta(ge=1, le=10_000)] = 4  # checks that bring no gain, before it stops
    batch: Annotated[int, Meta(ge=1, le=16_384)] = 512
    negatives: Annotated[int, Meta(ge=1, le=4096)] = 128  # shared by a batch
    rate: Annotated[float, Meta(gt=0, le=1)] = 0.003
    word_rate: Annotated[float, Meta(ge=0, le=1)] = 0.002  # 0 freezes the word vectors
    weight_penalty: Amount = 0.01
    vector_penalty: Amount = 0.001
    device: str = "auto"

    weights: str | None = None  # a saved GraphNet, to apply to this network without training
    freshness: Amount | None = None  # what an item's score loses for each day of age; None follows the data

    def __post_init__(self) -> None:
        """A data folder keeps these paths, and may be opened from elsewhere."""
        for name in ("word_vectors", "weights", "encoder"):
            if (path := getattr(self, name)) and (name != "encoder" or Path(path).is_dir()):
                object.__setattr__(self, name, str(Path(path).expanduser().absolute()))

    @property
    def text_width(self) -> int:
        return self.dimensions - COUNTS

    def build(self, context: Context) -> Model:
        self.check(loading=False)  # stored vectors answer without PyTorch, which is slow to load
        from affinet.models.graphnet.model import GraphNetModel

        return GraphNetModel(context, self)

    def check(self, loading: bool = True) -> None:
        if loading or not find_spec("torch"):
            needing("graphnet", "graphnet", "torch")
        if self.encoder and (self.word_vectors or self.text == "lstm"):
            raise InputError(
                'a sentence encoder reads whole texts: it goes with no word_vectors or text="lstm"'
            )
