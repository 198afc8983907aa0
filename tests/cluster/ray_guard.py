"""Stops Ray before it calls anybody, should a new version get past `discreetly`.

Every test cluster starts under it. As a script, it is the command `affinet` under it.
"""

import re
import runpy
import socket
import subprocess
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from unittest.mock import patch

import ray

RAY = Path(ray.__file__).parent
HARMLESS = {"gcs_server", "raylet", "monitor.py", "log_monitor.py", "ray_process_reaper.py"}
_CALLS = re.compile(
    rb"169\.254\.169\.254|metadata\.google\.internal|get_cloud_from_metadata_requests"
    rb"|get_cluster_config_to_report|report_usage_data"
)
_KNOWN_CALLERS = {
    "_common/usage/usage_lib.py",  # for the next one
    "dashboard/modules/usage_stats/usage_stats_head.py",  # in the dashboard's process, which is left out
    "_private/accelerators/tpu.py",  # on a node that has TPUs
    "_private/test_utils.py",
    "autoscaler/_private/_azure/node_provider.py",
    "experimental/sandbox/config.py",
}


def new_callers(root):
    """Files that name a metadata server or a usage report. They could run in a process that has no guard."""
    found = {
        path.relative_to(root).as_posix() for path in root.rglob("*.py") if _CALLS.search(path.read_bytes())
    }
    return found - _KNOWN_CALLERS


@contextmanager
def guarded():
    """Refuse other hosts, and Ray's programs that are not known to be harmless. Yield those that started."""
    assert not (new := new_callers(RAY)), f"see whether {new} can run under `discreetly`, and list them here"
    started, refused = [], []

    def refuse(what):
        refused.append(what)
        raise PermissionError(f"Ray must not {what}")

    def start(_process, args, *_, **__):
        words = [args] if isinstance(args, str | Path) else args
        for word in [word for word in map(str, words) if word.startswith((str(RAY), "ray."))][:1]:
            if Path(word).name not in HARMLESS:
                refuse(f"start {word}")
            started.append(Path(word).name)

    def look_up(host, *_, **__):
        if not _is_here(host):
            refuse(f"call {host}")

    def connect(_, address):
        if isinstance(address, tuple):
            look_up(address[0])

    with (
        _checking(subprocess.Popen, "__init__", start),
        _checking(socket, "getaddrinfo", look_up),
        _checking(socket.socket, "connect", connect),
        patch("ray._private.services.node_ip_address_from_perspective", lambda *_: refuse("leave loopback")),
    ):
        try:
            yield started
        finally:
            assert not refused, f"Ray tried to {refused}"  # it passes over many errors


def _checking(owner, name, check):
    real = getattr(owner, name)

    def checked(*arguments, **options):
        check(*arguments, **options)
        return real(*arguments, **options)

    return patch.object(owner, name, checked)


def _is_here(host):
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost")


if __name__ == "__main__":
    with guarded():
        runpy.run_module("affinet", run_name="__main__")
