"""The mix of scenes, guidance and faults that rollouts are driven in. No evaluation scene is among them."""

from typing import Any

import numpy as np

from crossnav.algorithms.bodies import SPREAD, Bodies
from crossnav.algorithms.config import Config
from crossnav.algorithms.rollouts import CollectionJob
from crossnav.envs.settings import Settings
from crossnav.evaluation.conditions import load_robot

EPISODES_PER_JOB = 32
"""The same for any number of workers, so that the data is too."""
_CHOICES: dict[str, dict[Any, float]] = {
    "scene": {"random": 0.85, "random-hard": 0.15},
    "guidance": {"map": 0.77, "scans": 0.15, "none": 0.08},
    "control_hz": {10: 0.9, 25: 0.1},
}
_FAULTS = {
    "dropout": (0.25, 0.12),
    "range_noise": (0.15, 0.03),
    "spurious": (0.05, 0.01),
    "blocked_sector": (0.05, 1.0),
    "odometry_drift": (0.1, 0.05),
    "delay": (0.1, 0.2),
}
"""The share of jobs that have each fault, and its greatest strength."""


def bodies_of(config: Config) -> Bodies:
    around, held_out = (load_robot(text) if text else None for text in (config.robot, config.hold_out))
    # A physics back end has a model of one robot.
    return Bodies(around, held_out, SPREAD if config.backend == "kinematic" else 1)


def plan_collection(config: Config, number: int, student: bytes | None, beta: float) -> list[CollectionJob]:
    """The jobs that collect the run's `number`-th set of episodes."""
    rng, bodies, jobs = np.random.default_rng([config.seed, number, 1]), bodies_of(config).source, []
    for first in range(0, config.episodes, EPISODES_PER_JOB):
        drawn: dict[str, Any] = {
            name: list(shares)[rng.choice(len(shares), p=list(shares.values()))]
            for name, shares in _CHOICES.items()
        }
        for name, (share, greatest) in _FAULTS.items():
            drawn[name] = rng.uniform(0, greatest) * (rng.random() < share)
        settings = Settings(bodies, action_mode=config.architecture.head, backend=config.backend, **drawn)
        episodes, seed = min(EPISODES_PER_JOB, config.episodes - first), int(rng.integers(1 << 62))
        jobs.append(
            CollectionJob(settings, episodes, seed, student, beta, config.states_per_episode, config.mirror)
        )
    return jobs
