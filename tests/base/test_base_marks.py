from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from affinet.base.marks import mark, marked, room_for

NODES = st.integers(0, 40) | st.integers(0, 2**31 - 1)


@given(st.lists(st.tuples(NODES, st.integers(1, 255))), st.lists(NODES))
def test_marks_match_a_dict(entries, others):
    marks, expected = room_for(len(entries)), defaultdict(int)
    for node, flags in entries:
        mark(marks, node, flags)
        expected[node] |= flags
    for node in [*expected, *others]:
        assert marked(marks, node) == expected[node]
