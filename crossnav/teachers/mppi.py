"""Model predictive path integral control (Williams and others, 2017), on the body's own motion model."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.errors import CrossnavError
from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, highest, load, maximum, store, where
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist
from crossnav.robot.primitives import PADDED, normalized_lanes, scale
from crossnav.teachers.baseline import (
    OBSTACLES,
    BaselineWeights,
    Obstacles,
    Sequences,
    Surroundings,
    add_step,
    begin_sequences,
    change_between,
    read_surroundings,
    stillness,
)
from crossnav.teachers.collision import REACTION_TIME, braking_slack

SAMPLES = 1024
STEPS = 20


class MppiWeights(BaselineWeights):
    """Found by benchmarks/tune.py."""

    horizon = 18.7
    reach = 2.49
    sweep = 0.0334
    margin = 0.856
    allowance = 0.615
    carrot = 5.48
    heading = 0.0808
    facing = 0.0524
    fade = 2.08
    sigma = 0.206
    clearance = 1.35
    blocked = 7.76
    progress = 1.12
    smooth = 0.033
    reverse = 0.0609
    sidestep = 0.0213
    idle = 0.0109
    temperature = 0.0157
    linear_noise = 1.32
    turn_noise = 0.351
    memory = 0.857
    meeting = 56.7
    nearness = 12.4
    personal_space = 0.14
    growth = 0.0796
    fading = 1.47
    crowd_horizon = 2.23


_SPARE_NOISE = 3 * SAMPLES
"""Each decision reads its noise from another stretch of one fixed table, so that episodes repeat."""
_STATE = 3 * STEPS + 1
"""The planned sequence, and where in the table the next noise begins."""


@lru_cache(1)
def _noise(memory: float) -> np.ndarray:
    """(STEPS, 3, samples) of unit variance, each step correlated with the one before."""
    noise = np.random.default_rng(0).standard_normal((STEPS, 3, SAMPLES + _SPARE_NOISE), np.float32)
    for step in range(1, STEPS):
        noise[step] = memory * noise[step - 1] + math.sqrt(1 - memory**2) * noise[step]
    return noise


@kernel
def _sample(
    w: MppiWeights, body: Body, plan: np.ndarray, noise: np.ndarray, offset: int, samples: np.ndarray
) -> None:
    """Perturb the plan. The first samples hold each primitive instead, which gets a poor plan unstuck."""
    slowest, side = -1 if body.max_reverse > 0 else 0, 1 if body.max_vy > 0 else 0
    for step in range(STEPS):
        for first in range(0, SAMPLES, LANES):
            if first < PADDED:
                vx, vy, yaw_rate = normalized_lanes(first)
            else:
                # Half of the samples refine the plan, and half explore.
                spread = 1.0 if first >= SAMPLES // 2 else 0.3
                vx = plan[step, 0] + spread * w.linear_noise * load(noise[step, 0], offset + first)
                vy = plan[step, 1] + spread * w.linear_noise * load(noise[step, 1], offset + first)
                yaw_rate = plan[step, 2] + spread * w.turn_noise * load(noise[step, 2], offset + first)
            store(samples[step, 0], first, clip(vx, slowest, 1))
            store(samples[step, 1], first, clip(vy, -side, side))
            store(samples[step, 2], first, clip(yaw_rate, -1, 1))


@inline
def _control(samples: np.ndarray, step: int, first: int) -> Twist:
    return Twist(load(samples[step, 0], first), load(samples[step, 1], first), load(samples[step, 2], first))


@kernel
def _score(
    w: MppiWeights,
    body: Body,
    around: Surroundings,
    obstacles: Obstacles,
    twist: np.ndarray,
    samples: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Each sample's cost; FAR for one that cannot stop in time after its first command."""
    for first in range(0, len(costs), LANES):
        sequences, before = begin_sequences(w, body, around, twist), _control(samples, 0, first)
        slack = braking_slack(
            body, around.check, obstacles.scan.points, twist, scale(body, before), around.reaction
        )
        idling = w.idle * stillness(before)
        for step in range(STEPS if highest(slack) >= 0 else 0):
            vx, vy, _ = control = _control(samples, step, first)
            sequences = add_step(w, body, around, obstacles, sequences, scale(body, control))
            change, before = change_between(before, control), control
            pose, now, best, least, total, time = sequences
            total += w.smooth * change + w.reverse * maximum(-vx, 0) + w.sidestep * abs(vy)
            sequences = Sequences(pose, now, best, least, total, time)
        cost = sequences.best + sequences.total * (1 / STEPS) + idling
        store(costs, first, where(slack < 0, FAR, cost))


@kernel
def _blend(w: MppiWeights, samples: np.ndarray, costs: np.ndarray, best: int, plan: np.ndarray) -> None:
    """The path integral: the samples' mean, weighted by exp(-cost / temperature)."""
    total = 0.0
    plan[:] = 0
    for sample in range(SAMPLES):
        excess = (costs[sample] - costs[best]) / w.temperature
        if excess < 12:
            weight = math.exp(-excess)
            total += weight
            for step in range(STEPS):
                for axis in range(3):
                    plan[step, axis] += weight * samples[step, axis, sample]
    for step in range(STEPS):
        for axis in range(3):
            plan[step, axis] /= total


@kernel
def _shift(plan: np.ndarray, steps: float) -> None:
    """Move the plan on by a number of its steps."""
    for step in range(STEPS):
        whole, part = min(step + int(steps), STEPS - 1), steps % 1
        for axis in range(3):
            plan[step, axis] = (1 - part) * plan[whole, axis] + part * plan[min(whole + 1, STEPS - 1), axis]


@allocating_kernel
def _plan(weights: np.ndarray, rows: ObservationArrays, noise: np.ndarray, states: np.ndarray) -> np.ndarray:
    actions, obstacles, w = np.empty((len(states), 3), np.float32), np.empty(1, OBSTACLES), weights[0]
    samples, costs = np.empty((STEPS, 3, SAMPLES), np.float32), np.empty(SAMPLES, np.float32)
    mean, mean_cost = np.empty((STEPS, 3, LANES), np.float32), np.empty(LANES, np.float32)
    for row in range(len(states)):
        body, twist, plan = rows.bodies[row], rows.twists[row], states[row, :-1].reshape(STEPS, 3)
        around = read_surroundings(w, rows, row, STEPS, obstacles[0])
        offset = int(states[row, -1]) % _SPARE_NOISE
        _sample(w, body, plan, noise, offset, samples)
        _score(w, body, around, obstacles[0], twist, samples, costs)
        best = int(costs.argmin())
        _blend(w, samples, costs, best, plan)
        # The mean of ways round both sides of an obstacle can run into it.
        for step, axis in np.ndindex(STEPS, 3):
            mean[step, axis] = plan[step, axis]
        _score(w, body, around, obstacles[0], twist, mean, mean_cost)
        for step, axis in np.ndindex(STEPS, 3):
            if not costs[best] < FAR:
                plan[step, axis] = 0
            elif mean_cost[0] > costs[best] + 3 * w.temperature:
                plan[step, axis] = samples[step, axis, best]
        actions[row, 0], actions[row, 1], actions[row, 2] = plan[0, 0], plan[0, 1], plan[0, 2]
        _shift(plan, REACTION_TIME / around.tick.duration)
        states[row, -1] = (offset + 1031) % _SPARE_NOISE
    return actions


class MPPI:
    """Refines one sequence of twists from decision to decision. Pass its state back, or it starts afresh."""

    def __init__(self) -> None:
        self.action_space, self.weights = action_space("twist"), MppiWeights.array()

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, np.ndarray]:
        rows = ObservationArrays.of(observation)
        shape = len(rows.bodies), _STATE
        states = np.zeros(shape, np.float32) if state is None else np.array(state, np.float32, order="C")
        if states.shape != shape:
            raise CrossnavError(f"state has the shape {states.shape}; give what predict returned, or None.")
        states[np.flatnonzero(episode_start)] = 0
        actions = _plan(self.weights, rows, _noise(float(self.weights["memory"][0])), states)
        return like(observation, actions), states
