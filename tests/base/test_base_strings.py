"""Strings against lists, and Symbols against a dict."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from affinet.base.arrays import NONE
from affinet.base.strings import Strings, Symbols

WORD = st.text("a\0é字", max_size=3)


@given(st.lists(st.none() | WORD), st.integers(0, 3))
def test_strings_survive_arrow(values, skip):
    strings = Strings.of_arrow(pa.array(values, pa.large_string())[skip:])
    expected = [value or "" for value in values[skip:]]
    assert strings.to_text() == strings.to_arrow().to_pylist() == expected
    assert strings.sizes.tolist() == [len(value.encode()) for value in expected]


@given(st.lists(WORD, min_size=1), st.lists(st.integers(0, 99)))
def test_take_picks_rows(values, picks):
    rows = np.array(picks, np.int64) % len(values)
    assert Strings.of_text(values).take(rows).to_text() == [values[row] for row in rows]


@given(st.lists(st.tuples(st.booleans(), st.lists(WORD), st.integers(0, 2)), min_size=5))
def test_symbols_are_a_dict(steps):
    symbols, twin, asked = Symbols(), [], []
    for renaming, words, space in steps:
        for number, word in enumerate(words):
            if not word or (word, space) in twin:
                continue
            if not renaming:
                twin.append((word, space))
            elif number < len(twin):
                symbols.rename(number, word.encode(), space)
                twin[number] = word, space
        if not renaming:
            assert symbols.add(Strings.of_text(words), space).tolist() == _numbers(twin, words, space)
        asked += words
        for other in range(3):
            assert symbols.find(Strings.of_text(asked), other).tolist() == _numbers(twin, asked, other)
        assert symbols.strings(np.arange(NONE, len(symbols))).to_text() == ["", *(word for word, _ in twin)]


def test_symbols_take_a_column_longer_than_a_chunk():
    numbers = np.arange(150_000) % 70_000
    assert (Symbols().add(Strings.of_text(list(map(str, numbers)))) == numbers).all()


def test_renaming_for_ever_does_not_fill_the_table():
    symbols = Symbols()
    symbols.add(Strings.of_text(["first"]))
    for turn in range(200):
        symbols.rename(0, b"%d" % turn, 0)
    assert symbols.find(Strings.of_text(["first", "198", "199"])).tolist() == [NONE, NONE, 0]


def _numbers(twin, words, space):
    return [twin.index((word, space)) if (word, space) in twin else NONE for word in words]
