"""The state of one table's reading, through which every rule reports what it finds."""

import logging
from collections import Counter
from typing import NamedTuple, NoReturn

import numpy as np

from affinet.base.errors import InputError
from affinet.events.arrow import Mask
from affinet.events.problems import CellError
from affinet.events.table import Table

LOG = logging.getLogger("affinet.reading")


class Reject(NamedTuple):
    file: str
    place: str
    cause: str
    row: str


class Reading:
    """A bad row raises at once, unless the table skips bad rows.

    Then it is recorded and the rule goes on, so a rule must give some value for the rows it refuses.
    Rows count from `offset`, where the cells at hand start within the whole table.
    """

    def __init__(self, table: str, options: Table, from_file: bool) -> None:
        self.table = table
        self.options = options
        self.from_file = from_file
        self.quotes = options.quotes and options.backslashes != "escape"  # A text dump quotes nothing.
        self.column = ""
        self.offset = 0
        self.semicolons = False  # The delimiter of those who write 1.234 for a thousand and more
        self.bad: dict[int, str] = {}
        self.rejects: list[Reject] = []
        self.notes: dict[str, None] = {}
        self.passed: Counter[str] = Counter()  # Lines that were no rows, by sort, such as "comment line"
        self._warned: set[str] = set()

    def reject(self, row: int, cause: str) -> None:
        if not self.options.skip_bad:
            raise CellError(row, cause)
        self.bad.setdefault(self.offset + row, f"{self.column} {cause}")

    def refuse(self, bad: Mask, cause: str) -> None:
        if bad.any():
            for row in np.flatnonzero(bad):
                self.reject(int(row), cause)

    def ask(self, doubtful: Mask, cause: str) -> NoReturn:
        """Stop at a question about the whole column, which skipping rows would not answer."""
        raise CellError(int(doubtful.argmax()), cause)

    def reject_whole(self, file: str, place: str, cause: str, text: str) -> None:
        """Report a line or a value that does not become a row of cells."""
        if not self.options.skip_bad:
            raise InputError(f"{file} {place}: {cause}")
        self.rejects.append(Reject(file, place, cause, text))

    def note(self, understood: str) -> None:
        """Add to the summary of a file."""
        self.notes[understood] = None

    def warn(self, topic: str, message: str) -> None:
        """Warn once for each topic."""
        if topic not in self._warned:
            self._warned.add(topic)
            LOG.warning(message)
