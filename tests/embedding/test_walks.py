import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_graphs import Net, follows, likes

from affinet.models.embedding.transitions import ACROSS, WITHIN
from affinet.models.embedding.walks import UNIFORM, Gait

PAPER = Gait(1 / 3, 1 / 3, 1 / 3, 0.0, 1.0)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("abcdefg")), min_size=1, max_size=25))
def test_user_weights_follow_equations_1_and_3(pairs):
    net, circles = Net(follows=follows(*pairs)), {}
    for one, other in pairs:
        if one != other:
            circles.setdefault(one, {one}).add(other)
            circles.setdefault(other, {other}).add(one)
    for user, circle in circles.items():
        cosines = {
            other: len(circle & circles[other]) / np.sqrt(len(circle) * len(circles[other]))
            for other in circle - {user}
        }
        assert net.block(user, WITHIN) == pytest.approx(
            {o: c / sum(cosines.values()) for o, c in cosines.items()}
        )


def test_ratings_weigh_both_directions_and_bad_ones_add_no_edge():
    net = Net(interactions=likes(("a", "X", 1), ("a", "Y", 3), ("a", "Y", 2), ("a", "Z", -1), ("b", "X", 4)))
    assert net.block("a", ACROSS) == pytest.approx({"X": 0.25, "Y": 0.75})
    assert net.block("X", ACROSS) == pytest.approx({"a": 0.2, "b": 0.8})
    assert net.block("Z", ACROSS) == {}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=30))
def test_steps_are_drawn_by_weight(weights):
    net = Net(interactions=likes(*(("a", f"X{i}", weight) for i, weight in enumerate(weights))))
    found = net.frequencies(net.walks("a", PAPER, 2)[:, 1])
    for i, weight in enumerate(weights):
        assert found.get(f"X{i}", 0) == pytest.approx(weight / sum(weights), abs=0.012)


def test_alpha_beta_and_gamma_share_out_the_steps():
    items = [{"item_id": item, "tags": "jazz"} for item in "XY"]
    net = Net(interactions=likes(("a", "X", 1)), follows=follows(("b", "a")), items=items)
    gait = Gait(0.6, 0.3, 0.1, 0.0, 1.0)
    expected = {"a": {"X": 2 / 3, "b": 1 / 3}, "X": {"a": 6 / 7, "Y": 1 / 7}, "b": {"a": 1}, "Y": {"X": 1}}
    for start, shares in expected.items():
        assert net.frequencies(net.walks(start, gait, 2)[:, 1]) == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize("back", [1, 1e6])
def test_a_walk_never_steps_back_while_it_has_another_way(back):
    net = Net(interactions=likes(("a", "X", back), ("b", "X", 1), ("c", "X", 3)))
    walks = net.walks("a", PAPER, 4)
    assert net.frequencies(walks[:, 2]) == pytest.approx({"b": 0.25, "c": 0.75}, abs=0.01)
    assert net.frequencies(walks[:, 3]) == {"X": 1}


def test_node2vec_weighs_return_neighbour_and_stranger():
    net = Net(weighted=False, follows=follows("ab", "ac", "bc", "bd"))
    walks = net.walks("a", UNIFORM._replace(back=1 / 4, away=2.0), 3, count=80_000)
    found = net.frequencies(walks[walks[:, 1] == net.node("b"), 2])
    assert found == pytest.approx({"a": 0.25 / 3.25, "c": 1 / 3.25, "d": 2 / 3.25}, abs=0.01)


def test_a_kind_of_step_with_no_share_is_never_taken():
    net = Net(follows=follows("ab"))
    assert net.frequencies(net.walks("a", Gait(1.0, 0.0, 0.0, 0.0, 1.0), 2)[:, 1]) == {"": 1}


def test_a_walk_depends_on_its_number_alone():
    net = Net(follows=follows("ab", "ac", "bc", "bd", "cd"))
    assert (net.walks("a", PAPER, 9, 50)[40:] == net.walks("a", PAPER, 9, 10, first=40)).all()


def test_a_hub_catches_up_and_never_leads_to_the_deleted():
    net = Net(interactions=likes(*((f"u{i}", "X", 1) for i in range(5000))))
    gone = net.node("u7")
    net.add(actions=[{"action": "delete_user", "user_id": "u7"}])
    assert gone not in net.walks("X", PAPER, 3)
    for first in range(0, 1000, 100):
        net.add(interactions=likes(*((f"v{first + i}", "X", 1) for i in range(100))))
    assert len(net.block("X", ACROSS)) > 6000 * 15 / 16


def test_undone_edges_leave_the_matrix():
    net = Net(follows=follows("ab", "ac"), interactions=[{"user_id": "a", "item_id": "X", "event_id": "e"}])
    undo = [{"action": "unfollow", "user_id": "a", "target_id": "b"}, {"action": "retract", "event_id": "e"}]
    net.add(actions=undo)
    assert (net.block("a", WITHIN), net.block("a", ACROSS), net.block("b", WITHIN)) == ({"c": 1}, {}, {})
