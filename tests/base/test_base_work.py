import pytest

from affinet.base.work import spread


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
