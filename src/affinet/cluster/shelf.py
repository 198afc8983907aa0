"""A place beside the driver where workers leave things, so that nodes need no shared file system."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


class Shelf:
    def __init__(self) -> None:
        self._held: dict[str, Any] = {}

    def put(self, things: dict[str, Any]) -> None:
        self._held |= things

    def get(self, name: str) -> Any:
        return self._held.get(name)


def new_shelf() -> Any:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": here}
    return ray.remote(Shelf).options(**options).remote()
