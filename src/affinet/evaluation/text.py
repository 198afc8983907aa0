"""The report as a terminal shows it."""

import textwrap
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from affinet.evaluation import wording
from affinet.evaluation.wording import Data, amount, printable

WIDTH = 96


def as_text(data: Data) -> str:
    notes = [
        f"Metrics are at K = {data['design']['k']}. Seed {data['design']['seed']}.",
        *wording.remarks(data),
    ]
    blocks = [
        _wrapped(wording.setting(data)),
        "\n".join(_table(data)),
        _wrapped(wording.verdict(data)),
        "\n".join(map(_wrapped, notes)),
    ]
    return "\n\n".join(blocks)


def _wrapped(sentence: str) -> str:
    lines = textwrap.wrap(printable(sentence), WIDTH, break_on_hyphens=False)
    return "\n".join(part for line in lines for part in chop_cells(line, WIDTH))


def _table(data: Data) -> list[str]:
    """A label that is too long folds, so that the figures stay in line."""
    labels, digits = wording.standings(data), wording.decimals(data)
    heads = [
        f"recall@{data['design']['k']}",
        "95% interval",
        "mrr",
        "ndcg",
        "arhr",
        "coverage",
        "p50 ms",
        "fit s",
    ]
    rows = [heads, *(_figures(data["models"][label], digits) for label in labels)]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    names = ["model", *map(printable, labels)]
    room, lines = max(5, min(WIDTH - sum(widths), max(map(cell_len, names)))), []
    for name, row in zip(names, rows, strict=True):
        figures = "".join(map(str.rjust, row, widths))
        for part, rest in zip_longest(chop_cells(name, room), [figures], fillvalue=""):
            lines.append((part + " " * (room - cell_len(part)) + rest).rstrip())
    return lines


def _figures(model: Data, digits: int) -> list[str]:
    recall, *others = (
        f"{model['metrics'][name]['value']:.{digits}f}" for name in ("recall", "mrr", "ndcg", "arhr")
    )
    speed = [amount(model["speed"][name]) for name in ("p50_ms", "fit_s")]
    return [
        recall,
        wording.interval(model["metrics"]["recall"], digits),
        *others,
        f"{model['coverage']:.1%}",
        *speed,
    ]
