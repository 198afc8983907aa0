import numpy as np
import pyarrow.parquet as pq
import pytest
from scale_support import GENERATOR, generated


@pytest.fixture(scope="module")
def frames():
    return {name: table.to_pandas() for name, table in generated(300_000).items()}


def test_the_seed_decides_everything(tmp_path):
    paths = GENERATOR["generate"](tmp_path, 5000, seed=1)
    assert {name: pq.read_table(path) for name, path in paths.items()} == generated(5000, seed=1)
    assert generated(5000, seed=2) != generated(5000, seed=1)


def test_blocks_join_into_one_stream_in_time_order(monkeypatch):
    monkeypatch.setitem(GENERATOR["tables"].__globals__, "BLOCK", 1000)
    tables = generated(20_000)
    events, items = tables["interactions"].to_pandas(), tables["items"].to_pandas().set_index("item_id")
    assert len(events) == 20_000
    assert events.timestamp.is_monotonic_increasing
    assert (events.timestamp >= events.item_id.map(items.timestamp)).all()


def test_it_has_the_paper_s_shape_with_hubs_and_bursts(frames):
    events = frames["interactions"]
    assert (events.user_id.nunique(), len(frames["items"])) == (303, 27_558)
    for column in ("user_id", "item_id"):
        degrees = events[column].value_counts()
        assert degrees.max() > 8 * degrees.median()
    hourly = frames["items"].timestamp.dt.floor("h").value_counts()
    assert hourly.max() > 5 * hourly.median()


def test_choices_and_words_stay_in_their_community(frames):
    def community(users):
        return users.str[1:].astype(int) * 9 // 303

    items, events = frames["items"].set_index("item_id"), frames["interactions"]
    assert np.mean(community(events.user_id) == community(events.item_id.map(items.author_id))) > 0.75
    assert (items.text.str.split("#tag").str[1].astype(int) // 200 == community(items.author_id)).all()
