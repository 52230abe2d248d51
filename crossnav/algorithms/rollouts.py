"""One job of DAgger's data collection. It needs no torch, so that workers start quickly."""

from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from crossnav.algorithms.samples import Samples, mirrored_labels
from crossnav.envs.backends import make_simulator
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.envs.truth import observations_for
from crossnav.errors import CrossnavError
from crossnav.evaluation.workers import give_way_to
from crossnav.perception.observation import mirrored
from crossnav.policies.labeller import Labeller
from crossnav.policies.student import Student
from crossnav.policies.views.wrappers import apply_wrappers, take_rows
from crossnav.robot.primitives import COUNT, PRIMITIVES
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
        easy_share: The chance to keep a state in which the student rightly repeats its last primitive.
        mirror: Whether half of the episodes are kept with left and right swapped, for a symmetric teacher.
        wrappers: The student's sensor model. What they show is kept, and is never mirrored.
        whole_episodes: Keep every step, for a student with a state.
    """

    settings: Settings
    episodes: int
    seed: int
    student: bytes | None = None
    beta: float = 1.0
    states_per_episode: int = LONGEST_EPISODE
    easy_share: float = 1.0
    mirror: bool = False
    wrappers: tuple[Any, ...] = ()
    whole_episodes: bool = False


def collect_in_background(trainer: int, teacher: Any, job: CollectionJob) -> Samples:
    """`collect` for the process `trainer`, which goes first because its work cannot be shared out."""
    give_way_to(trainer)
    return collect(teacher, job)


def collect(teacher: Any, job: CollectionJob) -> Samples:
    """Drive the job's episodes, and label the states visited on their clean observations."""
    rng, expert = np.random.default_rng(job.seed), Labeller(teacher)
    student, count = Student(job.student) if job.student else None, job.episodes if expert.batched else 1
    kept, mirrors = [], job.mirror and expert.symmetric and not job.wrappers
    with closing(make_simulator(job.settings, count)) as simulator:
        for _ in range(job.episodes // count):
            for index in range(count):
                # A very large body may fit through no scene of a kind. Its environment stays paused.
                with suppress(CrossnavError):
                    simulator.reset(index, int(rng.integers(1 << 40)))
            expert.begin(int(rng.integers(1 << 32)))
            episodes, observations, labels = _drive(job, simulator, expert, student, rng)
            swapped = (rng.random(count) < 0.5)[episodes] & mirrors
            for rows, is_mirrored in ((~swapped, False), (swapped, True)):
                if rows.any():
                    seen, verdicts = take_rows(observations, rows), _label_rows(labels, rows)
                    if is_mirrored:
                        seen, verdicts = mirrored(seen), mirrored_labels(verdicts)
                    kept.append(Samples.of(seen, verdicts, episodes[rows]))
    return Samples.joined(kept)


def _drive(
    job: CollectionJob,
    simulator: Simulator,
    expert: Labeller,
    student: Student | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Any, Any]:
    """The episode, the observation and the labels of each state that is kept, episode by episode."""
    pace, kept = _Pace(simulator, job.states_per_episode), []
    twist_mode = job.settings.action_mode == "twist"
    actions = simulator.batch.actions.copy() if twist_mode else simulator.batch.observed.previous.copy()
    commands = PRIMITIVES if twist_mode else np.arange(COUNT)
    sensors, seeds = np.empty(simulator.count, object), rng.integers(1 << 32, size=simulator.count)
    memories = np.zeros((simulator.count, student.state_size if student else 0), np.float32)
    for step in range(LONGEST_EPISODE):
        running = np.flatnonzero(~simulator.batch.states["paused"])
        if not len(running):
            break
        taught = rng.random(len(running)) < job.beta
        wanted = (rng.random(len(running)) < pace.shares[running]) | (step == 0) | job.whole_episodes
        seen, sensed = apply_wrappers(
            job.wrappers, simulator.observations(running), sensors[running] if step else None, seeds[running]
        )
        sensors[running] = sensed
        if student and (asked := ~taught | wanted).any():
            rows = running[asked]
            scores, memories[rows] = student.run(student.card.encoder(take_rows(seen, asked)), memories[rows])
            actions[rows] = student.actions(scores)
        asked = wanted | expert.needs_every_step
        if len(rows := running[taught & ~asked]):
            actions[rows] = commands[expert.best(observations_for(expert, simulator, rows, clean=True), rows)]
        if len(rows := running[asked]):
            taught, wanted = taught[asked], wanted[asked]
            observations = observations_for(expert, simulator, rows, clean=True)
            labels = expert.label(observations, rows)
            observations.pop("truth", None)
            observations = take_rows(seen, asked) if job.wrappers else observations
            if student and not (twist_mode or job.whole_episodes):
                is_easy = (actions[rows] == labels.best) & (labels.best == observations["previous"])
                wanted &= ~is_easy | (rng.random(len(rows)) < job.easy_share)
            actions[rows[taught]] = commands[labels.best[taught]]
            kept.append((rows[wanted], take_rows(observations, wanted), _label_rows(labels, wanted)))
        simulator.step(actions)
        reports = simulator.batch.reports
        simulator.pause(reports["terminated"] | reports["truncated"] | pace.update())
    simulator.pause(slice(None))
    if not kept:
        return np.empty(0, int), None, None
    indices, seen, verdicts = zip(*kept, strict=True)
    order = np.argsort(episodes := np.concatenate(indices), kind="stable")
    columns: list[Any] = [
        None if c[0] is None else np.concatenate(c)[order] for c in zip(*verdicts, strict=True)
    ]
    observations = {key: np.concatenate([part[key] for part in seen])[order] for key in seen[0]}
    return episodes[order], observations, Labels(*columns)


def _label_rows(labels: Labels, rows: np.ndarray) -> Labels:
    columns: list[Any] = [None if column is None else column[rows] for column in labels]
    return Labels(*columns)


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
