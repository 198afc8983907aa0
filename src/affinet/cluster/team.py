"""How many workers there are, what they have been sent, and what happens when one is lost."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from affinet.base.errors import InputError

logger = logging.getLogger("affinet")
ATTEMPTS = 4  # in a row, with no progress between them


class Team(NamedTuple):
    size: int
    cpus: int  # of each worker


def team_for(nodes: list[int], wanted: int) -> Team:
    """As many equal workers as are wanted and fit on nodes with so many CPUs, each as large as it can be."""
    if not (size := min(wanted, sum(nodes))):
        raise InputError("the Ray cluster has no CPUs: add a node, or use local")
    fitting = (cpus for cpus in range(1, max(nodes) + 1) if sum(node // cpus for node in nodes) >= size)
    return Team(size, max(fitting))


@dataclass
class Staff:
    """The counts are of payloads, in bytes, without Ray's own messages."""

    workers: int | None = None
    sent: int = 0  # to workers, counted once for each that reads it
    received: int = 0
    among: int = 0  # gradients, which workers offer to each other
    losses: int = 0  # times that a fit had to replace its workers

    def team(self, wanted: int | None = None) -> Team:
        """By default one worker for each node that is alive now, and at least two."""
        import ray

        if not ray.is_initialized():  # or Ray would start a cluster of its own
            raise InputError("the Ray cluster has been left: use it inside `with connect(...)`")
        nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        return team_for(nodes, self.workers or wanted or max(2, len(nodes) - nodes.count(0)))

    def persist(
        self, attempt: Callable[[Team], None], reached: Callable[[], Any], lost: tuple[type[Exception], ...]
    ) -> None:
        """Call `attempt` until it returns. Each carries on from what is `reached`, with the nodes left."""
        failures, before = 0, reached()
        while True:
            try:
                return attempt(self.team())
            except lost as error:
                failures, before = 1 + failures * ((now := reached()) == before), now
                if failures == ATTEMPTS:
                    raise InputError(
                        f"Ray's workers failed {ATTEMPTS} times in a row. Each node needs this version of "
                        f"affinet, and memory for the model. The last error: {cause_of(error)}"
                    ) from error
                self.losses += 1
                logger.warning("A Ray worker was lost. Training goes on from its last round.")


def cause_of(error: Exception) -> str:
    """The last line of an error, which Ray fills with tracebacks."""
    return str(error).strip().rpartition("\n")[2]
