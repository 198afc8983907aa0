import json
import sqlite3
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from cli_support import answer, contents, fitted, refusal, run, table_options

from affinet import Recommender

LIKES = [{"user_id": user, "item_id": "soup", "text": f"by {user}"} for user in ("ana", "mallory")]


@pytest.fixture
def data(tmp_path):
    return fitted(tmp_path, interactions=LIKES)


@pytest.fixture
def backup(data, tmp_path):
    run("backup", data, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_backup_comes_back_with_the_same_answers(data, backup, tmp_path):
    run("restore", backup, tmp_path / "again")
    assert contents(tmp_path / "again")["snapshot.npz"] == contents(data)["snapshot.npz"]
    assert Recommender.load(tmp_path / "again").export_user("ana") == Recommender.load(data).export_user(
        "ana"
    )
    assert backup.stat().st_mode & 0o077 == 0


def test_a_backup_beside_a_busy_writer_has_all_that_was_acknowledged(data, tmp_path):
    written, done = [], threading.Event()

    def write():
        while not done.is_set():
            rec.update([{"user_id": "ben", "item_id": len(written)}], learn=False)
            written.append(True)
            if len(written) % 5 == 0:
                rec.compact() if len(written) % 2 else rec.checkpoint()

    with Recommender.open(data, model="trending") as rec, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            for number in range(4):
                least = len(written)
                run("backup", data, tmp_path / "backup.zip")
                run("restore", tmp_path / "backup.zip", tmp_path / str(number))
                found = [
                    int(row["item_id"]) for row in Recommender.load(tmp_path / str(number)).history("ben")
                ]
                assert sorted(found) == list(range(max(least, len(found))))
        finally:
            done.set()
        writing.result()


def test_a_backup_replaces_only_a_backup(data, backup, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "is not a backup" in refusal("backup", data, tmp_path / "notes")
    assert "inside the data folder" in refusal("backup", data, data / "copy.zip")
    before = backup.read_bytes()
    assert "is not a data folder" in refusal("backup", tmp_path / "typo", backup)
    assert (backup.read_bytes(), (tmp_path / "notes").read_text()) == (before, "mine")


def test_restore_overwrites_only_when_asked(data, backup):
    with Recommender.open(data) as rec:
        rec.update([{"user_id": "ben", "item_id": "soup"}])
        assert "open for writing" in refusal("restore", backup, data, "--replace")
    before = contents(data)
    assert "--replace" in refusal("restore", backup, data)
    assert contents(data) == before
    (data / "log.sqlite").write_bytes(b"ruined")
    run("restore", backup, data, "--replace")
    assert answer("info", data)["users"] == 2


@pytest.mark.parametrize("harm", ["cut", "flipped", "missing", "log", "newer"])
def test_a_bad_backup_changes_nothing(data, backup, tmp_path, harm):
    whole, before = backup.read_bytes(), contents(data)
    backup.unlink()
    if harm in ("cut", "flipped"):
        backup.write_bytes(whole[:-99] if harm == "cut" else whole.replace(b"by ana", b"by anA"))
    elif harm != "missing":
        (log := tmp_path / "log.sqlite").write_bytes(before["log.sqlite"].replace(b"by ana", b"by anA"))
        with closing(sqlite3.connect(log)) as db:
            db.execute(f"PRAGMA user_version = {99 if harm == 'newer' else 1}")
        with zipfile.ZipFile(backup, "w") as archive:
            archive.write(log, log.name)
    words = {"missing": "No such file", "newer": "log format 99"}.get(harm, "damaged")
    for target in (data, tmp_path / "new"):
        assert words in refusal("restore", backup, target, "--replace")
    assert contents(data) == before
    assert not (tmp_path / "new").exists()


def test_a_command_that_deletes_also_purges(data, tmp_path):
    run("update", data, *table_options(tmp_path, actions=[{"action": "delete_user", "user_id": "mallory"}]))
    assert b"mallory" not in b"".join(contents(data).values())
    assert answer("info", data)["users"] == 1


@pytest.mark.parametrize(("chore", "rewritten"), [("compact", "log.sqlite"), ("retrain", "snapshot.npz")])
def test_chores(data, tmp_path, chore, rewritten):
    with Recommender.open(data) as rec:
        rec.update([{"user_id": "ben", "item_id": "soup"}], learn=False)
        assert f"POST /v1/admin/{chore}" in refusal(chore, data)
    before = contents(data)
    assert "3 users" in run(chore, data).stderr
    assert contents(data)[rewritten] != before[rewritten]
    assert "not a data folder" in refusal(chore, tmp_path / "typo")


def test_export_one_user(data, tmp_path):
    printed = json.loads(run("export", data, "--user", "ana").stdout)
    run("export", data, tmp_path / "ana.json", "--user", "ana")
    assert json.loads((tmp_path / "ana.json").read_text()) == printed
    assert printed["interactions"][0]["text"] == "by ana"
    assert ".json" in refusal("export", data, tmp_path / "ana.csv", "--user", "ana")
    assert "does not go with" in run("export", data, "--user", "ana", "--vectors", code=2).stderr
    assert "OUT" in run("export", data, code=2).stderr
