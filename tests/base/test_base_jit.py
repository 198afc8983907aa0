"""Kernels are cached, and never outlive the source that they were made from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import affinet

CALLEE = "from affinet.base.jit import inline\n@inline\ndef inner():\n    return {}\n"
CALLER = "from affinet.base.jit import kernel\n{}\n@kernel\ndef outer():\n    return {}()\n"


@pytest.fixture
def base(tmp_path):
    """A copy of the package's lowest layer, to which modules can be added."""
    source, copy = Path(affinet.__file__).parent / "base", tmp_path / "affinet" / "base"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    return copy


def run(base, **variables):
    program = "from affinet.base.caller import outer; print(outer())"
    command, folder = [sys.executable, "-B", "-c", program], base.parents[1]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    "calling",
    [("from affinet.base.callee import inner", "inner"), ("from affinet.base import callee as c", "c.inner")],
)
def test_a_kernel_is_compiled_again_only_when_a_callee_changes(base, calling):
    (base / "caller.py").write_text(CALLER.format(*calling))
    for value, compiles in ((1, True), (1, False), (2, True)):
        (base / "callee.py").write_text(CALLEE.format(value))
        (base / "unrelated.py").write_text(f"# {compiles}")
        done = run(base)
        assert (int(done.stdout), "Compiling" in done.stderr) == (value, compiles)


def test_with_nowhere_to_cache_it_says_what_to_set(base):
    (base / "__pycache__").touch()  # a file, so that no folder can be made there or below it
    blocked = str(base / "__pycache__" / "below")
    (base / "caller.py").write_text(CALLER.format("", "int"))
    assert "set NUMBA_CACHE_DIR" in run(base, XDG_CACHE_HOME=blocked, HOME=blocked, NUMBA_CACHE_DIR="").stderr
