"""Search a planner's weights on generated scenes: python benchmarks/tune.py teacher|dwa|mppi

An evolution strategy on the weights' logarithms. Each pair of opposite candidates drives one fresh episode,
so the search cannot fit any. It prints its mean, which is what the weights' class should hold. For the
teacher, these are the weights among moving things.
"""

import json
import math
import sys
from functools import cache
from pathlib import Path
from typing import Literal

import gymnasium as gym
import numpy as np
import tyro

from crossnav import Descriptor, load_policy
from crossnav.policies.loading import action_mode_of
from crossnav.robot.coverage import sample_descriptor

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.outside.crowd_drives import random_arena, random_plaza
from tests.outside.drives import run

PRESETS = [Descriptor.load(name) for name in ("go2", "go2", "b2", "jackal")]
FIRST_SEED = 1_000_000
CONTACT, TIMEOUT, SLOWNESS, NEAR_MISS = 1.0, 0.7, 0.05, 0.3
"""An episode's loss: a failure; or its time, over that at full speed, and how near a person came."""
SCENES = {
    "teacher": ("random-crowds", "random-crowds", "plaza", "random-crowds", "arena"),
    "dwa": ("random-crowds", "random", "random-crowds", "random-hard"),
}
SCENES["mppi"] = SCENES["dwa"]
CROWD_BASE = (
    "switch", "stop", "reverse", "first_best", "forget", "progress", "terminal", "clearance",
    "later_clearance", "sigma", "smooth", "turning", "slowdown", "pull",
)  # fmt: skip


def draw_body(rng):
    return PRESETS[rng.integers(len(PRESETS))] if rng.random() < 0.8 else sample_descriptor(rng)


@cache
def environment(scene, action_mode):
    return gym.make(
        "CrossEmbodimentNav-v0", descriptor=draw_body, scene=scene, action_mode=action_mode
    ).unwrapped


def arrival_loss(time, usual, clearance):
    return SLOWNESS * min(time / usual, 5) + NEAR_MISS * math.exp(-clearance / 0.08)


def loss(policy, scene, seed):
    if scene in ("plaza", "arena"):
        drive = random_arena(seed) if scene == "arena" else random_plaza(seed, legs=seed % 4 == 0)
        outcome, usual = run(drive, policy), math.dist(drive.start[:2], drive.goal) / drive.body.max_vx
        if outcome.end == "arrived":
            return arrival_loss(outcome.time, usual, outcome.clearance)
        return TIMEOUT if outcome.end == "timeout" else CONTACT
    env, state, clearance = environment(scene, action_mode_of(policy)), None, math.inf
    observation, ended, late = env.reset(seed=seed)[0], False, False
    while not (ended or late):
        action, state = policy.predict(observation, state)
        observation, _, ended, late, info = env.step(action)
        clearance = min(clearance, env.simulator.batch.reports["person_clearance"][0])
    if info["is_success"]:
        return arrival_loss(info["time"], env.episode.task.length / env.episode.body["max_vx"], clearance)
    return TIMEOUT if late else CONTACT


def tuned_fields(name, policy):
    """Each weight's own one-element array."""
    if name != "teacher":
        return {field: policy.weights[field] for field in policy.weights.dtype.names}
    weights = policy.crowd_weights[:1]
    own = {field: weights[field] for field in weights.dtype.names if field not in ("base", "width", "stall")}
    return own | {field: weights["base"][field] for field in CROWD_BASE}


def main(
    name: tyro.conf.Positional[Literal["teacher", "dwa", "mppi"]],
    generations: int = 30,
    pairs: int = 200,
    spread: float = 0.35,
    step: float = 0.1,
    seed: int = 1,
    start: str = "{}",
):
    """Improve the weights, from their present values or from those in the JSON `start`.

    Args:
        step: How far a generation moves a weight's logarithm, per standard error of its slope.
    """
    policy, rng = load_policy(name), np.random.default_rng(seed)
    fields = tuned_fields(name, policy)
    first = {field: json.loads(start).get(field, array[0]) for field, array in fields.items()}

    def weights(point):
        # A correlation stays under 1.
        return {
            k: v ** math.exp(-x) if k == "memory" else v * math.exp(x)
            for (k, v), x in zip(first.items(), point, strict=True)
        }

    def loss_at(point, episode):
        for field, value in weights(point).items():
            fields[field][0] = value
        return loss(policy, SCENES[name][episode % len(SCENES[name])], episode)

    mean = np.zeros(len(fields))
    for generation in range(generations):
        offsets, episode = rng.normal(size=(pairs, len(mean))), seed * FIRST_SEED + generation * pairs
        losses = np.array(
            [
                [loss_at(mean + side * spread * x, episode + i) for side in (1, -1)]
                for i, x in enumerate(offsets)
            ]
        )
        differences = losses[:, 0] - losses[:, 1]
        mean -= step * differences @ offsets / np.linalg.norm(differences)
        figures = f"{generation}: loss {losses.mean():.3f}, failed {np.mean(losses >= TIMEOUT):.1%}"
        rounded = {field: float(f"{value:.3g}") for field, value in weights(mean).items()}
        print(figures, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
