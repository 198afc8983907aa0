"""Real servers on free loopback ports."""

import shutil
from contextlib import ExitStack

import pytest
from communities import communities
from playwright.sync_api import sync_playwright
from server_support import serving

from affinet import Recommender


@pytest.fixture
def start_server():
    """A function like `serving`, whose servers stop when the test ends."""
    with ExitStack() as started:
        yield lambda source, **options: started.enter_context(serving(source, **options))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The default model on the planted communities, in a data folder. A module's tests share it."""
    folder = tmp_path_factory.mktemp("served")
    Recommender(threads=1).fit(**communities(), folder=folder).close()
    with serving(folder, threads=1) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.fail("these tests need `chromium` on PATH")
    quiet = (f"--disable-{name}" for name in ("background-networking", "component-update", "sync", "quic"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-first-run", *quiet])
