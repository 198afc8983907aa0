"""The account of an import: what was read, kept, dropped and changed."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    read: Counter[str] = field(default_factory=Counter)  # records, by file
    kept: Counter[tuple[str, str]] = field(default_factory=Counter)  # rows, by table and kind
    dropped: Counter[str] = field(default_factory=Counter)  # records, by cause
    noted: Counter[str] = field(default_factory=Counter)  # kept, but not quite as published
    examples: dict[str, str] = field(default_factory=dict)  # the first place of each cause
    span: tuple[int, int] | None = None  # the first and last time of an interaction or follow

    def drop(self, cause: str, file: str, line: int) -> None:
        self.dropped[cause] += 1
        if cause not in self.examples:
            self.examples[cause] = f"{file} line {line}"

    def cover(self, first: int, last: int) -> None:
        earlier = self.span or (first, last)
        self.span = min(first, earlier[0]), max(last, earlier[1])
