"""What the paper's experiments share: their tasks, running one, and presenting the result."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from common import paths_of
from paper_charts import chart

import affinet


class Task(NamedTuple):
    data: str
    task: str = "items"
    protocol: str = "split"
    short_lived: bool = False  # items are chosen within hours of their creation

    @property
    def title(self):
        return f"{self.data} {self.task}"


LASTFM, DOUBAN, REDDIT = Task("lastfm"), Task("douban-music"), Task("reddit", short_lived=True)
FRIENDS, COLLEGE = Task("lastfm", "people", "random"), Task("collegemsg", "people")


@dataclass(frozen=True)
class Lab:
    data: Path
    threads: int
    seeds: int  # repeats of a timed fit
    figures: Path | None
    keep: Path | None

    def tables(self, task):
        return paths_of(self.data, task.data)

    def evaluate(self, label, task, models, **options):
        """A report's data. One with no label is never kept."""
        path = self.keep and label and self.keep / f"{task.data}-{task.task}-{label}.json"
        if path and path.exists():
            return json.loads(path.read_text())
        options = {"task": task.task, "protocol": task.protocol, "threads": self.threads} | options
        data = affinet.evaluate(models, **self.tables(task), **options).data
        if path:
            _write(path, json.dumps(data))
        return data

    def draw(self, name, across, up, panels):
        if self.figures:
            _write(self.figures / f"{name}.svg", chart(across, up, panels))


def interval(estimate, sign=""):
    value, low, high = (format(estimate[key], f"{sign}z.3f") for key in ("value", "low", "high"))
    return f"{value} ({low}, {high})"


def against(report, model, other):
    """The paired difference in recall."""
    for pair in report["differences"]:
        found = pair["metrics"]["recall"]
        if (pair["model"], pair["minus"]) == (model, other):
            return interval(found, "+")
        if (pair["model"], pair["minus"]) == (other, model):
            return interval({"value": -found["value"], "low": -found["high"], "high": -found["low"]}, "+")
    return ""


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
