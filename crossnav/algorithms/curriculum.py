"""The bodies, scenes, guidance and faults that rollouts draw. No evaluation scene is among them."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossnav.algorithms.config import Config
from crossnav.algorithms.rollouts import CollectionJob
from crossnav.envs.settings import BASE_FAULTS, FAULT_LIMITS, GUIDANCES, Settings
from crossnav.errors import CrossnavError, require_choice
from crossnav.evaluation.conditions import load_robot
from crossnav.files import fold_key, parse_number
from crossnav.policies.card import BodyRange, quantities, whole_range
from crossnav.robot.body import FIELDS
from crossnav.robot.coverage import sample_training_body
from crossnav.robot.descriptor import Descriptor
from crossnav.robot.fields import BOUNDS
from crossnav.worlds.scenes import load_scene

EPISODES_PER_JOB = 16
"""The same for any number of workers, so that the data is too."""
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
            body = sample_training_body(rng)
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


def check_mixes(config: Config) -> None:
    """Refuse a scene, guidance, rate or fault that no rollout could use, whatever its weight."""
    for source, _ in config.scenes:
        if suites := load_scene(source).suites:
            raise CrossnavError(
                f"scenes has {suites[0]}, on which policies are evaluated; train on random, or on your own."
            )
    for guidance, _ in config.guidances:
        require_choice("guidances", str(guidance).lower(), GUIDANCES)
    for rate, _ in config.rates:
        Settings(control_hz=parse_number("rates", rate), **{name: most for name, most, _ in _faults(config)})


def _faults(config: Config) -> Iterator[tuple[str, Any, float]]:
    """The name, the greatest strength and the share of each."""
    for text, share in config.faults:
        name, colon, greatest = str(text).partition(":")
        require_choice("faults", name := fold_key(name), FAULT_LIMITS)
        if not colon or share > 1:
            raise CrossnavError(
                f"faults has {text}={share:g}; write {name}:GREATEST=SHARE, with a share up to 1."
            )
        if config.backend == "kinematic" or name not in BASE_FAULTS:
            yield name, parse_number(f"faults: {name}", greatest, 0, FAULT_LIMITS[name]), share


def draw_settings(config: Config, rng: np.random.Generator) -> Settings:
    """One job's share of the training mix."""
    return Settings(
        bodies_of(config).source,
        config.scenes.draw(rng),
        control_hz=float(config.rates.draw(rng)),
        guidance=config.guidances.draw(rng).lower(),
        action_mode=config.architecture.head,
        backend=config.backend,
        **{name: rng.uniform(0, most) * (rng.random() < share) for name, most, share in _faults(config)},
    )


def plan_collection(config: Config, number: int, student: bytes | None, beta: float) -> list[CollectionJob]:
    """The jobs that collect the run's `number`-th set of episodes."""
    rng = np.random.default_rng([config.seed, number, 1])
    return [
        CollectionJob(
            draw_settings(config, rng),
            min(EPISODES_PER_JOB, config.episodes - first),
            int(rng.integers(1 << 62)),
            student,
            beta,
            config.states_per_episode,
            config.easy_share,
            config.mirror,
            config.wrappers.choices,
        )
        for first in range(0, config.episodes, EPISODES_PER_JOB)
    ]
