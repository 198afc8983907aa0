"""What callers get back."""

from dataclasses import dataclass

from affinet.base.arrays import Nodes
from affinet.graph.nodes import NodeTable
from affinet.models.reasons import ABSENT, Why
from affinet.search.best import Ranking

_MOST_REASONS = 2
_WORDING = {
    Why.FOLLOWS_YOU: "follows you",
    Why.BY_FOLLOWED: "by {}, whom you follow",
    Why.CHOSEN_BY_FOLLOWED: "chosen by {}, whom you follow",
    Why.FOLLOWED_BY_FOLLOWED: "followed by {}, whom you follow",
    Why.AUTHOR_OF_CHOSEN: "wrote {}",
    Why.CLOSE_TO: "close to {}",
    Why.BY_KNOWN_AUTHOR: "more from {}",
    Why.TRENDING: "trending",
    Why.NEW: "new",
    Why.CHOSEN_BEFORE: "you chose it before",
    Why.TAGGED_LIKE: "tagged like {}",
    Why.CHOSEN_WITH: "chosen along with {}",
    Why.ALSO_FOLLOWS: "follows {}, as you do",
    Why.POPULAR: "popular",
    Why.DISCOVER: "something to discover",
}
_FORMS = [(why.name.lower(), _WORDING[why]) for why in Why]


@dataclass(frozen=True, slots=True)
class Reason:
    kind: str
    subject: str | None  # the id of the user or item that it names
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Recommendation:
    """Scores compare within one list only."""

    id: str
    score: float
    reasons: tuple[Reason, ...] = ()

    def __repr__(self) -> str:
        why = [reason.text for reason in self.reasons]
        return f"Recommendation(id={self.id!r}, score={self.score:.4g}, reasons={why})"


def present(nodes: NodeTable, ranking: Ranking, subjects: Nodes | None = None) -> list[Recommendation]:
    """`subjects` is what `explain` found for the ranking."""
    ids = nodes.ids(ranking.nodes).to_text()
    reasons: list[list[Reason]] = [[] for _ in ids]
    if subjects is not None:
        rows, whys = (subjects != ABSENT).nonzero()
        named = nodes.ids(subjects[rows, whys]).to_text()
        for row, why, subject in zip(rows.tolist(), whys.tolist(), named, strict=True):
            if len(reasons[row]) < _MOST_REASONS:
                kind, wording = _FORMS[why]
                reasons[row].append(Reason(kind, subject or None, wording.format(subject)))
    return list(map(Recommendation, ids, ranking.scores.tolist(), map(tuple, reasons)))
