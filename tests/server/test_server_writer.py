"""How waiting batches are grouped."""

import threading

from affinet.events import read_batch
from affinet.server.writer import Writer


def test_groups_keep_the_order_and_split_by_size_and_learning():
    begun, free, groups, stamps = threading.Event(), threading.Event(), [], []

    def commit(batches, learn):
        begun.set()
        assert free.wait(60)
        groups.append(([batch.rows for batch in batches], learn))
        stamps.extend(batch.interactions["timestamp"][0].as_py() for batch in batches)
        if not learn:
            raise OSError

    def submit(rows, learn=True):
        return writer.submit(read_batch([{"user_id": "ana", "item_id": "bread"}] * rows), learn)

    writer = Writer(commit)
    sent = [submit(1)]
    assert begun.wait(60)
    sent += [submit(2), submit(3), submit(4, False), submit(5, False), submit(6), submit(6000), submit(7)]
    free.set()
    writer.close()
    assert groups == [([1], True), ([2, 3], True), ([4, 5], False), ([6], True), ([6000], True), ([7], True)]
    assert [number for number, one in enumerate(sent) if one.exception()] == [3, 4]
    assert stamps == sorted(set(stamps))
