import runpy

from forum import EXAMPLES, import_forum, title


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    import_forum()
    cells = runpy.run_path(EXAMPLES / "notebook.py")
    before, after, people = cells["before"], cells["after"], cells["people"]
    for feed in (before, after):
        assert list(feed.columns) == ["id", "score", "why", "title"]
        assert list(feed["title"]) == [title(question) for question in feed["id"]]
        assert len(feed) == 5
    assert int(people["id"][0]) % 2 == int(cells["user"]) % 2
    assert max(map(int, after["id"])) > max(map(int, before["id"]))
    assert cells["rec"].info()["interactions"] == 180
    assert len(cells["feeds"]) == 24 * 3
    assert set(cells["scores"].index) == {"auto", "trending"}
    assert cells["scores"]["recall"].between(0.1, 1).all()
    assert "<table" in cells["report"]._repr_html_()
