"""The guard itself, over mocks: nothing here can start a process or reach the network."""

import socket
import subprocess
import sys
from unittest.mock import patch

import pytest
import ray
from ray_guard import RAY, guarded, new_callers

from affinet.cluster.connection import discreetly


def test_the_guard_stops_what_it_must_even_if_ray_hides_the_error():
    def attempts():
        subprocess.Popen([RAY / "core/src/ray/raylet/raylet"])
        socket.getaddrinfo("127.0.0.1", 80)
        with pytest.raises(PermissionError):
            subprocess.Popen([sys.executable, "-u", RAY / "dashboard/dashboard.py"])
        with pytest.raises(PermissionError):
            subprocess.Popen([sys.executable, "-m", "ray.dashboard.dashboard"])
        with pytest.raises(PermissionError):
            socket.getaddrinfo("elsewhere.invalid", 80)
        with socket.socket() as line, pytest.raises(PermissionError):
            line.connect(("elsewhere.invalid", 80))
        with patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True):
            with pytest.raises(PermissionError):
                ray.util.get_node_ip_address()
            with discreetly():
                assert ray.util.get_node_ip_address() in ("127.0.0.1", "::1")

    with (
        patch.object(subprocess.Popen, "__init__", return_value=None) as start,
        patch.object(socket, "getaddrinfo") as look_up,
        patch.object(socket.socket, "connect") as connect,
        patch("ray._private.services.node_ip_address_from_perspective") as route,
        pytest.raises(AssertionError, match=r"Ray tried to .*dashboard\.py.*elsewhere.*loopback"),
        guarded(),
    ):
        attempts()
    assert [mock.call_count for mock in (start, look_up, connect, route)] == [1, 1, 0, 0]


def test_a_new_caller_in_rays_source_is_found(tmp_path):
    (tmp_path / "agent.py").write_text("cloud = get_cloud_from_metadata_requests()")
    (tmp_path / "quiet.py").write_text("cloud = None")
    assert new_callers(tmp_path) == {"agent.py"}
