"""Who may ask what."""

import re

import httpx
import pytest
from server_support import bearer, client_for, complaint, serving

from affinet import InputError, Recommender
from affinet.server import Keys

WRITING = {"interactions", "follows", "items", "actions", "events", "admin"}


@pytest.fixture(scope="module")
def routes(server):
    paths = server.get("/openapi.json")["paths"]
    found = [(method, path) for path, methods in paths.items() for method in methods]
    assert ("get", "/v1/map") in found
    others = [("get", "/openapi.json"), ("get", "/unlisted"), ("head", "/metrics")]
    return [route for route in found if not route[1].startswith("/health/")] + others


@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer wrong", "the-full-key", "Basic the-full-key", b"Bearer \xff"]
)
def test_every_route_needs_a_key(server, routes, header):
    with client_for(server.url, "none") as client:
        client.headers = {"Authorization": header} if header else {}
        for method, path in routes:
            refused = client.request(method, path)
            assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_health_and_static_files_need_none(server):
    with client_for(server.url, "wrong") as client:
        for path in ("/health", "/health/live", "/health/ready", "/docs", "/static/docs/docs.js"):
            assert client.get(path).status_code == 200
        assert client.get("/static/docs/..%2Fkeys.py").status_code == 404


def test_the_read_key_only_reads(server, routes):
    private = "/v1/export", "/v1/admin/set-aside"
    for method, path in routes:
        changes = method == "delete" or (method == "post" and path.split("/")[2] in WRITING)
        status = server.client.request(method, path, headers=bearer(server.read_key)).status_code
        assert status == 403 if changes or path in private else status in (200, 400, 404), path


@pytest.mark.parametrize("given", [None, "", "  "])
def test_without_a_key_one_is_made_and_kept(tmp_path, monkeypatch, given):
    for name in ("AFFINET_API_KEY", "AFFINET_READ_KEY"):
        monkeypatch.delenv(name, raising=False) if given is None else monkeypatch.setenv(name, given)
    with serving(tmp_path, keys=None, model="trending") as served:
        assert served.get("/v1/info")["users"] == 0
        assert complaint(served.client.get("/v1/info", headers={"Authorization": "Bearer"}), 401)
    file = tmp_path / "api.key"
    assert re.fullmatch(r"[\w-]{43}", served.key)
    assert (file.read_text(), file.stat().st_mode & 0o777) == (f"{served.key}\n", 0o600)
    file.chmod(0o644)
    assert Keys.from_environment().completed(tmp_path).full == served.key
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_given_key_replaces_the_folders(tmp_path, monkeypatch, start_server):
    old = Keys().completed(tmp_path).full
    monkeypatch.setenv("AFFINET_API_KEY", "given\n")
    served = start_server(tmp_path, keys=None, model="trending")
    assert served.key == "given"
    assert complaint(served.client.get("/v1/info", headers=bearer(old)), 401)


def test_a_recommender_in_memory_gets_a_key_too(start_server):
    served = start_server(Recommender("trending"), keys=Keys())
    assert served.get("/v1/info")["users"] == 0
    assert httpx.get(f"{served.url}/v1/info", trust_env=False).status_code == 401


@pytest.mark.parametrize("keys", [("secret", "secret"), ("secrét", ""), ("secret", "se\ncret")])
def test_unusable_keys_are_refused_without_being_shown(keys):
    with pytest.raises(InputError) as refused:
        Keys(*keys)
    assert "secr" not in str(refused.value) + repr(Keys("secret", "secret too"))
