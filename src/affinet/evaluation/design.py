"""The settings of an evaluation."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=2**31)]
Share = Annotated[float, Meta(gt=0, le=1)]


@dataclass(frozen=True)
class Design:
    task: Literal["items", "people"] = "items"
    protocol: Literal["replay", "split", "random", "transfer", "untouched"] = "replay"
    span: tuple[Share, Share] = (0.8, 1.0)  # the quantiles of the events between which cases are drawn
    cases: Count | None = 3000  # None asks about every event of the span
    k: Annotated[int, Meta(ge=1, le=100_000)] = 10
    negatives: Count | None = None  # None ranks the whole catalogue
    repeats: bool = False  # also ask about items that the user has had before
    refit_every: Count | None = None  # events, for a model with no `update`; None gives 20 fits
    seed: Annotated[int, Meta(ge=0, lt=2**62)] = 0

    @property
    def depth(self) -> int:
        """How many results are asked for. Plots against K run this far."""
        return max(self.k, 30)

    @property
    def stream(self) -> tuple[str, str]:
        """The table whose rows are predicted, and its target column."""
        return ("interactions", "item_id") if self.task == "items" else ("follows", "target_id")

    @property
    def validation_span(self) -> tuple[float, float]:
        """The last tenth of the training data."""
        return 0.9 * self.span[0], self.span[0]
