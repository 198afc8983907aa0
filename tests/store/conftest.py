"""One suite for both kinds of log. The cluster starts with the first test that needs it."""

import sys
from pathlib import Path

import pytest

from affinet.store.folder import Folder

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("benchmarks", "tests/server")]


@pytest.fixture(scope="session")
def cluster():
    from postgres import running

    with running() as started:
        yield started


@pytest.fixture
def url(cluster):
    return cluster.new_url()


@pytest.fixture(params=["sqlite", "postgres"])
def data(request, tmp_path, monkeypatch):
    """The path of a data folder with no events. A replica's remembers its log, so opening is alike."""
    if request.param == "postgres":
        from postgres import PASSWORD

        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        Folder(tmp_path / "data", True, request.getfixturevalue("url")).close()
    return tmp_path / "data"
