"""`--ray local`, as a command that starts and stops its own cluster."""

import ipaddress
import subprocess
import sys
from contextlib import suppress

import psutil
import ray_guard
from cli.cli_support import QUICK, ids, table_options
from cluster_support import own_files
from communities import communities


def test_a_local_cluster_keeps_to_loopback_and_leaves_nothing_running(tmp_path):
    options = *table_options(tmp_path, **communities()), *QUICK, "--ray", "local"
    started, hosts = {}, set()
    with own_files(), (log := tmp_path / "log").open("w") as file:
        command = sys.executable, ray_guard.__file__, "fit", tmp_path / "data", *options
        fit = psutil.Popen(command, stderr=file)
        while fit.poll() is None:
            for process in (fit, *fit.children(recursive=True)):
                with suppress(psutil.Error):
                    started[process] = process.cmdline() or started.get(process, [])
                    hosts |= {
                        end.ip for one in process.net_connections() for end in (one.laddr, one.raddr) if end
                    }
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                fit.wait(0.2)
    assert fit.returncode == 0, log.read_text()
    assert "Ray's workers were sent" in log.read_text()
    assert all(item.startswith("cook") for item in ids("recommend", tmp_path / "data", "cook-0", "-n", 3))
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    words = {word.rpartition("/")[2] for command in started.values() for word in command}
    assert "raylet" in words
    assert "dashboard.py" not in words
    _, left = psutil.wait_procs(started, timeout=30)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
