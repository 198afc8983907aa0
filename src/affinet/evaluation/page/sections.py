"""The parts of the page. One that has nothing to show is empty."""

import math
from datetime import datetime, timedelta
from itertools import combinations
from typing import Any

from affinet.evaluation import wording
from affinet.evaluation.cases import COLD
from affinet.evaluation.page.markup import Markup, table, tag
from affinet.evaluation.page.plots import (
    Axis,
    Series,
    bar,
    chart,
    from_zero,
    key,
    legend,
    logarithmic,
    scatter,
)
from affinet.evaluation.wording import Data, Estimate, amount, spelled
from affinet.events.problems import counted

_NAMES = {"recall": "Recall", "mrr": "MRR", "ndcg": "NDCG", "arhr": "ARHR"}


def summary(data: Data) -> Markup:
    models = _models(data)
    axis = Axis(0, max(model["metrics"]["recall"]["high"] for _, _, model in models) or 1, {})
    rows = [
        [
            key(number, label),
            bar(number, model["metrics"]["recall"], axis),
            *(_estimate(data, model["metrics"][metric]) for metric in _NAMES),
            f"{model['coverage']:.1%}",
        ]
        for number, label, model in models
    ]
    heads = ["Model", f"{_at_k(data)}, from zero", *(_at_k(data, metric) for metric in _NAMES), "Coverage"]
    notes = ["Under each figure is its 95% interval, from resampling users.", *wording.remarks(data)]
    return tag(
        "section",
        tag("p", wording.verdict(data), class_="verdict"),
        tag("p", wording.setting(data)),
        table(heads, rows),
        [tag("p", note, class_="note") for note in notes],
    )


def differences(data: Data) -> Markup:
    numbers = _numbers(data)
    if not (pairs := list(combinations(numbers, 2))):
        return Markup()
    gaps = [
        {metric: wording.difference(data, *pair, metric) for metric in ("recall", "mrr")} for pair in pairs
    ]
    ends = [0, *(gap["recall"][end] for gap in gaps for end in ("low", "high"))]
    rows = [
        [
            tag("span", key(numbers[one], one), " minus ", key(numbers[other], other), class_="pair"),
            bar(numbers[other], gap["recall"], Axis(min(ends), max(ends), {})),
            *(_estimate(data, estimate, "+") for estimate in gap.values()),
            "beyond chance" if wording.is_clear(data, gap["recall"]) else tag("em", "could be chance"),
        ]
        for (one, other), gap in zip(pairs, gaps, strict=True)
    ]
    heads = ["Pair", f"{_at_k(data)}, against zero", _at_k(data), _at_k(data, "mrr"), "The gap in recall"]
    shown = len(numbers) - 1  # the best against each other model
    rest = tag(
        "details", tag("summary", counted(len(rows) - shown, "other pair")), table(heads, rows[shown:])
    )
    about = "Models answer the same cases, so a gap can be clear even where their own intervals overlap."
    return _section("Paired differences", about, table(heads, rows[:shown]), rest if rows[shown:] else "")


def against_k(data: Data) -> Markup:
    depth, charts = data["design"]["depth"], []
    ticks = {1: "1"} | {round(k): text for k, text in from_zero(depth).ticks.items() if 0 < k <= depth}
    x = Axis(1, depth, dict(ticks.items()), "K, the length of the list")
    ks = sorted({*range(1, depth, depth // 100 + 1), *ticks, depth})
    for metric in ("recall", "ndcg"):
        series = []
        for number, label, model in _models(data):
            curve = model["by_k"][metric]
            points = [(k, curve[k - 1], f"{curve[k - 1]:.4f} at {k}" * (k in ticks)) for k in ks]
            series.append(Series(number, label, points))
        charts.append(chart(f"{_NAMES[metric]}@K", x, _height(series), series))
    about = "Recall counts an answer anywhere in the list, and NDCG counts it for less the lower it stands."
    return _section("Against K", about, legend(_numbers(data)), tag("div", charts, class_="charts"))


def time_and_speed(data: Data) -> Markup:
    timed = len(data["data"]["periods"]) > 1
    charts = [_over_time(data), _against_speed(data)] if timed else [_against_speed(data)]
    heads = [
        "Model",
        "Median answer, ms",
        "99th percentile, ms",
        "First fit, s",
        "Updates, rows/s",
        "In all, s",
    ]
    names = "p50_ms", "p99_ms", "fit_s", "update_rows_per_s", "total_s"
    rows = [
        [key(n, label), *(amount(model["speed"][name]) for name in names)]
        for n, label, model in _models(data)
    ]
    about = f"The model's own times, for lists of {data['design']['depth']:,}. First calls may compile."
    parts = legend(_numbers(data)), tag("div", charts, class_="charts"), table(heads, rows)
    return _section("Over time, and against speed" if timed else "Against speed", about, *parts)


def slices(data: Data) -> Markup:
    sizes = {name: size for name, size in data["data"]["slices"].items() if size}
    heads = [
        "Model",
        *([name.capitalize(), tag("small", counted(size, "case"))] for name, size in sizes.items()),
    ]
    rows = [
        [key(number, label), *(_estimate(data, model["slices"][name]["recall"]) for name in sizes)]
        for number, label, model in _models(data)
    ]
    new = (
        "A new item has had no interaction"
        if data["design"]["task"] == "items"
        else "A new person has had no follower"
    )
    about = f"{_at_k(data)} by what was known at each case. A cold user has under {COLD} edges. {new}."
    return _section("Slices", about, table(heads, rows))


def pictures(data: Data) -> Markup:
    rows = []
    for _, label, model in _models(data):
        if found := model["picture"]:
            charts = [
                scatter(
                    f"{label}: {title}",
                    {0: found[name][found["chosen"] :], 1: found[name][: found["chosen"]]},
                )
                for name, title in (("raw", "language features"), ("learned", "learned vectors"))
            ]
            rows.append(tag("div", charts, class_="charts"))
    about = "By t-SNE. The model knows these choices, so this shows what it represents, not what it predicts."
    marks = legend({"Chosen by one user": 1, "Others, at random": 0})
    return _section("One user's items", about, marks, rows) if rows else Markup()


def sweeps(data: Data) -> Markup:
    digits, tables = wording.decimals(data), []
    for number, label, model in _models(data):
        rows = [
            [
                spelled(trial["settings"]),
                tag("strong", "chosen") if trial["chosen"] else "",
                *(f"{trial[metric]:.{digits}f}" for metric in ("recall", "mrr")),
            ]
            for trial in model["sweep"]
        ]
        if rows:
            tables.append(
                table([key(number, label), "", _at_k(data), _at_k(data, "mrr")], rows, "figures even")
            )
    about = "Trials are scored on the last tenth of the training data. The test cases play no part."
    return _section("Sweep", about, tables) if tables else Markup()


def settings(data: Data) -> Markup:
    sizes, run = data["data"], data["run"]
    rows: list[list[Any]] = [
        [key(number, label), spelled(model["settings"])] for number, label, model in _models(data)
    ]
    tables = (
        f"{size:,} {name} ({sizes['fitted_rows'][name]:,} in the first fit)"
        for name, size in sizes["rows"].items()
    )
    rows += [
        ["Evaluation", spelled(data["design"])],
        ["Data", ", ".join(tables)],
        ["Run", spelled(run | {"seconds": amount(run["seconds"])})],
    ]
    about = "One seed draws the cases, the negatives and the resamples, and seeds the built-in models."
    return _section("Settings and seeds", about, table([], rows, "words"))


ALL = (summary, differences, against_k, time_and_speed, slices, pictures, sweeps, settings)


def _over_time(data: Data) -> Markup:
    starts = [datetime.fromisoformat(start) for start, _ in data["data"]["periods"]]
    length = starts[-1] - starts[0]
    form = (
        "%Y-%m-%d"
        if length > timedelta(days=9)
        else "%m-%d %H:%M"
        if length > timedelta(hours=1)
        else "%H:%M:%S"
    )
    ticks = {float(i): starts[i].strftime(form) for i in range(0, len(starts), 3)}
    series = [
        Series(
            number, label, [(i, value, f"{value:.4f}") for i, value in enumerate(model["recall_by_period"])]
        )
        for number, label, model in _models(data)
    ]
    x = Axis(0, len(starts) - 1, ticks, "Periods with equally many cases, by their start (UTC)")
    return chart(f"{_at_k(data)} over time", x, _height(series), series)


def _against_speed(data: Data) -> Markup:
    series, waits = [], []
    for number, label, model in _models(data):
        recall, wait = model["metrics"]["recall"], max(model["speed"]["p50_ms"], 1e-4)
        point = math.log10(wait), recall["value"], f"{recall['value']:.4f} in {amount(wait)} ms"
        series.append(Series(number, label, [point], (recall["low"], recall["high"])))
        waits.append(wait)
    x = logarithmic(waits, "Median answer in ms; up and to the left is better")
    return chart(f"{_at_k(data)} against speed", x, _height(series), series)


def _height(series: list[Series]) -> Axis:
    return from_zero(max(max(y, *(one.spread or [0])) for one in series for _, y, _ in one.points))


def _section(title: str, about: str, *parts: Any) -> Markup:
    return tag("section", tag("h2", title), tag("p", about, class_="note"), parts)


def _numbers(data: Data) -> dict[str, int]:
    return {label: number for number, label in enumerate(wording.standings(data))}


def _models(data: Data) -> list[tuple[int, str, Data]]:
    return [(number, label, data["models"][label]) for label, number in _numbers(data).items()]


def _at_k(data: Data, metric: str = "recall") -> str:
    return f"{_NAMES[metric]}@{data['design']['k']}"


def _estimate(data: Data, estimate: Estimate, sign: str = "") -> list[str]:
    digits = wording.decimals(data)
    return [f"{estimate['value']:{sign}.{digits}f}", tag("small", wording.interval(estimate, digits, sign))]
