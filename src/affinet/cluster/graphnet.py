"""GraphNet through Ray Train. Workers split every batch, so they take the steps that a local fit takes."""

from functools import partial
from multiprocessing.pool import ThreadPool
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.v2.api.config import LoggingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from affinet.base.work import progress
from affinet.cluster.peers import GlooPeers, Tally, packed, unpacked
from affinet.cluster.shelf import new_shelf
from affinet.cluster.team import Staff, Team
from affinet.models.graphnet.training import Trainer


def train(staff: Staff, trainer: Trainer) -> None:
    run = _Run(staff, trainer)
    try:
        staff.persist(run.carry_on, run.tally, (TrainingFailedError,))
    finally:
        ray.kill(run.shelf)  # which stops any worker at its next check


class _Run:
    def __init__(self, staff: Staff, trainer: Trainer) -> None:
        self._staff, self._trainer, self.shelf = staff, trainer, new_shelf()
        parts = packed(trainer.parts)
        self._parcel, self._size, self._tally = ray.put(parts), len(parts), Tally()

    def tally(self) -> int:
        """Count the bytes since the last call, and return the examples done."""
        before, self._tally = self._tally, Tally.on(self.shelf)
        self._staff.among += self._tally.among - before.among
        self._staff.received += self._tally.saved - before.saved
        return self._tally.done

    def carry_on(self, team: Team) -> None:
        self._staff.sent += team.size * (self._size + self._tally.last_saved)
        gpus = self._trainer.settings.device != "cpu" and ray.cluster_resources().get("GPU", 0) >= team.size
        work = partial(_work, self._parcel, self.shelf, uuid4().hex, team.cpus, "cuda" if gpus else "cpu")
        # On the main thread, Ray Train would turn Ctrl-C into a clean exit. This thread delays no exit.
        with ThreadPool(1) as waiter, progress("Training GraphNet on Ray", self._trainer.total) as report:
            running = waiter.apply_async(_fit, (work, team, gpus))
            while not running.ready():
                running.wait(0.1)
                report(self.tally())
        self.tally()
        self._staff.received += len(weights := running.get())
        self._trainer.adopt(unpacked(weights, "cpu"))


def _fit(work: Any, team: Team, gpus: bool) -> bytes:
    """Ray Train starts and watches the workers, each shown only its own GPU. `GlooPeers` joins them up."""
    resources = {"CPU": team.cpus, "GPU": int(gpus)}
    with TemporaryDirectory() as folder:
        result = DataParallelTrainer(
            lambda: work(),
            scaling_config=ScalingConfig(
                num_workers=team.size,
                use_gpu=gpus,
                resources_per_worker=resources,
                placement_strategy="SPREAD",
            ),
            run_config=RunConfig(
                storage_path=folder,
                failure_config=FailureConfig(controller_failure_limit=0),
                logging_config=LoggingConfig("ERROR"),
            ),
        ).fit()
    return result.return_value


def _work(parcel: Any, shelf: Any, meeting: str, threads: int, device: str) -> bytes | None:
    torch.set_num_threads(threads)
    trainer = Trainer(*unpacked(ray.get(parcel), device))
    trainer.peers = GlooPeers(shelf, meeting)
    state = ray.get(shelf.get.remote("state"))
    trainer.run(state and trainer.resume(unpacked(state, device)))
    return None if trainer.peers.rank else packed([weight.detach().cpu() for weight in trainer.weights])
