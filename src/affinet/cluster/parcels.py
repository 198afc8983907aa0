"""Counting what goes through the object store."""

import pickle
from typing import Any

import ray
from ray import cloudpickle

from affinet.cluster.team import Staff


def size_of(value: Any) -> int:
    """In bytes, as Ray sends it. No array is copied to find out."""
    buffers: list[pickle.PickleBuffer] = []
    wrapping = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(wrapping) + sum(memoryview(buffer).nbytes for buffer in buffers)


def put(staff: Staff, value: Any, readers: int) -> Any:
    staff.sent += readers * size_of(value)
    return ray.put(value)
