"""A limit on the size of files makes the system refuse writes, as a full disk does."""

import resource
from contextlib import contextmanager

import pytest
from communities import communities, later
from store_support import SECRETS, add_mallory, holdings, traces

from affinet import DiskFullError, Recommender


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("room", [100, 20_000])
@pytest.mark.parametrize(
    "call",
    [
        lambda rec, _: rec.update([{"user_id": "cook-0", "item_id": "new", "text": "long " * 9999}]),
        lambda rec, _: rec.fit(**communities(1), replace=True),
        lambda rec, _: rec.compact(),
        lambda rec, _: rec.checkpoint(),
        lambda rec, path: rec.backup(path / "backup.zip"),
    ],
    ids=["update", "fit", "compact", "checkpoint", "backup"],
)
def test_a_full_disk_changes_nothing_and_passes(tmp_path, call, room):
    data = tmp_path / "data"
    with Recommender.open(data, model="trending").fit(**communities()) as rec:
        add_mallory(rec)
        rec.delete_user(SECRETS["user"])
        before = holdings(rec)
        with room_for(room):
            with pytest.raises(DiskFullError):
                call(rec, tmp_path)
            assert rec.recommend("cook-0")
        assert holdings(rec) == holdings(Recommender.load(data)) == before
        assert not list(tmp_path.rglob(".affinet-*"))
        call(rec.update(**later(1)), tmp_path)
        assert holdings(Recommender.load(data)) == holdings(rec) != before
    assert traces(data) == set()
