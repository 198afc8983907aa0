"""What only a real process shows."""

import json
import os
import signal
import subprocess
import sys

import pytest
from cli_support import contents

AFFINET = [sys.executable, "-m", "affinet"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"], ["evaluate", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "affinet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "affinet" in done.stdout
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "pyarrow", "rich"}


def test_stdout_holds_only_the_result(community):
    command = [*AFFINET, "recommend", community, "nobody", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(json.loads(done.stdout)) == 10
    assert "trending" in done.stderr


@posix
def test_a_closed_pipe_ends_quietly(community):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        done = subprocess.run([*AFFINET, "info", community], stdout=closed, stderr=subprocess.PIPE)
    assert done.stderr == b""


@posix
def test_ctrl_c_ends_quietly(folder, tmp_path):
    before, pipe = contents(folder), tmp_path / "likes.csv"
    os.mkfifo(pipe)
    command = [*AFFINET, "update", folder, "--interactions", pipe]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        with pipe.open("w"):  # returns once the command is reading
            process.send_signal(signal.SIGINT)
        assert process.stderr.read() == b""
    assert process.returncode == 130
    assert contents(folder) == before
