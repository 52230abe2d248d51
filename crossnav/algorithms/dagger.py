"""DAgger over parallel workers, with a checkpoint that holds no pickle."""

import json
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from imitation.algorithms import dagger
from torch import Tensor

from crossnav.algorithms.buffer import Buffer
from crossnav.algorithms.cloning import DistillationBC
from crossnav.algorithms.curriculum import bodies_of, plan_collection
from crossnav.algorithms.rollouts import collect_in_background
from crossnav.algorithms.samples import Samples
from crossnav.envs.sb3 import NavigationVecEnv
from crossnav.errors import CrossnavError
from crossnav.evaluation.workers import Workers
from crossnav.files import parse_stored
from crossnav.outputs import atomic_file, write_atomically
from crossnav.policies.card import Card
from crossnav.policies.export import to_onnx
from crossnav.policies.network import Network
from crossnav.policies.weights import card_of

FORMAT_VERSION = 2
OnEpisodes = Callable[[int], Any]


class ParallelDAgger(dagger.DAggerTrainer):
    """While a round trains on all the data so far, workers collect more with the student as it began.

    Set 0 of the data is the teacher's demonstrations. Round i collects set i + 1, in which the teacher drives
    with probability beta ** i.

    Attributes:
        card: The stored policy's.
        sizes: The number of samples in each set.
        history: What the caller records of each round. It is kept in the checkpoint.
    """

    bc_trainer: DistillationBC

    def __init__(self, bc_trainer: DistillationBC, teacher: Any, workers: Workers, scratch_dir: Path) -> None:
        config = self.config = bc_trainer.config
        super().__init__(
            venv=NavigationVecEnv(descriptor="random", motion=True, action_mode=config.architecture.head),
            scratch_dir=scratch_dir,
            rng=bc_trainer.rng,
            beta_schedule=dagger.ExponentialBetaSchedule(config.beta),
            bc_trainer=bc_trainer,
            custom_logger=bc_trainer.logger,
        )
        self.card = card_of(
            bc_trainer.network,
            config.architecture.head,
            trained_range=bodies_of(config).trained_range,
            teacher=config.teacher,
        )
        self.buffer = Buffer(config.memory, bc_trainer.network)
        self.sizes: list[int] = []
        self._exported: bytes | None = None
        self.history: list[dict[str, Any]] = []
        self._collect, self._workers = partial(collect_in_background, os.getpid(), teacher), workers
        self._state_file, self._abandoned = self.scratch_dir / "state.safetensors", threading.Event()

    def exported(self) -> bytes:
        """The student as it is now, as ONNX."""
        if self._exported is None:
            self._exported = to_onnx(self.bc_trainer.network, self.card)
        return self._exported

    def adopt(self, network: Network) -> None:
        """Take another network's weights."""
        self._exported = None
        self.bc_trainer.network.load_state_dict(network.state_dict())

    def extend_and_update(self, bc_train_kwargs: Any = None) -> int:
        self._exported = None
        return super().extend_and_update(bc_train_kwargs)

    def create_trajectory_collector(self) -> Callable[[OnEpisodes], None]:  # type: ignore[override]
        """A function that collects and stores the next set, and reports the episodes done to its argument."""
        number, beta = len(self.sizes), self.beta_schedule(self.round_num)
        jobs = plan_collection(self.config, number, self.exported() if beta < 1 else None, beta)
        jobs = [job._replace(whole_episodes=self.bc_trainer.network.state_size > 0) for job in jobs]

        def collect(on_episodes: OnEpisodes) -> None:
            size = 0
            with atomic_file(self._set_file(number)) as file:
                for job, samples in zip(jobs, self._workers.map(self._collect, jobs), strict=True):
                    if self._abandoned.is_set():
                        raise InterruptedError
                    samples.write(file)
                    size += samples.size
                    on_episodes(job.episodes)
            if not size + sum(self.sizes):
                raise CrossnavError("robot fits through none of the training scenes; check its size.")
            self.sizes.append(size)

        return collect

    def run_round(self, on_episodes: OnEpisodes, on_step: Callable[[], Any]) -> None:
        """Train, and collect for the next round if there is one."""
        if not self.sizes:
            self.create_trajectory_collector()(on_episodes)
        is_last = self.round_num + 1 == self.config.rounds
        collect = (lambda _: None) if is_last else self.create_trajectory_collector()
        if self._workers.count == 1:
            collect(on_episodes)
            self.extend_and_update({"on_batch_end": on_step})
            return
        with ThreadPoolExecutor(1) as thread:
            collecting = thread.submit(collect, on_episodes)
            try:
                self.extend_and_update({"on_batch_end": on_step})
                collecting.result()
            except BaseException:
                self._abandoned.set()
                raise

    def save_trainer(self) -> None:  # type: ignore[override]
        """Write the checkpoint, then delete the sets that the buffer has no room for."""
        state = {"version": FORMAT_VERSION, "round": self.round_num, "sizes": self.sizes}
        metadata = {"state": json.dumps(state | {"history": self.history}), "card": self.card.to_json()}
        tensors = {
            name: tensor.detach().cpu().contiguous().clone() for name, tensor in self._tensors().items()
        }
        write_atomically(self._state_file, safetensors.torch.save(tensors, metadata))
        for number in range(self._oldest_set()):
            self._set_file(number).unlink(missing_ok=True)

    def restore(self) -> bool:
        """Go back to the checkpoint, if there is one."""
        if not self._state_file.exists():
            return False
        try:
            with safetensors.safe_open(self._state_file, "pt") as stored:
                text = stored.metadata()["state"]
                state = parse_stored(text, self._state_file, FORMAT_VERSION, "checkpoint")
                self.card = Card.from_json(stored.metadata()["card"], self._state_file)
                self.bc_trainer.network.encoder = self.card.encoder
                self.buffer = Buffer(self.config.memory, self.bc_trainer.network)
                for name, tensor in self._tensors().items():
                    tensor.copy_(stored.get_tensor(name))
            self.round_num, self.sizes, self.history = state["round"], state["sizes"], state["history"]
        except (safetensors.SafetensorError, KeyError, TypeError, RuntimeError) as error:
            raise CrossnavError(f"{self._state_file} is damaged; start a new run with --init.") from error
        self._last_loaded_round = self._oldest_set() - 1
        self.buffer.added = sum(self.sizes[: self._oldest_set()])
        return True

    def _try_load_demos(self) -> None:
        for number in range(self._last_loaded_round + 1, self.round_num + 1):
            for samples in self._read_set(number):
                self.buffer.add(samples)
        self._last_loaded_round = self.round_num
        self.bc_trainer.set_buffer(self.buffer, self.round_num)

    def _read_set(self, number: int) -> Iterable[Samples]:
        path, left = self._set_file(number), self.sizes[number]
        try:
            with path.open("rb") as file:
                while left:
                    samples = Samples.read(file)
                    left -= samples.size
                    yield samples
        except (FileNotFoundError, EOFError, ValueError) as error:
            raise CrossnavError(f"{path} is missing or damaged; start a new run with --init.") from error

    def _oldest_set(self) -> int:
        """The first set of which the buffer keeps anything, once all are in it."""
        return int(np.searchsorted(np.cumsum(self.sizes), sum(self.sizes) - self.buffer.capacity, "right"))

    def _set_file(self, number: int) -> Path:
        return self.scratch_dir / f"set-{number:04d}.npy"

    def _tensors(self) -> dict[str, Tensor]:
        """The live weights and the optimizer's state, by name."""
        network, optimizer = self.bc_trainer.network, self.bc_trainer.optimizer
        return network.state_dict() | {
            f"{kind}/{name}": tensor
            for name, weight in network.named_parameters()
            for kind, tensor in optimizer.state.get(weight, {}).items()
        }
