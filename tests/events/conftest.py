import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the current folder, which is a scratch one."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
