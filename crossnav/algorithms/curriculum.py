"""The bodies, scenes, guidance and faults that rollouts draw. No evaluation scene is among them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossnav.algorithms.config import Config
from crossnav.algorithms.rollouts import CollectionJob
from crossnav.envs.settings import BASE_FAULTS, Settings
from crossnav.evaluation.conditions import load_robot
from crossnav.policies.card import BodyRange, quantities, whole_range
from crossnav.robot.body import FIELDS
from crossnav.robot.coverage import sample_descriptor
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fields import BOUNDS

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
    "turn_error": (0.1, 0.5),
    "weak_brakes": (0.08, 0.4),
    "skid": (0.05, 0.15),
}
"""The share of jobs that have each fault, and its greatest strength."""
SPREAD = 1.15
HELD_OUT_SPREAD = 1.25
"""A body has another's size if its length and its width are both within this factor."""
_VARIED = [name for name in FIELDS if not name.startswith("sensor_") and name not in ("height", "fov")]


@dataclass(frozen=True)
class Bodies:
    """Draws from the whole trained range, or `around` one body; never one of the size of `held_out`.

    Attributes:
        spread: The greatest factor by which a field differs from that of `around`.
    """

    around: Descriptor | None = None
    held_out: Descriptor | None = None
    spread: float = SPREAD

    def __call__(self, rng: np.random.Generator) -> Descriptor:
        if self.around:
            return _near(self.around, self.spread, rng)
        while True:
            body = sample_descriptor(rng)
            if not (self.held_out and same_size(body, self.held_out)):
                return body

    @property
    def source(self) -> "Descriptor | Bodies":
        """What the environment takes as its `descriptor`."""
        return self.around if self.around and self.spread == 1 else self

    @property
    def trained_range(self) -> BodyRange:
        if not self.around:
            return whole_range()
        centre = {name: float(values[0]) for name, values in quantities(self.around.to_vector()).items()}
        # A ramp is the ratio of two fields, which vary apart.
        factors = {name: self.spread ** (1 if name in FIELDS else 2) for name in centre}
        spans = {name: (value / factors[name], value * factors[name]) for name, value in centre.items()}
        # A wider view changes only how much of the ranges is remembered.
        return spans | {"fov": (centre["fov"], whole_range()["fov"][1])}


def same_size(one: Descriptor, other: Descriptor) -> bool:
    ratios = (one.front + one.rear) / (other.front + other.rear), one.half_width / other.half_width
    return all(1 / HELD_OUT_SPREAD <= ratio <= HELD_OUT_SPREAD for ratio in ratios)


def _near(centre: Descriptor, spread: float, rng: np.random.Generator) -> Descriptor:
    driven = centre.to_body()
    values: dict[str, Any] = {"footprint": None}
    for name in _VARIED:
        values[name] = float(np.clip(driven[name] * spread ** rng.uniform(-1, 1), *BOUNDS[name]))
    roundest = min(values["half_width"], (values["front"] + values["rear"]) / 2)
    values["corner_radius"] = min(values["corner_radius"], roundest)
    if centre.max_range < 2 * centre.turning_radius:  # A larger body must not outgrow its lidar.
        values["max_range"] = centre.max_range * spread
    return dataclasses.replace(centre, **values)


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
        drawn |= dict.fromkeys(BASE_FAULTS if config.backend != "kinematic" else (), 0.0)
        settings = Settings(bodies, action_mode=config.architecture.head, backend=config.backend, **drawn)
        episodes, seed = min(EPISODES_PER_JOB, config.episodes - first), int(rng.integers(1 << 62))
        jobs.append(
            CollectionJob(settings, episodes, seed, student, beta, config.states_per_episode, config.mirror)
        )
    return jobs
