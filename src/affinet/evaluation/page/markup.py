"""Builds HTML and SVG. Every string is escaped unless it came from `tag`."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from affinet.evaluation.wording import printable


class Markup(str):
    """Text that is already HTML."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """Children may be nested in lists. In an attribute's name, `_` stands for `-`, except at the end."""
    opening = name
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        opening += f' {key.rstrip("_").replace("_", "-")}="{escape(printable(text))}"'
    return Markup(f"<{opening}>" if name == "meta" else f"<{opening}>{_content(children)}</{name}>")


def table(heads: Sequence[Any], rows: Iterable[Sequence[Any]], kind: str = "figures") -> Markup:
    """The first cell of a row names it."""
    head = tag("thead", tag("tr", [tag("th", cell, scope="col") for cell in heads])) if heads else ""
    body = [
        tag("tr", tag("th", name, scope="row"), [tag("td", cell) for cell in rest]) for name, *rest in rows
    ]
    return tag("div", tag("table", head, tag("tbody", body), class_=kind), class_="scroll")


def _content(child: Any) -> str:
    if isinstance(child, str):
        return child if isinstance(child, Markup) else escape(printable(child))
    return "".join(map(_content, child))
