"""The settings that decide what the graph holds and shows, whatever the model."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

DISAPPROVING = {"dislike": 0.0, "downvote": 0.0, "report": 0.0, "skip": 0.0}


@dataclass(frozen=True)
class Rules:
    kind_weights: dict[str, Annotated[float, Meta(ge=-1e6, le=1e6)]] = field(default_factory=dict)
    public_kinds: tuple[str, ...] = ()
    expire_after: Annotated[float, Meta(gt=0, le=1e11)] | None = None  # seconds

    def weight_of(self, kind: str) -> float:
        """Kinds weigh 1 unless they are listed, or plainly disapprove."""
        return max(0.0, self.kind_weights.get(kind, DISAPPROVING.get(kind.lower(), 1.0)))
