"""Inline SVG. A model has the same colour and shape everywhere, so that neither must do alone."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from affinet.evaluation.page.markup import Markup, tag
from affinet.evaluation.wording import Estimate

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#aa3377", "#c99700", "#56b4e9", "#555555", "#7a52cc", "#8c564b")
_SHAPES = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
    "m-3.5 -3.5h7v7h-7z",
    "m0 -5l4.5 8h-9z",
    "m0 -5l5 5l-5 5l-5 -5z",
    "m0 5l4.5 -8h-9z",
)
_WIDTH, _HEIGHT = 500, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 464, 12, 254  # the plotted area's edges
_BAR = 200


class Axis(NamedTuple):
    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""

    def place(self, value: float, start: float, stop: float) -> float:
        return start + (stop - start) * (
            (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        )


class Series(NamedTuple):
    number: int  # the model's place in the standings
    label: str
    points: Sequence[tuple[float, float, str]]  # x, y, and what hovering shows
    spread: tuple[float, float] | None = None  # the first point's interval


def from_zero(highest: float, title: str = "") -> Axis:
    """Up to five round steps."""
    highest = highest or 1.0
    power = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(size * power for size in (1, 2, 5, 10) if 5 * size * power >= highest * (1 - 1e-9))
    digits = max(0, -math.floor(math.log10(step) + 1e-9))
    ticks = {i * step: f"{i * step:,.{digits}f}" for i in range(math.ceil(highest / step - 1e-9) + 1)}
    return Axis(0, max(ticks), ticks, title)


def logarithmic(values: Sequence[float], title: str) -> Axis:
    """For the values' logarithms, in whole powers of ten."""
    low = math.floor(math.log10(min(values)))
    high = max(low + 1, math.ceil(math.log10(max(values))))
    return Axis(
        low, high, {power: f"{10.0**power:,.{max(0, -power)}f}" for power in range(low, high + 1)}, title
    )


def key(number: int, label: str) -> Markup:
    """A model's mark and label."""
    mark = tag("svg", _mark(number, 6.0, 6.0), width=12, height=12, aria_hidden="true")
    return tag("span", mark, tag("span", label), class_="key")


def bar(number: int, estimate: Estimate, axis: Axis) -> Markup:
    """A value and its interval, beside a line at zero."""
    zero, low, value, high = (
        axis.place(x, 6.0, _BAR - 6.0) for x in (0, estimate["low"], estimate["value"], estimate["high"])
    )
    return tag(
        "svg",
        tag("path", d=f"M6 9H{_BAR - 6}", class_="grid"),
        tag("path", d=f"M{zero:.1f} 0V18", class_="zero"),
        tag("path", d=f"M{low:.1f} 9H{high:.1f}m0 -4v8M{low:.1f} 5v8", stroke=_colour(number), class_="line"),
        _mark(number, value, 9.0),
        width=_BAR,
        height=18,
        aria_hidden="true",
    )


def chart(title: str, x: Axis, y: Axis, series: Sequence[Series]) -> Markup:
    drawn = [_series(one, x, y) for one in reversed(series)]  # the best on top
    return _figure(title, _frame(x, y), drawn)


def scatter(title: str, groups: Mapping[int, Sequence[Sequence[float]]]) -> Markup:
    """Points by their mark's number, on axes that mean nothing."""
    everything = [point for points in groups.values() for point in points]
    x, y = (Axis(min(values), max(values), {}) for values in zip(*everything, strict=True))
    marks = [
        _mark(number, x.place(a, _TOP, _WIDTH - _TOP), y.place(b, _HEIGHT - _TOP, _TOP))
        for number, points in groups.items()
        for a, b in points
    ]
    frame = tag("rect", width=_WIDTH, height=_HEIGHT, fill="none", class_="grid")
    return _figure(title, frame, marks)


def _figure(title: str, *parts: Markup | list[Markup] | list[list[Markup]]) -> Markup:
    plot = tag("svg", parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), plot)


def legend(numbers: Mapping[str, int]) -> Markup:
    return tag("p", [key(number, label) for label, number in numbers.items()], class_="legend")


def _frame(x: Axis, y: Axis) -> list[Markup]:
    parts = [tag("text", x.title, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, text_anchor="middle")]
    for value, text in y.ticks.items():
        level = y.place(value, _BOTTOM, _TOP)
        parts.append(tag("path", d=f"M{_LEFT} {level:.1f}H{_RIGHT}", class_="grid" if value else "zero"))
        parts.append(tag("text", text, x=_LEFT - 8, y=level + 4, text_anchor="end"))
    for value, text in x.ticks.items():
        across = x.place(value, _LEFT, _RIGHT)
        parts.append(tag("path", d=f"M{across:.1f} {_BOTTOM}v5", class_="zero"))
        parts.append(tag("text", text, x=across, y=_BOTTOM + 19, text_anchor="middle"))
    return parts


def _series(series: Series, x: Axis, y: Axis) -> list[Markup]:
    places = [(x.place(a, _LEFT, _RIGHT), y.place(b, _BOTTOM, _TOP)) for a, b, _ in series.points]
    path = "M" + "L".join(f"{a:.1f} {b:.1f}" for a, b in places)
    if series.spread:
        path += "".join(f"V{y.place(end, _BOTTOM, _TOP):.1f}" for end in series.spread)
    marks = [
        _mark(series.number, *place, tag("title", f"{series.label}: {hint}"))
        for place, (_, _, hint) in zip(places, series.points, strict=True)
        if hint
    ]
    return [tag("path", d=path, stroke=_colour(series.number), class_="line"), *marks]


def _mark(number: int, x: float, y: float, *children: Markup) -> Markup:
    return tag("path", children, d=f"M{x:.1f} {y:.1f}{_SHAPES[number % len(_SHAPES)]}", fill=_colour(number))


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]
