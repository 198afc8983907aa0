"""Readers work side by side, and a writer waits for them."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from communities import answers, fitted, later

from affinet.settings import MODELS


def test_a_reader_lets_in_readers_and_keeps_out_a_writer():
    recommender = fitted("trending")
    with ThreadPoolExecutor(1) as other:
        with recommender._engine.reading() as engine:
            assert other.submit(recommender.recommend, "cook-0").result(60)
            writing = other.submit(recommender.update, **later(1))
            assert not wait([writing], 0.2).done
            assert engine.sequence == 1
        assert writing.result(60).knows("late-1")


@pytest.mark.parametrize("model", MODELS)
def test_answers_are_the_same_side_by_side(model):
    recommender = fitted(model)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answers, [recommender] * 16)) == [answers(recommender)] * 16
