"""Growing and Ragged against Python lists."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affinet.base import arrays
from affinet.base.arrays import CACHE_LINE, Growing, distinct
from affinet.base.ragged import Ragged

VALUES = st.lists(st.integers(1, 2**31 - 1), max_size=12)
ROWS = st.integers(0, 5)


@given(
    st.lists(st.tuples(st.sampled_from(["grow", "append", "assign", "spare", "hold"]), st.integers(0, 90))),
    st.sampled_from([None, -1]),
    st.sampled_from([(), (3,)]),
    st.sampled_from([300, 1 << 24]),
    st.booleans(),
)
def test_growing_is_a_list(steps, fill, shape, paged_from, adopted):
    growing, twin = Growing(np.int32, shape, fill), []
    if adopted:  # what lies past the rows must never show
        (memory := Growing(np.uint8, fill=255)).grow(500)
        growing.adopt(memory.array, 2)
        twin = np.full((2, *shape), -1).tolist()
    with patch.object(arrays, "_PAGED_BYTES", paged_from):
        follow(growing, twin, steps, fill, shape)


def follow(growing, twin, steps, fill, shape):
    held = []
    for step, size in steps:
        rows = np.arange(1, 1 + size * int(np.prod(shape))).reshape(size, *shape)
        if step == "grow":
            growing.grow(size)
            twin += np.full((max(0, size - len(twin)), *shape), fill or 0).tolist()
        elif step == "spare":
            growing.grow(len(twin) + size)
            growing.truncate(len(twin))
        elif step == "hold":
            held.append((growing.array, list(twin)))
        else:
            getattr(growing, step)(rows)
            twin = (twin if step == "append" else []) + rows.tolist()
        assert growing.array.tolist() == twin
        assert not twin or growing.array.ctypes.data % CACHE_LINE == 0
    assert all(view.tolist() == then for view, then in held)


def test_growing_appends_its_own_rows():
    growing = Growing(np.int64)
    growing.append(np.arange(3))
    for _ in range(8):
        growing.append(growing.array)
    assert growing.array.tolist() == [0, 1, 2] * 256


@given(st.lists(VALUES, min_size=1))
def test_distinct_is_a_sorted_set(parts):
    assert distinct(*(np.array(part, np.int64) for part in parts)).tolist() == sorted(set().union(*parts))


@given(
    st.lists(
        st.tuples(st.sampled_from(["replace", "reserve", "clear", "drop"]), st.dictionaries(ROWS, VALUES)),
        min_size=8,
    )
)
def test_ragged_is_a_list_of_lists(steps):
    ragged, twin, everything = Ragged(np.int32), [[] for _ in range(8)], np.arange(8)
    for step, lists in steps:
        _step(ragged, twin, step, lists)
        assert [ragged[row].tolist() for row in everything] == twin
        assert ragged.sizes(everything).tolist() == list(map(len, twin))
        assert ragged.gather(everything[::-1]).tolist() == [value for row in twin[::-1] for value in row]


@given(st.lists(st.tuples(st.sampled_from(["replace", "reserve", "clear"]), st.dictionaries(ROWS, VALUES))))
def test_ragged_keeps_no_trace_of_old_contents(steps):
    ragged, twin = Ragged(np.int32), [[] for _ in range(8)]
    for step, lists in steps:
        _step(ragged, twin, step, lists)
    assert np.count_nonzero(ragged.pool.array) == sum(map(len, twin))


def _step(ragged, twin, step, lists):
    if step == "drop":
        lists = {row: twin[row][len(values) :] for row, values in lists.items() if twin[row]}
    rows, sizes = np.array([*lists], np.int64), np.array([*map(len, lists.values())], np.int64)
    if step == "reserve":
        ragged.reserve(rows, 3 * sizes)
        return
    if step == "replace":
        ragged.replace(rows, sizes, np.array([value for row in lists.values() for value in row], np.int32))
    elif step == "clear":
        ragged.clear(rows)
    else:
        ragged.drop_first(rows, ragged.sizes(rows) - sizes)
    for row, values in lists.items():
        twin[row] = [] if step == "clear" else values
