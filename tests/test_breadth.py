"""The benchmark of every feature tells a time from a missing feature, and both from a failure."""

import os
import re
import subprocess
import sys
from pathlib import Path

BREADTH = Path(__file__).parents[1] / "benchmarks" / "breadth.py"
TIME = r"[\d.]+ m?s"


def test_cells_are_times_or_absent_or_failed(tmp_path):
    (tmp_path / "implicit.py").write_text("raise ImportError('a broken install')")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    options = "--sizes 500 --interfaces python --models trending wrmf --features items similar import"
    done = subprocess.run(
        [sys.executable, BREADTH, *options.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert "| model | items | similar | import |" in done.stdout, done.stderr
    assert re.search(rf"\| `trending` \| {TIME} \| n/a \|  \|", done.stdout)
    assert "| `wrmf` | FAILED | FAILED |  |" in done.stdout
    assert re.search(rf"\| none \|  \|  \| {TIME} \|", done.stdout)
    assert done.returncode == 1
