"""What goes to stdout: tables for people, and JSON and CSV for programs."""

import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import pyarrow as pa
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from affinet.cli.messages import printable
from affinet.cli.options import ListFormat
from affinet.events.csv_writer import write_csv
from affinet.events.problems import counted
from affinet.recommender import Recommender
from affinet.results import Recommendation

_TEXT_CHARACTERS = 60
_UNLIMITED = 1 << 16  # columns, so that in a pipe a row is one line


def show_list(recommender: Recommender, found: list[Recommendation], users: bool, form: ListFormat) -> None:
    if form is ListFormat.JSON:
        show_json([asdict(one) for one in found])
        return
    ids = [one.id for one in found]
    reasons = ["; ".join(map(str, one.reasons)) for one in found]
    if form is ListFormat.CSV:
        _show_csv(ids, [one.score for one in found], reasons)
    elif found:
        columns = {
            "#": [str(rank) for rank in range(1, len(found) + 1)],
            "user" if users else "item": ids,
            "score": [f"{one.score:.3f}" for one in found],
            "text": [] if users else [_opening(item) for item in recommender.items(ids)],
            "why": reasons,
        }
        show_table({name: cells for name, cells in columns.items() if any(cells)}, right=("#", "score"))


def show_json(value: Any) -> None:
    """In ASCII, which keeps every id exact and every control character escaped."""
    print(json.dumps(value, indent=2, default=datetime.isoformat))


def show_table(columns: Mapping[str, Sequence[str]], right: Iterable[str] = (), header: bool = True) -> None:
    """Cells are plain text, and fold rather than lose their ends."""
    console = Console() if sys.stdout.isatty() else Console(width=_UNLIMITED)
    heads = [Column(name, justify="right" if name in right else "left", overflow="fold") for name in columns]
    table = Table(*heads, box=None, pad_edge=False, show_header=header)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def holdings(recommender: Recommender) -> str:
    """Such as `2 users, 1 item, 3 interactions, 0 follows`."""
    info = recommender.info()
    nouns = ("user", "item", "interaction", "follow")
    return ", ".join(counted(info[noun + "s"], noun) for noun in nouns)


def _show_csv(ids: list[str], scores: list[float], reasons: list[str]) -> None:
    def cells(texts: list[str]) -> pa.Array:
        return pa.array([printable(text, keep="\t\n") for text in texts], pa.string())

    written = io.BytesIO()
    write_csv(pa.table({"id": cells(ids), "score": scores, "reasons": cells(reasons)}), written)
    sys.stdout.buffer.write(written.getvalue())


def _opening(item: Mapping[str, Any] | None) -> str:
    text = " ".join(((item or {}).get("text") or "").split())
    return text if len(text) <= _TEXT_CHARACTERS else text[: _TEXT_CHARACTERS - 1].rstrip() + "…"
