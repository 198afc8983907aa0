"""The quick reader of delimited text against its strict twin."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet import InputError, Table
from affinet.events import read_batch
from affinet.events.sources.records import Records

ROWS = ["a,b,c\n", "d,e,\r\n", "f,g\n", "h,i,j,k\n", "user,item,text\n", "---,---,---\n", "(2 rows)\n"]
PIECES = st.lists(st.sampled_from([*ROWS * 3, '"l\nm"', '"n,o"', *'p,, "\n\r\xa0\ufeff\udcff#']), max_size=8)


def outcome(content, patch):
    """Return the rows or the error, and the rejected rows."""
    rejects = []
    patch.setattr("affinet.events.batch.write_rejects", lambda folder, table, rows: rejects.extend(rows))
    try:
        return read_batch(Table(io.BytesIO(content), skip_bad=True, encoding="utf-8")), rejects
    except InputError as error:
        return str(error), rejects


@settings(derandomize=True, deadline=None, max_examples=200)
@given(PIECES, st.sampled_from([",", ", ", "\t", " ", "::", " | "]))
def test_both_give_the_same_rows_and_rejects(pieces, delimiter):
    text = "user,item,text\nx,y,z\n" + "".join(pieces)
    content = text.replace(",", delimiter).encode(errors="surrogateescape")
    with pytest.MonkeyPatch.context() as patch:
        quick = outcome(content, patch)
        patch.setattr("affinet.events.sources.delimited.read_regular", lambda *arguments: None)
        assert quick == outcome(content, patch)


def test_only_the_ragged_line_of_a_padded_file_is_read_strictly(monkeypatch):
    blocks, read = [], Records.read

    def spy(records, block, last):
        blocks.append(block)
        return read(records, block, last)

    monkeypatch.setattr(Records, "read", spy)
    batch, rejects = outcome(b"user, item\na, b\n\nc\nd, \ne, f\n", monkeypatch)
    assert blocks == [(4, b"c")]
    assert batch.interactions["item_id"].to_pylist() == ["b", "f"]
    assert [reject.place for reject in rejects] == ["line 4", "line 5"]
