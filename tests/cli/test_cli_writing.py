"""`fit` and `update`."""

import pytest
from cli_support import QUICK, answer, contents, ids, refusal, run, table_options

from affinet import Recommender

LIKE = [{"user_id": "ana", "item_id": "post"}]


@pytest.fixture
def like(tmp_path):
    return table_options(tmp_path, interactions=LIKE)


@pytest.fixture
def broken(tmp_path):
    path = tmp_path / "broken.csv"
    path.write_text("user_id,target_id,timestamp\na,b,2024-01-01\na,c,yesterday\n")
    return ["--follows", path]


def test_fit_uses_the_library_default_and_keeps_stdout_empty(tmp_path, like):
    result = run("fit", tmp_path / "data", *like)
    assert result.stdout == ""
    assert "1 user, 1 item, 1 interaction, 0 follows" in result.stderr
    assert answer("info", tmp_path / "data")["model"]["name"] == Recommender().info()["model"]["name"]


def test_set_reaches_the_model_and_the_recommender(tmp_path, like):
    assignments = [
        *("expire_after=3600", "kind_weights.like=2", "kind_weights.a.b=3", "public_kinds=like, reply"),
        *("networks.twitter=0.5", "freshness=1", "freshness=none", "update-rate=0.01"),
    ]
    run("fit", tmp_path / "data", *like, *QUICK, "--seed", 4, *(f"--set={one}" for one in assignments))
    info = answer("info", tmp_path / "data")
    assert (info["seed"], info["expire_after"], info["public_kinds"]) == (4, 3600, ["like", "reply"])
    assert info["kind_weights"] == {"like": 2, "a.b": 3}
    wanted = {"walks": 5, "networks": {"twitter": 0.5}, "freshness": None, "update_rate": 0.01}
    assert wanted.items() <= info["model"].items()


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--model=nothing", "there is no model"),
        ("--set=walks", "KEY=VALUE"),
        ("--set=wlks=3", "expire_after"),
        ("--set=walks=many", "walks"),
        ("--set=length=none", "length"),
        ("--set=walks.x=1", "walks=VALUE"),
        ("--set=kind_weights=2", "kind_weights.NAME=VALUE"),
        ("--set=seed=1", "--seed"),
        ("--threads=0", "threads"),
        ("--seed=-1", "seed"),
        ("--items=missing.csv", "missing.csv"),
    ],
)
def test_a_bad_option_makes_no_folder(tmp_path, like, option, words):
    assert words in refusal("fit", tmp_path / "data", *like, *QUICK, option)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("command", ["fit", "update"])
def test_no_table_is_a_usage_error(folder, command):
    assert "--interactions" in run(command, folder, code=2).stderr


@pytest.mark.parametrize("command", [["fit", "--replace"], ["update"]])
def test_a_bad_table_changes_no_byte(folder, like, broken, command):
    (folder / "snapshot.npz").unlink()  # which opening and closing would write again
    before = contents(folder)
    assert "broken.csv line 3" in refusal(*command, folder, *like, *broken)
    assert contents(folder) == before


def test_fit_over_events_needs_replace(folder, like):
    before = contents(folder)
    assert "--replace" in refusal("fit", folder, *like)
    assert contents(folder) == before
    run("fit", folder, *like, *QUICK, "--replace")
    assert answer("info", folder)["interactions"] == 1


def test_update_refuses_what_is_not_a_data_folder(tmp_path, like):
    assert "affinet fit" in refusal("update", tmp_path / "typo", *like)
    assert not (tmp_path / "typo").exists()


def test_a_dump_is_sent_to_import(tmp_path):
    assert "affinet import" in run("fit", tmp_path / "data", "--items", "Posts.xml", code=2).stderr


def test_a_folder_of_tables_is_not_served(tmp_path):
    (tmp_path / "interactions.csv").write_text("user_id,item_id\nana,rye\n")
    assert "affinet fit" in refusal("serve", tmp_path, "--port", 0)
    assert list(contents(tmp_path)) == ["interactions.csv"]


def test_update_makes_a_new_user_and_item_usable(folder, tmp_path):
    likes = [{"user_id": "newcomer", "item_id": item} for item in ("jazz-1", "jazz-2", "fresh")]
    run("update", folder, *table_options(tmp_path, interactions=likes))
    result = run("recommend", folder, "newcomer")
    assert "There is no user" not in result.stderr
    assert "fresh" in ids("recommend", folder, "ana", "-n", 1000)


@pytest.mark.parametrize(("flags", "learns"), [([], True), (["--no-learn"], False)])
def test_no_learn_keeps_the_vectors(folder, tmp_path, flags, learns):
    before = Recommender.load(folder).embeddings("users")[1]
    likes = [{"user_id": "ana", "item_id": "stars-1"}]
    run("update", folder, *table_options(tmp_path, interactions=likes), *flags)
    assert (Recommender.load(folder).embeddings("users")[1] != before).any() == learns


def test_a_warning_is_given_once(folder, tmp_path):
    (tmp_path / "likes.csv").write_text("user_id,item_id,colour\nana,post,red\n")
    assert run("update", folder, "--interactions", tmp_path / "likes.csv").stderr.count("colour") == 1


def test_beside_a_writer_reading_works_and_writing_is_refused(folder, like):
    with Recommender.open(folder) as writer:
        writer.update(LIKE)
        assert ids("recommend", folder, "ben", "--candidate", "post") == ["post"]
        assert "open for writing" in refusal("update", folder, *like)


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--interactions", "user_id,item_id\n"),
        ("--interactions", "user_id,item_id\nana,post\n"),
        ("--interactions", "user_id,item_id\nana,one\nana,two\n"),
        ("--follows", "user_id,target_id\nana,ben\n"),
    ],
)
def test_every_command_works_on_tiny_data(tmp_path, option, text):
    data, table = tmp_path / "data", tmp_path / "table.csv"
    table.write_text(text)
    run("fit", data, option, table, *QUICK)
    run("update", data, option, table)
    run("info", data)
    for side in ([], ["--users"]):
        assert answer("recommend", data, "ana", *side) == []
        assert run("recommend", data, "ana", *side).stdout == ""
        assert run("recommend", data, "ana", *side, "--format", "csv").stdout == "\ufeffid,score,reasons\n"
        for target in (["a.csv"], ["a.parquet"], ["b.txt", "--vectors"], ["b.parquet", "--vectors"]):
            run("export", data, tmp_path / target[0], *target[1:], *side)
