"""The result of an evaluation."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from affinet.base.files import check_target, replacing
from affinet.evaluation import page, wording
from affinet.evaluation.design import Design
from affinet.evaluation.text import as_text
from affinet.recommender import PathName

FORMATS = (".html", ".htm", ".json")


@dataclass(frozen=True, repr=False)
class Report:
    """`data` is plain JSON and holds everything, so `Report(json.loads(text))` reads a saved report."""

    data: dict[str, Any]

    @property
    def models(self) -> list[str]:
        """The labels, best first by recall and then MRR."""
        return wording.standings(self.data)

    def __getitem__(self, label: str) -> dict[str, Any]:
        """A model's recall, arhr, mrr and ndcg at K, its coverage, and its speed."""
        model = self._model(label)
        values = {metric: estimate["value"] for metric, estimate in model["metrics"].items()}
        return values | {"coverage": model["coverage"]} | model["speed"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def interval(self, label: str, metric: str = "recall") -> tuple[float, float]:
        """The ends of a metric's 95% interval."""
        estimate = self._model(label)["metrics"][metric]
        return estimate["low"], estimate["high"]

    def difference(self, label: str, minus: str, metric: str = "recall") -> dict[str, float]:
        """One model's metric minus another's on the same cases: `value`, `low` and `high`."""
        return wording.difference(self.data, label, minus, metric)

    def ranks(self) -> pa.Table:
        """A row for each model and case. `rank` counts from 1, and is null for a miss."""
        cases, (_, target) = self.data["cases"], Design(task=self.data["design"]["task"]).stream
        shared = {
            "case": pa.array(range(len(cases["user_id"]))),
            "user_id": pa.array(cases["user_id"]),
            target: pa.array(cases["target"]),
            "timestamp": pa.array(cases["timestamp"], pa.string()).cast(pa.timestamp("us", "UTC")),
        }
        slices = {name.replace(" ", "_"): pa.array(among) for name, among in cases["slices"].items()}
        parts = []
        for label, model in self.data["models"].items():
            ranks = pa.array([rank or None for rank in model["ranks"]], pa.int32())
            parts.append(pa.table({"model": pa.repeat(label, len(ranks)), **shared, "rank": ranks, **slices}))
        return pa.concat_tables(parts)

    def to_json(self) -> str:
        """In ASCII, which keeps every id exact and every control character escaped."""
        return json.dumps(self.data, allow_nan=False)

    def to_html(self) -> str:
        """One page, with no scripts and nothing to fetch."""
        return page.document(self.data)

    def save(self, path: PathName) -> None:
        """Write HTML or JSON, by the extension. The file appears whole or not at all."""
        extension = check_target(path, FORMATS)
        with replacing(Path(path)) as file:
            text = self.to_json() + "\n" if extension == ".json" else self.to_html()
            file.write(text.encode())

    def __repr__(self) -> str:
        return as_text(self.data)

    def _repr_html_(self) -> str:
        return page.fragment(self.data)

    def _model(self, label: str) -> dict[str, Any]:
        if label not in self.data["models"]:
            raise KeyError(f"there is no model {label!r}: choose from {', '.join(self.data['models'])}")
        return self.data["models"][label]
