"""`affinet info`."""

from collections.abc import Iterator, Mapping
from typing import Any

from affinet.cli import options


def info(source: options.Source, form: options.ReportAs = options.ReportFormat.TABLE) -> None:
    """Show a data folder's counts, clock and settings."""
    from affinet.cli.output import show_json, show_table
    from affinet.recommender import Recommender

    facts = Recommender.load(source).info()
    if form is options.ReportFormat.JSON:
        show_json(facts)
        return
    model = facts.pop("model")
    names, values = zip(*_rows(facts | {"model": model.pop("name")} | model), strict=True)
    show_table({"name": names, "value": values}, header=False)


def _rows(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Settings are spelled as `--set` takes them."""
    for name, value in facts.items():
        if isinstance(value, Mapping) and value:
            yield from _rows(value, f"{prefix}{name}.")
        elif isinstance(value, Mapping | tuple | list):
            yield prefix + name, ",".join(map(str, value)) or "none"
        else:
            yield prefix + name, "none" if value is None else str(value)
