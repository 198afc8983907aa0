"""Compression, archives, the output folder, and the download."""

import bz2
import csv
import gzip
import io
import lzma
import shlex
import sys
import threading
import tracemalloc
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import py7zr
import pytest
from importer_support import NOON, Imported, comment, put, refusal, run, submission, xml

from affinet import Recommender
from affinet.events import read_batch
from affinet.events.compression import zstd
from affinet.events.schema import MAX_LINE_BYTES
from affinet.importers import output, reddit

COMMENTS = "".join(comment(str(n), f"user{n % 7}", f"t3_{n % 11}", NOON + n) for n in range(300)).encode()
FRIENDS = b"userID\tfriendID\n1\t2\n"


def long_window(data):
    """As a stream, so that the frame really asks for 2 GiB."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


def zipped(data, name="month/RC_1"):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        archive.writestr("__MACOSX/._RC_1", b"\0junk")
    return content.getvalue()


def seven_zipped(data, name="RC_1"):
    with py7zr.SevenZipFile(
        content := io.BytesIO(), "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    ) as archive:
        archive.writestr(data, name)
    return content.getvalue()


PACKERS = {"": bytes, ".bz2": bz2.compress, ".gz": gzip.compress, ".xz": lzma.compress, ".zst": long_window}
PACKERS |= {".zip": zipped, ".7z": seven_zipped}


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """A local server for a folder. Every test is pointed at it, so none can reach the publisher."""
    (folder := tmp_path / "mirror").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("AFFINET_LASTFM_URL", f"http://127.0.0.1:{server.server_port}/lastfm.zip")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr("affinet.importers.download.user_cache_path", lambda name: tmp_path / "cache")
        yield folder
        server.shutdown()


@pytest.mark.parametrize("ending", PACKERS)
def test_every_packing_is_read_whole_or_refused(tmp_path, ending):
    path, packed = tmp_path / f"RC_1{ending}", PACKERS[ending](COMMENTS)
    path.write_bytes(packed)
    assert Imported("reddit", path).rows("interactions", "event_id") == [(f"t1_{n}",) for n in range(300)]
    path.write_bytes(packed[:-30])
    assert "cut short or damaged" in refusal("reddit", path)


def test_a_site_may_come_as_several_archives(tmp_path):
    when = 'CreationDate="2018-03-01T10:00:00"'
    posts = xml("posts", f'Id="1" PostTypeId="1" {when}').encode()
    comments = xml("comments", f'Id="1" PostId="1" UserId="2" {when}').encode()
    files = {
        "a-Posts.7z": seven_zipped(posts, "Posts.xml"),
        "a-Comments.7z": seven_zipped(comments, "Comments.xml"),
    }
    folder = put(tmp_path / "in", files)
    assert Imported("stackexchange", folder).rows("interactions", "user_id", "item_id") == [("2", "1")]
    assert "holds both" in refusal("stackexchange", put(folder, {"other.7z": files["a-Posts.7z"]}))


def test_only_a_7z_needs_its_extra(tmp_path, monkeypatch):
    put(tmp_path, {"RC_1.7z": seven_zipped(COMMENTS), "RC_1.zip": zipped(COMMENTS)})
    monkeypatch.setitem(sys.modules, "py7zr", None)
    assert 'pip install "affinet[7z]"' in refusal("reddit", tmp_path / "RC_1.7z")
    assert Imported("reddit", tmp_path / "RC_1.zip").count("interactions") == 300


@pytest.mark.parametrize(("ending", "words"), [(".gz", "line 1 is over 32 MiB"), (".7z", "times its size")])
def test_an_endless_line_is_refused(tmp_path, ending, words):
    (path := tmp_path / f"RC_1{ending}").write_bytes(PACKERS[ending](b"x" * (MAX_LINE_BYTES + 9)))
    assert words in refusal("reddit", path)


def test_the_wrong_path_or_format_is_named(tmp_path):
    put(tmp_path, {"few.txt": "1 2\n" * 5, "many.txt": "1 2\n" * 5000})
    assert "No such file" in refusal("reddit", tmp_path / "absent")
    assert "needs RC_ or RS_ files" in refusal("reddit", tmp_path / "mirror")
    assert "5 lines that cannot be read" in refusal("reddit", tmp_path / "few.txt")
    assert "line 1000: 1,000 lines in a row" in refusal("reddit", tmp_path / "many.txt")
    assert "Only lastfm" in run("import", "reddit", code=2).stderr
    assert "does not go with" in run("import", "reddit", tmp_path, "--mutual", code=2).stderr


def test_tables_are_replaced_only_on_request_and_only_by_whole_ones(tmp_path):
    put(
        tmp_path,
        {"RC_1": COMMENTS, "RC_2.gz": gzip.compress(COMMENTS)[:-9], "g.txt": "1 2\n", "out/notes": "mine"},
    )
    out = tmp_path / "out"
    run("import", "reddit", tmp_path / "RC_1", "--out", out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert "--replace" in run("import", "snap", tmp_path / "g.txt", "--out", out, code=1).stderr
    run("import", "reddit", tmp_path / "RC_2.gz", "--out", out, "--replace", code=1)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    run("import", "snap", tmp_path / "g.txt", "--out", out, "--replace")
    assert {path.name for path in out.iterdir()} == {"follows.parquet", "notes"}
    assert "cannot write" in run("import", "snap", tmp_path / "g.txt", "--out", out / "notes", code=1).stderr


def test_an_import_never_replaces_its_source(tmp_path):
    source = put(tmp_path, {"follows.csv": "1,2\n"}) / "follows.csv"
    run("import", "snap", source, "--out", tmp_path, "--format", "csv", "--replace", code=1)
    assert source.read_text() == "1,2\n"


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_the_printed_commands_work(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(output, "_PIECE_BYTES", 5000)
    monkeypatch.setattr(output, "_BATCH_BYTES", 10_000)
    put(tmp_path / "in", {"RC_1": COMMENTS, "RS_1": submission("3", "-dash-", title='Two\n"lines", é')})
    summary = run("import", "reddit", "in", "--out", "my tables", "--format", form).stdout
    fit, recommend, serve = (shlex.split(line)[1:] for line in summary.splitlines()[-3:])
    run(*fit, "--model", "trending")
    assert "t3_3" in run(*recommend, "-n", 11).stdout
    assert serve == ["serve", "reddit-data"]
    fitted = Recommender.load("reddit-data")
    assert [fitted.info()[name] for name in ("users", "items", "interactions")] == [8, 11, 300]
    (item,) = fitted.items(["t3_3"])
    assert (item["author_id"], item["text"], item["tags"]) == ("-dash-", 'Two\n"lines", é', ["bread"])
    assert item["timestamp"].timestamp() == NOON - 60


def test_csv_is_guarded_and_reads_back_exactly(tmp_path):
    lines = comment("1", "007", body="=1+1") + comment("2", "-dash-", body="zoë;\n- a")
    done = Imported("reddit", put(tmp_path / "in", {"RC_1": lines}), "--format", "csv")
    with done.paths["interactions"].open(encoding="utf-8-sig", newline="") as file:
        written = [(row["user_id"], row["text"]) for row in csv.DictReader(file)]
    assert written == [("'007", "'=1+1"), ("'-dash-", "zoë;\n'- a")]
    rows = read_batch(done.paths["interactions"]).interactions.to_pydict()
    assert (rows["user_id"], rows["text"]) == (["007", "-dash-"], ["=1+1", "zoë;\n- a"])


@pytest.mark.parametrize("failing", range(4))
def test_two_imports_never_share_the_folder(tmp_path, monkeypatch, failing):
    out, rename, states = tmp_path / "out", Path.rename, []
    put(out, {"interactions.parquet": "old", "items.parquet": "old"})

    def watched(source, target):
        states.append({path.read_bytes() == b"old" for path in out.glob("*.parquet")})
        if len(states) == failing + 1:
            raise PermissionError(13, "Permission denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", watched)
    run("import", "reddit", put(tmp_path / "in", {"RC_1": comment("1")}), "--out", out, "--replace", code=1)
    assert {True, False} not in states
    assert [path.read_text() for path in out.iterdir()] == ["old", "old"]


def test_memory_does_not_grow_with_the_dump(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_PIECE_BYTES", 100_000)
    monkeypatch.setattr(output, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(reddit, "_WAITING_BYTES", 100_000)
    monkeypatch.setattr("affinet.base.work.QUIET_SECONDS", 1e9)  # A slow run would import the progress bar.
    peaks = []
    for size in (1000, 1000, 10_000):  # The first pays for imports.
        put(tmp_path, {"RC_1": "".join(comment(str(n), link=f"t3_{n}") for n in range(size))})
        tracemalloc.start()
        run("import", "reddit", tmp_path / "RC_1", "--out", tmp_path / "out", "--replace")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_lastfm_is_downloaded_once_and_failures_are_not_kept(tmp_path, mirror):
    command = "import", "lastfm", "--out", tmp_path / "out", "--replace"
    whole = zipped(FRIENDS, "user_friends.dat")
    assert "cannot download" in run(*command, code=1).stderr
    for bad in (b"<html>Sign in</html>", whole[:-30]):
        put(mirror, {"lastfm.zip": bad})
        assert "did not send a whole zip" in run(*command, code=1).stderr
    put(mirror, {"lastfm.zip": whole})
    first = run(*command)
    (mirror / "lastfm.zip").unlink()
    second = run(*command)
    assert "1  follows" in first.stdout
    assert second.stdout == first.stdout
    assert ("Downloading" in first.stderr, "Downloading" in second.stderr) == (True, False)
