"""One job of DAgger's data collection. It needs no torch, so that workers start quickly."""

from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from crossnav.algorithms.experts import Labeller
from crossnav.algorithms.samples import Samples, mirrored_labels
from crossnav.envs.backends import make_simulator
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.envs.truth import observations_for
from crossnav.errors import CrossnavError
from crossnav.evaluation.workers import give_way_to
from crossnav.perception.observation import Observation, mirrored
from crossnav.policies.features import Encoder, load_encoder
from crossnav.policies.student import Student
from crossnav.robot.primitives import PRIMITIVES
from crossnav.teachers.expert import Labels

LONGEST_EPISODE = 600
"""In steps."""
_PROGRESS = 0.1
"""An episode stalls while it comes no nearer to its goal by this many metres."""
_STALL_SHARE = 0.2
_PATIENCE = 3.0
"""A stalled episode is thinned after the time of a quarter turn and half a metre, and cut after this many."""


class CollectionJob(NamedTuple):
    """Episodes that run side by side.

    Attributes:
        student: The content of a policy.onnx; None if the teacher always drives.
        beta: The teacher's chance of driving at each step.
        states_per_episode: Longer episodes are thinned to about this many labelled states.
        mirror: Whether each state is also kept with left and right swapped.
        encoder: That of the network in training. Default: a new one of the default form.
    """

    settings: Settings
    episodes: int
    seed: int
    student: bytes | None = None
    beta: float = 1.0
    states_per_episode: int = LONGEST_EPISODE
    mirror: bool = False
    encoder: Encoder | None = None


def collect_in_background(trainer: int, teacher: Any, job: CollectionJob) -> Samples:
    """`collect` for the process `trainer`, which goes first because its work cannot be shared out."""
    give_way_to(trainer)
    return collect(teacher, job)


def collect(teacher: Any, job: CollectionJob) -> Samples:
    """Drive the job's episodes, and label the states visited on their clean observations."""
    rng, expert = np.random.default_rng(job.seed), Labeller(teacher)
    student, count = Student(job.student) if job.student else None, job.episodes if expert.batched else 1
    kept = []
    with closing(make_simulator(job.settings, count)) as simulator:
        for _ in range(job.episodes // count):
            for index in range(count):
                # A very large body may fit through no scene of a kind. Its environment stays paused.
                with suppress(CrossnavError):
                    simulator.reset(index, int(rng.integers(1 << 40)))
            expert.begin(int(rng.integers(1 << 32)))
            kept += _drive(job, simulator, expert, student, rng)
    if not kept:
        return Samples.empty(0)
    seen, verdicts = zip(*kept, strict=True)
    observations = {key: np.concatenate([part[key] for part in seen]) for key in seen[0]}
    columns: list[Any] = [None if c[0] is None else np.concatenate(c) for c in zip(*verdicts, strict=True)]
    labels = Labels(*columns)
    sides = [(observations, labels), (mirrored(observations), mirrored_labels(labels))][: 1 + job.mirror]
    return Samples.joined([Samples.of(*side, job.encoder or load_encoder()) for side in sides])


def _drive(
    job: CollectionJob,
    simulator: Simulator,
    expert: Labeller,
    student: Student | None,
    rng: np.random.Generator,
) -> list[tuple[Observation, Labels]]:
    pace, kept = _Pace(simulator, job.states_per_episode), []
    twist_mode = job.settings.action_mode == "twist"
    actions = simulator.batch.actions.copy() if twist_mode else simulator.batch.observed.previous.copy()
    for step in range(LONGEST_EPISODE):
        running = np.flatnonzero(~simulator.batch.states["paused"])
        if not len(running):
            break
        taught = rng.random(len(running)) < job.beta
        wanted = (rng.random(len(running)) < pace.shares[running]) | (step == 0)
        asked = taught | wanted | expert.needs_every_step
        if asked.any():
            observations = observations_for(expert, simulator, running[asked], clean=True)
            labels = expert.label(observations, running[asked])
            observations.pop("truth", None)
            actions[running[asked]] = PRIMITIVES[labels.best] if twist_mode else labels.best
            kept.append(_rows(observations, labels, wanted[asked]))
        if student and not taught.all():
            driven = running[~taught]
            actions[driven] = student.actions(
                student.run(student.card.encoder(simulator.observations(driven)))
            )
        simulator.step(actions)
        reports = simulator.batch.reports
        simulator.pause(reports["terminated"] | reports["truncated"] | pace.update())
    simulator.pause(slice(None))
    return kept


def _rows(observations: Observation, labels: Labels, rows: np.ndarray) -> tuple[Observation, Labels]:
    columns: list[Any] = [None if column is None else column[rows] for column in labels]
    return {key: value[rows] for key, value in observations.items()}, Labels(*columns)


class _Pace:
    """Keeps slow bodies and stalls from flooding the data.

    Attributes:
        shares: Each episode's chance that its present state is kept.
    """

    def __init__(self, simulator: Simulator, states_per_episode: int) -> None:
        self._simulator, bodies, rate = (
            simulator,
            simulator.batch.observed.bodies,
            simulator.settings.control_hz,
        )
        speed, turning = np.maximum(bodies["max_vx"], 1e-3), np.maximum(bodies["max_yaw_rate"], 1e-3)
        steps = np.minimum(simulator.batch.states["progress"]["remaining"] / speed * rate, LONGEST_EPISODE)
        self.shares = self._usual = np.minimum(states_per_episode / np.maximum(steps, 1), 1)
        self._allowed = rate * (1 + np.pi / 2 / turning + 0.5 / speed)
        self._gained, self._stalled = np.zeros(simulator.count), np.zeros(simulator.count)

    def update(self) -> np.ndarray:
        """After a step: which episodes to cut."""
        self._gained += self._simulator.batch.reports["reward_progress"]
        advanced = self._gained > _PROGRESS
        self._gained[advanced] = 0
        self._stalled = np.where(advanced, 0, self._stalled + 1)
        self.shares = np.where(self._stalled > self._allowed, _STALL_SHARE, 1) * self._usual
        return self._stalled > _PATIENCE * self._allowed
