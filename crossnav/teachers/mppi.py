"""Model predictive path integral control (Williams and others, 2017), on the body's own motion model."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from crossnav.envs.spaces import Observation, action_space
from crossnav.errors import CrossnavError
from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import Record, allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, highest, load, maximum, minimum, splat, store, where
from crossnav.perception.points import Points
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist, origin_lanes, twist_lanes
from crossnav.robot.primitives import PADDED, normalized_lanes, scale
from crossnav.teachers.baseline import (
    PERIOD,
    WORKSPACE,
    Surroundings,
    checked_step,
    closeness,
    goal_cost,
    stopping_slack,
    survey,
)
from crossnav.teachers.expert import Rows, as_rows, like
from crossnav.teachers.weights import as_weights

SAMPLES = 1024
STEPS = 20
TUNED = {
    "horizon": 9.79,
    "reach": 2.09,
    "sweep": 0.0554,
    "margin": 0.831,
    "allowance": 0.5,
    "carrot": 5.57,
    "heading": 0.107,
    "facing": 0.039,
    "fade": 2.61,
    "sigma": 0.277,
    "clearance": 1.68,
    "blocked": 5.39,
    "progress": 0.888,
    "smooth": 0.0356,
    "reverse": 0.0658,
    "sidestep": 0.0159,
    "idle": 0.00776,
    "temperature": 0.0152,
    "linear_noise": 0.966,
    "turn_noise": 0.299,
    "memory": 0.914,
}
"""Found by benchmarks/tune_baselines.py."""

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
    w: Record, body: Body, plan: np.ndarray, noise: np.ndarray, offset: int, samples: np.ndarray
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


@inline
def _cost(
    w: Record,
    body: Body,
    around: Surroundings,
    points: Points,
    twist: np.ndarray,
    samples: np.ndarray,
    first: int,
) -> Lanes:
    """Sixteen sequences' cost. One that touches the scan gains no more, and pays for each step left."""
    pose, now = origin_lanes(), twist_lanes(twist[0], twist[1], twist[2])
    best, slack, total = goal_cost(w, body, around, pose), splat(FAR), splat(0)
    before = _control(samples, 0, first)
    stillness = 1 - minimum(3 * (abs(before.vx) + abs(before.vy) + abs(before.yaw_rate)), 1)
    for step in range(STEPS):
        vx, vy, yaw_rate = control = _control(samples, step, first)
        pose, now, clearance, spare = checked_step(
            w, around, points, pose, now, scale(body, control), around.tick
        )
        slack = minimum(slack, spare)
        best = where(slack < 0, best, minimum(best, goal_cost(w, body, around, pose)))
        change = abs(vx - before.vx) + abs(vy - before.vy) + abs(yaw_rate - before.yaw_rate)
        total += w.progress * best + where(
            slack < 0, w.blocked + w.clearance, w.clearance * closeness(w, clearance)
        )
        total += w.smooth * change + w.reverse * maximum(-vx, 0) + w.sidestep * abs(vy)
        before = control
    return best + total * (1 / STEPS) + w.idle * stillness


@kernel
def _score(
    w: Record,
    body: Body,
    around: Surroundings,
    points: Points,
    twist: np.ndarray,
    samples: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Each sample's cost; FAR for one that cannot stop in time after its first command."""
    for first in range(0, len(costs), LANES):
        slack = stopping_slack(w, body, around, points, twist, scale(body, _control(samples, 0, first)))
        cost = _cost(w, body, around, points, twist, samples, first) if highest(slack) >= 0 else splat(FAR)
        store(costs, first, where(slack < 0, FAR, cost))


@kernel
def _blend(w: Record, samples: np.ndarray, costs: np.ndarray, best: int, plan: np.ndarray) -> None:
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
def _plan(weights: np.ndarray, rows: Rows, noise: np.ndarray, states: np.ndarray) -> np.ndarray:
    actions, spaces, w = np.empty((len(states), 3), np.float32), np.empty(1, WORKSPACE), weights[0]
    samples, costs = np.empty((STEPS, 3, SAMPLES), np.float32), np.empty(SAMPLES, np.float32)
    mean, mean_cost = np.empty((STEPS, 3, LANES), np.float32), np.empty(LANES, np.float32)
    for row in range(len(states)):
        body, twist, plan = rows.bodies[row], rows.twists[row], states[row, :-1].reshape(STEPS, 3)
        around = survey(w, body, rows.ranges[row], rows.goals[row], STEPS, spaces[0])
        offset = int(states[row, -1]) % _SPARE_NOISE
        _sample(w, body, plan, noise, offset, samples)
        _score(w, body, around, spaces[0].points, twist, samples, costs)
        best = int(costs.argmin())
        _blend(w, samples, costs, best, plan)
        # The mean of ways round both sides of an obstacle can run into it.
        for step, axis in np.ndindex(STEPS, 3):
            mean[step, axis] = plan[step, axis]
        _score(w, body, around, spaces[0].points, twist, mean, mean_cost)
        for step, axis in np.ndindex(STEPS, 3):
            if not costs[best] < FAR:
                plan[step, axis] = 0
            elif mean_cost[0] > costs[best] + 3 * w.temperature:
                plan[step, axis] = samples[step, axis, best]
        actions[row, 0], actions[row, 1], actions[row, 2] = plan[0, 0], plan[0, 1], plan[0, 2]
        _shift(plan, PERIOD / around.tick.duration)
        states[row, -1] = (offset + 1031) % _SPARE_NOISE
    return actions


class MPPI:
    """Refines one sequence of twists from decision to decision. Pass its state back, or it starts afresh."""

    def __init__(self) -> None:
        self.action_space, self.weights = action_space("twist"), as_weights(TUNED)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, np.ndarray]:
        rows = as_rows(observation)
        shape = len(rows.bodies), _STATE
        states = np.zeros(shape, np.float32) if state is None else np.array(state, np.float32, order="C")
        if states.shape != shape:
            raise CrossnavError(f"state has the shape {states.shape}; give what predict returned, or None.")
        states[np.flatnonzero(episode_start)] = 0
        actions = _plan(self.weights, rows, _noise(float(self.weights["memory"][0])), states)
        return like(observation, actions), states
