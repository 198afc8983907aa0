"""The cases and ranks, against a slow and obvious twin."""

from functools import partial

import pytest
from evaluation_support import LivePopular, Popular, answering, history

from affinet import Recommender, evaluate


def twin(tables, table, target, repeats=False, frozen=False, refit_every=1):
    """Each case, with its rank by a new model that is fitted on what came before."""
    events = sorted(tables[table], key=lambda row: row["timestamp"])
    cut, met, cases = events[int(0.8 * (len(events) - 1))]["timestamp"], set(), []
    authors = {row["item_id"]: row["author_id"] for row in tables["items"] if "author_id" in row}
    learned = [row for row in events if row["timestamp"] < cut]
    for row in events:
        user, answer, now = row["user_id"], row[target], row["timestamp"]
        wanted = user not in (answer, authors.get(answer)) and row.get("kind") != "dislike"
        if now >= cut and wanted and (repeats or (user, answer) not in met):
            earlier = [other for other in events if other["timestamp"] < now]
            if not frozen and len(earlier) - len(learned) >= refit_every:
                learned = earlier
            (model := Popular(table, target)).learn(learned)
            found = model.recommend(user, 30)
            cases.append((user, answer, now, found.index(answer) + 1 if answer in found else None))
        met.add((user, answer))
    return cases


def listed(report, target="item_id"):
    columns = report.ranks().select(["user_id", target, "timestamp", "rank"]).to_pydict()
    return list(zip(*columns.values(), strict=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("model", "options", "manner"),
    [
        (LivePopular, {}, {}),
        (LivePopular, {"repeats": True}, {"repeats": True}),
        (LivePopular, {"protocol": "split"}, {"frozen": True}),
        (Popular, {"refit_every": 25}, {"refit_every": 25}),
    ],
)
def test_items_match_the_twin(seed, model, options, manner):
    tables = history(seed)
    expected = twin(tables, "interactions", "item_id", **manner)
    assert any(rank for *_, rank in expected)
    assert listed(evaluate([model], **tables, cases=None, **options)) == expected


def test_people_match_the_twin():
    report = evaluate([partial(LivePopular, "follows", "target_id")], **history(), task="people")
    assert listed(report, "target_id") == twin(history(), "follows", "target_id")


def test_a_seed_draws_the_sample_and_sampling_changes_no_rank():
    one, again, other = (listed(evaluate([LivePopular], **history(), cases=20, seed=s)) for s in (1, 1, 2))
    assert len(one) == 20
    assert one == again != other
    assert set(one) < set(twin(history(), "interactions", "item_id"))


def test_slices_describe_what_was_known():
    tables = history(events=300)
    rows = evaluate([LivePopular], **tables, repeats=True).ranks().to_pylist()
    for case in rows:
        likes, follows = (
            [row for row in tables[name] if row["timestamp"] < case["timestamp"]]
            for name in ("interactions", "follows")
        )
        ends = [row["user_id"] for row in likes + follows] + [row["target_id"] for row in follows]
        assert case["cold_users"] == (ends.count(case["user_id"]) < 20) != case["other_users"]
        assert case["new_items"] == all(row["item_id"] != case["item_id"] for row in likes)
        if case["first_contacts"]:
            assert all(
                (row["user_id"], row["item_id"]) != (case["user_id"], case["item_id"]) for row in likes
            )
    assert all(
        {case[name] for case in rows} == {True, False} for name in ("cold_users", "new_items", "repeats")
    )


def test_negatives_are_known_and_not_the_users_own():
    tables, lists = history(), []

    def recommend(user_id, candidates):
        lists.append(candidates)
        return candidates

    cases = listed(evaluate([answering(recommend)], **tables, negatives=7))
    for (user, answer, now, rank), candidates in zip(cases, lists, strict=True):
        had = {r["item_id"] for r in tables["interactions"] if r["user_id"] == user and r["timestamp"] < now}
        had |= {row["item_id"] for row in tables["items"] if row.get("author_id") == user}
        assert len(set(candidates)) == 8
        assert set(candidates) <= {row["item_id"] for row in tables["items"] if row["timestamp"] <= now} - had
        assert candidates[rank - 1] == answer
    assert {rank for *_, rank in cases} == set(range(1, 9))


def test_a_model_that_takes_no_candidates_ranks_them_as_one_that_does():
    class Choosy(LivePopular):
        def recommend(self, user_id, n, candidates):
            return [id_ for id_ in super().recommend(user_id, 1000) if id_ in candidates]

    plain, choosy = evaluate([LivePopular, Choosy], **history(), negatives=5).data["models"].values()
    assert plain["ranks"] == choosy["ranks"]
    assert max(plain["ranks"]) == 6


@pytest.mark.parametrize("options", [{}, {"task": "people"}, {"negatives": 5, "protocol": "random"}])
def test_a_built_in_model_ranks_the_same_by_name_and_as_a_callers_own(options):
    models = {"named": "trending", "made": lambda: Recommender("trending", threads=1)}
    report = evaluate(models, **history(), threads=1, **options)
    assert report["named"]["recall"] > 0
    assert report.data["models"]["named"]["ranks"] == report.data["models"]["made"]["ranks"]
