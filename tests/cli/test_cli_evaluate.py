import json
import sys

import pytest
from cli_support import answer, refusal, run, table_options

from affinet.cli.entrants import arguments
from affinet.demo import generate
from affinet.evaluation import ModelError
from affinet.settings import DEFAULT_MODEL

MINE = """
class Mine:
    def fit(self, **tables):
        print("fitting")

    def recommend(self, user_id, n):
        yield "ana"
"""
OWN = ("--model", "mine:Mine")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return [*table_options(tmp_path_factory.mktemp("tables"), **generate()._asdict()), "--threads", 1]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_model(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


def test_a_table_and_a_page(tables, tmp_path):
    models = ("--model", "dge", *OWN, "--set", "dimensions=8", "--sweep", "dge.walks=1,2")
    result = run("evaluate", *tables, *models, "--cases", 12, "--protocol", "split", "--out", "r.html")
    assert all(words in result.stdout for words in ("12 cases", "mine:Mine", "dge uses walks="))
    assert "Wrote r.html" in result.stderr
    assert all(words in (tmp_path / "r.html").read_text("utf-8") for words in ("Sweep", "dimensions=8"))


def test_options_reach_the_report_and_a_models_printing_does_not(tables, tmp_path):
    options = ("-k", 3, "--negatives", 4, "--repeats", "--refit-every", 50, "--seed", 7, "--cases", "all")
    report = answer("evaluate", *tables, *OWN, *options, "--set", "kind_weights.like=2", "--out", "r.json")
    expected = {"k": 3, "negatives": 4, "repeats": True, "refit_every": 50, "seed": 7, "cases": None}
    assert report["design"].items() >= expected.items()
    assert report["run"]["kind_weights"] == {"like": 2}
    assert json.loads((tmp_path / "r.json").read_text()) == report


@pytest.mark.parametrize("options", [["--users"], ["--task", "people"]])
def test_people(tables, options):
    assert answer("evaluate", *tables, *OWN, *options, "--protocol", "random")["design"]["task"] == "people"


def test_settings_go_to_the_models_that_have_them():
    assert list(arguments([], [], [])[0]) == [DEFAULT_MODEL, "trending"]
    settings = ["dge.walks=2", "walks=3", "networks.a=1", "public-kinds=a,b"]
    models, rest = arguments(["dge", "deepwalk"], settings, ["dge.update-rate=none, 1"])
    assert models["dge"] == {"name": "dge", "walks": "2", "networks": {"a": "1"}}
    assert models["deepwalk"] == {"name": "deepwalk", "walks": "3"}
    assert rest == {"public_kinds": ["a", "b"], "sweep": {"dge.update_rate": [None, "1"]}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "r.pdf"], "end its name in one of .html, .htm, .json"),
        (["--out", "absent/r.html"], "there is no folder absent"),
        (["--model", "dge"], "given twice"),
        (["--model", "nothing"], "there is no model 'nothing'"),
        (["--model", "mine:Other"], "mine has no Other"),
        (["--set", "wlks=1"], "there is no setting 'wlks'"),
        (["--set", "seed=1"], "use --seed"),
        (["--set", "dge.expire_after=1"], "write --set expire_after=1"),
        (["--sweep", "walks"], "write KEY=A,B,C"),
        (["--sweep", "walks=1,x"], "dge setting walks"),
        (["--cases", "0"], "option cases"),
    ],
)
def test_mistakes_are_found_before_any_data_is_read(options, message):
    assert message in refusal("evaluate", "--interactions", "absent.csv", "--model", "dge", *options)


@pytest.mark.parametrize("options", [["--cases", "many"], ["--users", "--task", "items"]])
def test_wrong_usage(tables, options):
    assert options[0] in run("evaluate", *tables, *options, code=2).stderr


def test_a_fault_in_a_models_module_is_not_taken_for_a_wrong_name(tables, tmp_path):
    (tmp_path / "mine.py").write_text("import an_absent_library")
    with pytest.raises(ModelError, match=r'"mine:Mine" failed on import: .*an_absent_library'):
        run("evaluate", *tables, *OWN)
