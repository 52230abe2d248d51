"""Collisions behind the shield, and what it costs a good policy: python benchmarks/shield.py --help

Static generated worlds, a random body and field of view per episode, 10% dropout and 50 ms of delay.
"""

import dataclasses
import math
import time
from typing import Any

import numpy as np
import tyro

from crossnav import PRIMITIVES, Descriptor, load_policy
from crossnav.envs.settings import Settings
from crossnav.envs.simulator import Simulator
from crossnav.envs.spaces import action_space
from crossnav.perception.observation import Observation
from crossnav.policies.adapters import take_rows
from crossnav.policies.shielded import Shielded
from crossnav.robot.coverage import sample_descriptor

LANES = 100


class Rammer:
    """Holds a full-speed primitive for about two seconds, then picks another."""

    action_space = action_space("primitive")
    full_speed = np.flatnonzero((np.abs(PRIMITIVES).max(axis=1) == 1) | (PRIMITIVES[:, 0] < -0.5))

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)

    def predict(self, observation: Observation, state: Any = None, **_: Any) -> tuple[np.ndarray, np.ndarray]:
        drawn = self.rng.choice(self.full_speed, len(observation["goal"]))
        held = drawn if state is None else np.where(self.rng.random(len(drawn)) < 0.05, drawn, state)
        return held, held


def random_body(rng: np.random.Generator) -> Descriptor:
    """A body from the trained range, with a partial view more often than in training."""
    body = sample_descriptor(rng)
    return dataclasses.replace(body, fov=rng.uniform(math.pi, 2 * math.pi)) if rng.random() < 0.4 else body


def drive(policy: Any, simulator: Simulator, seeds: range) -> np.ndarray:
    """The last report of each seed's episode."""
    for row, seed in enumerate(seeds):
        simulator.reset(row, seed)
    rows, state, actions = np.arange(len(seeds)), None, np.zeros(simulator.count, np.int64)
    starts = np.ones(len(rows), bool)
    while len(rows):
        actions[rows], state = policy.predict(simulator.observations(rows), state, episode_start=starts)
        simulator.step(actions)
        reports = simulator.batch.reports
        if (ended := (reports["terminated"] | reports["truncated"])[rows]).any():
            simulator.pause(rows[ended])
            rows, state = rows[~ended], take_rows(state, ~ended)
        starts = np.zeros(len(rows), bool)
    return reports[: len(seeds)].copy()


def main(
    policies: tuple[str, ...] = ("random", "rammer", "student"),
    episodes: int = 10_000,
    seed: int = 0,
    bare: bool = False,
    control_hz: float = 10,
) -> None:
    """Print a row for each policy behind the shield.

    Args:
        policies: "rammer", or whatever `load_policy` takes.
        bare: Also drive the same episodes without the shield.
    """
    settings = Settings(random_body, dropout=0.1, delay=0.05, people=0, control_hz=control_hz)
    simulator, seeds = Simulator(settings, LANES), range(seed, seed + episodes)
    for name in policies:
        for is_shielded in (True, False) if bare else (True,):
            policy = Rammer(seed) if name == "rammer" else load_policy(name)
            policy, began = Shielded(policy, control_hz) if is_shielded else policy, time.process_time()
            batches = [seeds[first : first + LANES] for first in range(0, episodes, LANES)]
            reports = np.concatenate([drive(policy, simulator, batch) for batch in batches])
            collided = np.array(seeds)[reports["collided"]]
            share = (
                f"stepped in {policy.interventions / policy.decisions:.1%}" if is_shielded else "no shield"
            )
            print(
                f"{name}, {share}: {episodes} episodes, {reports['time'].sum() / 3600:.1f} h driven, "
                f"success {reports['is_success'].mean():.2%}, {len(collided)} collisions "
                f"(seeds {collided[:12].tolist()}), {time.process_time() - began:.0f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
