"""The report as HTML, with inline styles and plots."""

from importlib.resources import files

from affinet.evaluation.page import sections
from affinet.evaluation.page.markup import Markup, tag
from affinet.evaluation.wording import Data
from affinet.events.problems import counted

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def document(data: Data) -> str:
    title = f"Recommending {data['design']['task']}: {counted(len(data['models']), 'model')} evaluated"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        _style(),
    )
    parts = [section(data) for section in sections.ALL]
    body = tag("body", tag("main", tag("h1", title), parts, class_="affinet"))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def fragment(data: Data) -> str:
    """The summary alone, for a notebook. Its styles reach nothing outside it."""
    return str(tag("div", _style(), sections.summary(data), class_="affinet"))


def _style() -> Markup:
    return tag("style", Markup(files(__name__).joinpath("style.css").read_text(encoding="utf-8")))
