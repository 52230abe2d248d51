"""Behaviour cloning on the buffer, with the distillation loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from imitation.algorithms import bc
from imitation.util.logger import HierarchicalLogger
from torch import Tensor

from crossnav.algorithms.buffer import Batches, Buffer
from crossnav.algorithms.config import Config
from crossnav.algorithms.losses import DistillationLoss, Terms
from crossnav.algorithms.optimizer import Muon, prefers_bfloat16, rate_at
from crossnav.algorithms.samples import Targets
from crossnav.policies.film import FiLMPolicy

LOG_INTERVAL = 100
_EAGER_STEPS = 3
"""CUDA's libraries set themselves up in these, which a graph cannot record."""


class _StepLogger(bc.BCLogger):
    """Logs by the run's gradient step, which goes on across rounds and resumptions."""

    step = 0

    def log_batch(self, _batch: int, _size: int, _seen: int, terms: Any, _rollouts: Any) -> None:
        for name, value in terms._asdict().items():
            self._logger.record(f"bc/{name}", value.item())
        self._logger.dump(self.step)


class DistillationBC(bc.BC):
    """imitation's BC with soft targets, the consistency loss, and a schedule that spans all rounds.

    Args:
        cuda_graph: On a GPU, replay each step as one graph. Its hundreds of small kernels would otherwise
            take longer to launch than to run.
    """

    optimizer: Muon

    def __init__(
        self,
        policy: FiLMPolicy,
        config: Config,
        logger: HierarchicalLogger,
        device: torch.device,
        cuda_graph: bool = True,
    ) -> None:
        super().__init__(
            observation_space=policy.observation_space,
            action_space=policy.action_space,
            rng=np.random.default_rng(config.seed),
            policy=policy,
            batch_size=config.batch_size,
            optimizer_cls=Muon,
            optimizer_kwargs={"lr": config.learning_rate, "decay": config.weight_decay},
            device=device,
            custom_logger=logger,
        )
        self.config, self.network = config, policy.network
        self._bc_logger = self._step_logger = _StepLogger(logger)
        self.loss_calculator = self._terms  # type: ignore[assignment]
        self._loss = DistillationLoss(
            temperature=config.temperature,
            softness=config.softness,
            consistency_weight=config.consistency_weight,
            perturbed_rows=config.perturbed_rows,
            perturbed_weight=config.perturbed_weight,
            regret_weight=config.regret_weight,
            regret_temperature=config.regret_temperature,
            expected_regret_weight=config.expected_regret_weight,
        ).to(device)
        is_ours = self.network.architecture is not None
        self._in_bfloat16 = is_ours and prefers_bfloat16(device)
        self._uses_graph = is_ours and cuda_graph and device.type == "cuda"
        self._graph: tuple[torch.cuda.CUDAGraph, dict[str, Tensor], Terms] | None = None
        self._totals = torch.zeros(len(Terms._fields), device=device)
        self._steps = range(0)

    def set_buffer(self, buffer: Buffer, round_num: int) -> None:
        """Make the next `train` that of this round."""
        self._steps = range(round_num * self.config.steps, (round_num + 1) * self.config.steps)
        self._buffer = buffer
        self._demo_data_loader = Batches(buffer, self.config, self._steps)  # type: ignore[assignment]

    def train(self, *, on_batch_end: Callable[[], Any] | None = None, **_: Any) -> None:  # type: ignore[override]
        """Take the round's gradient steps."""

        def advance() -> None:
            self._go_to(self._step_logger.step + 1)
            if on_batch_end:
                on_batch_end()

        self._go_to(self._steps.start)
        torch.manual_seed(self.config.seed + self._steps.start)  # A user's module may draw numbers.
        self._totals.zero_()
        self.policy.set_training_mode(True)
        if self._uses_graph:
            self._train_by_graph(advance)
        else:
            super().train(n_epochs=1, on_batch_end=advance, log_interval=LOG_INTERVAL, progress_bar=False)

    def means(self) -> dict[str, float]:
        """Each of the `Terms` over the last `train`."""
        return dict(zip(Terms._fields, (self._totals / len(self._steps)).tolist(), strict=True))

    def _go_to(self, step: int) -> None:
        self._step_logger.step, config = step, self.config
        self.optimizer.rate.fill_(config.learning_rate * rate_at((step + 1) / (config.rounds * config.steps)))

    def _terms(self, _policy: Any, inputs: Tensor, targets: Tensor) -> Terms:
        with torch.autocast("cpu", enabled=self._in_bfloat16):
            is_recurrent = self.network.state_size > 0
            scores = (
                self._unrolled(inputs)
                if is_recurrent
                else self.network.scores_of(*self._buffer.split(inputs))
            )
        terms = self._loss(scores.float(), Targets(*targets.float().unbind(1)))
        self._totals += torch.stack(terms).detach()
        return terms

    def _unrolled(self, inputs: Tensor) -> Tensor:
        """The scores along runs of steps. The state begins at zero, and again with each episode."""
        runs, size = inputs.reshape(-1, self.config.sequence_length, inputs.shape[1]), self.network.state_size
        state, scores = inputs.new_zeros(len(runs), size), []
        for step in runs.unbind(1):
            output = self.network.scores_of(*self._buffer.split(step), state * (1 - step[:, -1:]))
            state = output[:, -size:]
            scores.append(output[:, :-size])
        return torch.stack(scores, 1).flatten(0, 1)

    def _whole_step(self, batch: dict[str, Tensor]) -> Terms:
        self.optimizer.zero_grad()
        terms = self._terms(self.policy, batch["obs"], batch["acts"])
        terms.loss.backward()
        self.optimizer.step()
        return Terms(*(term.detach() for term in terms))

    def _train_by_graph(self, advance: Callable[[], None]) -> None:
        batches: Any = self._demo_data_loader
        for count, batch in enumerate(batches):
            if self._graph is None:
                terms = self._prepare_graph(batch, count)
            else:
                graph, held, terms = self._graph
                for key, part in held.items():
                    part.copy_(batch[key])
                graph.replay()
            if count % LOG_INTERVAL == 0:
                self._step_logger.log_batch(count, 0, 0, terms, {})
            advance()

    def _prepare_graph(self, batch: dict[str, Tensor], count: int) -> Terms:
        """Take a step on a side stream, as recording requires, and record the graph after a few of those."""
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            terms = self._whole_step(batch)
        torch.cuda.synchronize()
        if count + 1 >= _EAGER_STEPS:
            graph = torch.cuda.CUDAGraph()
            self.optimizer.zero_grad()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self._graph = graph, batch, self._whole_step(batch)
        return terms
