"""What goes to stderr: notes, warnings and errors."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from affinet.base.errors import InputError

# Control characters, line separators, and the marks that reverse the direction of what follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str, keep: str = "") -> str:
    """Spell out, as Python would, each character that a terminal would obey, except those in `keep`."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Around a command: show warnings and what was read, and end on bad input without a traceback.

    Typer ends quietly on Ctrl-C, and on a closed pipe if it meets one before the command returns.
    """
    logger, handler = logging.getLogger("affinet"), _Warnings()
    reading = logging.getLogger("affinet.reading")
    logger.addHandler(handler)
    reading.setLevel(logging.INFO)
    try:
        yield
        sys.stdout.flush()
    except InputError as error:
        note(f"error: {error}")
        raise typer.Exit(1) from None
    finally:
        logger.removeHandler(handler)
        reading.setLevel(logging.NOTSET)


class _Warnings(logging.Handler):
    """Says each thing once."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            note(message)
