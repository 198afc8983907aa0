"""A caller's own models, wrong arguments, and data that a protocol cannot use."""

import re
import traceback
from itertools import chain, count, pairwise
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from evaluation_support import Popular, Silent, answering, history, moment

from affinet import InputError, evaluate
from affinet.evaluation import ModelError

IDS = [f"i{i}" for i in range(5)]


def ranks(model, **options):
    return evaluate({"m": model}, **history(), **options).data["models"]["m"]["ranks"]


def test_the_manuals_own_model_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/evaluation.md").read_text()
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(history()["interactions"]).to_csv("likes.csv", index=False)
    (example,) = [code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "class " in code]
    exec(example, names := {})
    assert names["report"]["mine"]["recall"] > 0.1
    assert "mine has no update method, so it was refitted" in capsys.readouterr().out


@pytest.mark.parametrize(
    "recommend",
    [
        lambda user, n: iter(IDS),
        lambda user: chain(IDS, map(str, count())),
        lambda user, *, n: [(id_, 0.5) for id_ in IDS],
        lambda user, k=3: [SimpleNamespace(id=id_) for id_ in IDS[:k]],
        lambda user, at: [{"id": id_} for id_ in IDS if at > moment(0)],
        lambda *arguments, **options: dict.fromkeys(IDS, 0.5),
        lambda user, n: pd.Series([IDS[0], *IDS]),
    ],
)
def test_any_plain_signature_and_results_will_do(recommend):
    expected = ranks(answering(lambda user, n: IDS))
    assert 5 in expected
    assert ranks(answering(recommend)) == expected


@pytest.mark.parametrize("answer", [None, "i1", [0.5], (IDS, [0.5] * 5), pd.DataFrame({"id": IDS})])
def test_results_that_are_not_ids_are_refused(answer):
    with pytest.raises(InputError, match=r'"m" gave .* must return or yield ids'):
        ranks(answering(lambda user, n: answer))


def test_each_method_gets_the_tables_that_it_names():
    calls = []

    class Picky(Silent):
        def fit(self, data, follows):
            calls.append((data.column_names, follows))

        def update(self, interactions, items):
            calls.append((len(interactions) > 0, len(items) > 0))

    tables = history()
    evaluate([Picky], tables["interactions"], items=tables["items"])
    assert calls[0] == (["user_id", "item_id", "timestamp", "kind", "event_id"], None)
    assert {(True, False), (True, True)} <= set(calls[1:])


@pytest.mark.parametrize("method", ["__init__", "fit", "update", "recommend"])
def test_a_models_exception_keeps_its_traceback_and_gains_its_label(method):
    def broken(self, *arguments):
        raise InputError("my mistake")

    def broken_later(self, *arguments):
        yield broken(self)

    model = type("Broken", (Silent,), {method: broken_later if method == "recommend" else broken})
    with pytest.raises(ModelError, match=r'the model "m" failed .*my mistake') as caught:
        ranks(model)
    assert 'raise InputError("my mistake")' in "".join(traceback.format_exception(caught.value))


def test_the_refit_interval_is_stated():
    fits = []

    class Counting(Popular):
        def fit(self, interactions):
            fits.append(len(interactions))

    report = evaluate([Counting], **history())
    every = report.data["models"]["Counting"]["refit_every"]
    assert 10 < len(fits) <= 20
    assert min(later - earlier for earlier, later in pairwise(fits)) == every
    assert f"refitted after every {every} new events" in str(report)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": []}, "at least one model"),
        ({"models": ["dge", {"name": "dge"}]}, "same name"),
        ({"models": [Silent()]}, "makes a new model"),
        ({"models": [object]}, "has no fit or recommend method"),
        ({"models": "absent_module:Model"}, "there is no module absent_module"),
        ({"models": "mine.py:Model"}, "write module:name"),
        ({"models": "json:Model"}, "json has no Model"),
        ({"task": "people"}, "must take follows in fit"),
        ({"interactions": None}, 'use task "people"'),
        ({"k": 0}, "option k"),
        ({"threads": 0}, "threads must be"),
        ({"protocl": "split"}, "there is no option 'protocl'"),
        ({"span": (0.9, 0.5)}, "lower share"),
        ({"repeats": True, "protocol": "random"}, "repeats need"),
        ({"sweep": {"walks": [1]}}, "built-in model"),
        ({"models": "dge", "sweep": {"wlks": [1]}}, "choose from .*walks"),
        ({"models": "dge", "sweep": {"other.walks": [1]}}, "the models are dge"),
        ({"models": "dge", "sweep": {"walks": 3}}, "list of values"),
        ({"models": "dge", "sweep": {"walks": [1, 0]}}, "dge setting walks"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"models": [Silent]} | history() | arguments)


def test_a_transfer_takes_actions_that_all_come_after_its_span():
    late = [{"action": "block", "user_id": "u1", "target_id": "u2", "timestamp": moment(1000)}]
    report = evaluate([Silent], **history() | {"actions": late}, protocol="transfer", span=(0.5, 1))
    assert report.data["data"]["rows"]["actions"] == 0


def events(size, tick=lambda i: i, pair=lambda i: i):
    times = [None if tick(i) is None else moment(tick(i)) for i in range(size)]
    return [{"user_id": pair(i), "item_id": pair(i) % 5, "timestamp": times[i]} for i in range(size)]


CHANGES = {
    'use protocol "random"': {"protocol": "random"},
    'use protocol "replay"': {"protocol": "replay"},
    "turn repeats on": {"repeats": True},
    "drop the sweep": {"sweep": None},
}


@pytest.mark.parametrize(
    ("rows", "options", "advice"),
    [
        (events(100, lambda i: None), {}, ['use protocol "random"']),
        (events(100, lambda i: None), {"protocol": "split"}, ['use protocol "random"']),
        (events(100, lambda i: 0), {}, ['use protocol "random"']),
        (events(100, pair=lambda i: i % 60), {}, ['use protocol "random"', "turn repeats on"]),
        (events(100, pair=lambda i: i % 9), {}, ["turn repeats on"]),
        (events(30, lambda i: i // 15), {"protocol": "random"}, ['use protocol "replay"']),
        (events(60), {"models": "dge", "sweep": {"walks": [1, 2]}}, ["drop the sweep"]),
        (events(20), {}, []),
        (events(20, lambda i: None), {}, []),
    ],
)
def test_data_that_does_not_suit_gets_advice_that_works(rows, options, advice):
    with pytest.raises(InputError) as caught:
        evaluate(**{"models": [Silent]} | options, interactions=rows)
    assert [words for words in CHANGES if words in str(caught.value)] == advice
    for words in advice:
        assert evaluate(**options | CHANGES[words] | {"models": [Silent]}, interactions=rows).models == [
            "Silent"
        ]
    for change in [] if advice else CHANGES.values():
        with pytest.raises(InputError, match="give more data"):
            evaluate([Silent], rows, **change)
