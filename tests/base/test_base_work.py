import pytest

from affinet.base import work
from affinet.base.work import progress, spread


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("pieces", [0, 1, 50])
def test_each_piece_runs_once(pieces, threads):
    done = []
    spread(done.append, pieces, threads, "Working")
    assert sorted(done) == list(range(pieces))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_failure_reaches_the_caller(threads):
    with pytest.raises(ZeroDivisionError):
        spread(lambda piece: 1 / (piece - 7), 50, threads, "Working")


def test_with_no_terminal_the_time_remaining_is_logged(monkeypatch, caplog):
    monkeypatch.setattr(work, "monotonic", lambda: now)
    now = 0
    with progress("Training", 10) as report:
        for done in range(1, 11):
            now += 10 + 600 * (done == 1)  # a slow start, as when kernels compile
            report(done)
    assert caplog.messages == [
        "Training: 40% done, about 0:01:00 left.",
        "Training: 70% done, about 0:00:30 left.",
    ]
