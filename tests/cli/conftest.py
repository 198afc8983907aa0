import shutil

import pytest
from cli_support import fitted

from affinet.demo import generate

AWKWARD_IDS = [
    *("=1+1", "+x", "-x", "@x", " =x", "\uff1dx", "'x", "-7", "007", "a b", "a%20b", "a%2520b", "100%", "% "),
    *("a\tb", "a\nb", "a\rb", "a\xa0b", 'a,"b"', "[red]x[/nothing]", ":smile:", "\x1b[2Jx", "\x9b2J", "猫"),
]


@pytest.fixture(scope="session")
def community(tmp_path_factory):
    """A data folder that no test changes."""
    tables = generate()._asdict()
    tables["items"].append({"item_id": "private", "audience": "staff", "tags": ["jazz"], "author_id": "ben"})
    return fitted(tmp_path_factory.mktemp("community"), **tables)


@pytest.fixture
def folder(community, tmp_path):
    return shutil.copytree(community, tmp_path / "data")


@pytest.fixture(scope="session")
def awkward_ids():
    return AWKWARD_IDS


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Each awkward id is a user and an item, and "ana" has seen none of them."""
    likes = [{"user_id": id_, "item_id": item} for id_ in AWKWARD_IDS for item in (id_, "plain")]
    return fitted(
        tmp_path_factory.mktemp("awkward"),
        interactions=[*likes, {"user_id": "ana", "item_id": "plain"}],
        items=[{"item_id": "007", "text": "[bold]loud\n\x1b]0;title\x07 \u202e" + "long " * 50}],
    )
