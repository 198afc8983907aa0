"""Reading one table, and looking at the result."""

import pytest

from affinet import InputError, Table
from affinet.events import read_batch


def read(source, table="interactions", **options):
    return getattr(read_batch(**{table: Table(source, **options)}), table).to_pydict()


def pairs(source, table="interactions", **options):
    return list(zip(*list(read(source, table, **options).values())[:2], strict=True))


def swallows_rows(cells, delimiter):
    """Say whether an id in a table of two columns is what two stray quotes would make."""
    return any(delimiter in cell and {"\r", "\n"} & set(cell) for cell in cells)


def refusal(source, table="interactions", **options):
    with pytest.raises(InputError) as caught:
        read(source, table, **options)
    return str(caught.value)
