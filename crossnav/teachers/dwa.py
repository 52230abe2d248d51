"""The dynamic window approach (Fox, Burgard and Thrun, 1997), with a rectangular body and sidesteps."""

from typing import Any

import numpy as np

from crossnav.envs.spaces import Observation, action_space
from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import Record, allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, bits, first_bit, lane, load, lowest, minimum, splat, where
from crossnav.perception.points import Points
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist, origin_lanes, twist_lanes
from crossnav.robot.primitives import scale
from crossnav.teachers.baseline import (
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

STEPS = 14
TUNED = {
    "horizon": 0.832,
    "reach": 3.56,
    "sweep": 0.0947,
    "window": 6.94,
    "margin": 0.81,
    "allowance": 0.254,
    "carrot": 11.6,
    "heading": 0.0975,
    "facing": 0.0193,
    "fade": 1.3,
    "sigma": 0.118,
    "clearance": 1.2,
    "blocked": 0.11,
    "progress": 0.61,
    "speed": 0.272,
    "smooth": 0.17,
    "reverse": 0.16,
    "sidestep": 0.0343,
    "idle": 0.0522,
}
"""Found by benchmarks/tune_baselines.py."""

_SPEEDS = np.array([-1, -0.5, -0.2, 0, 0.2, 0.5, 1], np.float32)
_SIDESTEPS = np.array([0, -1, -0.35, 0.35, 1], np.float32)
_TURNS = np.linspace(-1, 1, 2 * LANES - 1)
_TURNS = np.append(_TURNS * (0.3 + 0.7 * abs(_TURNS)), 0).astype(np.float32)
"""Samples across the window, closest together in its middle."""


@inline
def _arc_cost(
    w: Record, body: Body, around: Surroundings, points: Points, twist: np.ndarray, command: Twist
) -> Lanes:
    """The cost of holding sixteen twists, each as far as it stays clear."""
    pose, now = origin_lanes(), twist_lanes(twist[0], twist[1], twist[2])
    best, slack, total = goal_cost(w, body, around, pose), splat(FAR), splat(0)
    for _ in range(STEPS):
        pose, now, clearance, spare = checked_step(w, around, points, pose, now, command, around.tick)
        slack = minimum(slack, spare)
        best = where(slack < 0, best, minimum(best, goal_cost(w, body, around, pose)))
        total += w.progress * best + where(
            slack < 0, w.blocked + w.clearance, w.clearance * closeness(w, clearance)
        )
    return best + total * (1 / STEPS)


@inline
def _effort_cost(w: Record, present: Twist, normalized: Twist) -> Lanes:
    vx, vy, yaw_rate = normalized
    change = abs(vx - present.vx) + abs(vy - present.vy) + abs(yaw_rate - present.yaw_rate)
    stillness = 1 - minimum(3 * (abs(vx) + abs(vy) + abs(yaw_rate)), 1)
    direction = where(vx < 0, -w.reverse * vx, -w.speed * vx) + w.sidestep * abs(vy)
    return w.smooth * change + w.idle * stillness + direction


@kernel
def _choose(
    w: Record, body: Body, around: Surroundings, points: Points, twist: np.ndarray, action: np.ndarray
) -> None:
    """Write the cheapest twist of the window that can still stop in time; a stop if none can."""
    top = body.max_vx if twist[0] >= 0 else max(body.max_reverse, 1e-3)
    present = Twist(twist[0] / top, twist[1] / max(body.max_vy, 1e-3), twist[2] / body.max_yaw_rate)
    window = Twist(
        min(w.window * body.max_ax / body.max_vx, 2),
        min(w.window * body.max_ay / max(body.max_vy, 1e-3), 2),
        min(w.window * body.max_yaw_accel / body.max_yaw_rate, 2),
    )
    least, slowest = FAR, -1 if body.max_reverse > 0 else 0
    action[0] = action[1] = action[2] = 0
    for speed in _SPEEDS:
        vx = splat(_across(present.vx, window.vx, slowest, speed))
        for side in range(len(_SIDESTEPS) if body.max_vy > 0 else 1):
            vy = splat(_across(present.vy, window.vy, -1, _SIDESTEPS[side]) if body.max_vy > 0 else 0)
            for first in range(0, len(_TURNS), LANES):
                normalized = Twist(
                    vx, vy, _across(present.yaw_rate, window.yaw_rate, -1, load(_TURNS, first))
                )
                command = scale(body, normalized)
                cost = _arc_cost(w, body, around, points, twist, command) + _effort_cost(
                    w, present, normalized
                )
                if lowest(cost) < least:
                    cost = where(stopping_slack(w, body, around, points, twist, command) < 0, FAR, cost)
                if lowest(cost) < least:
                    least, index = lowest(cost), first_bit(bits(cost == lowest(cost)))
                    action[0], action[1], action[2] = (
                        lane(vx, 0),
                        lane(vy, 0),
                        lane(normalized.yaw_rate, index),
                    )


@inline
def _across(present: float, width: float, low: float, share: Lanes) -> Lanes:
    """A sample of the window: -1 and 1 are its ends, and 0 is rest if that is in it, or else its middle."""
    first, last = clip(present - width, low, 1), clip(present + width, low, 1)
    middle = where((first <= 0) & (last >= 0), 0, (first + last) / 2)
    return middle + share * where(share < 0, middle - first, last - middle)


@allocating_kernel
def _plan(weights: np.ndarray, rows: Rows) -> np.ndarray:
    actions, spaces, w = np.empty((len(rows.bodies), 3), np.float32), np.empty(1, WORKSPACE), weights[0]
    for row in range(len(actions)):
        around = survey(w, rows.bodies[row], rows.ranges[row], rows.goals[row], STEPS, spaces[0])
        _choose(w, rows.bodies[row], around, spaces[0].points, rows.twists[row], actions[row])
    return actions


class DWA:
    """Holds each twist that the body can soon reach, and takes the best one from which it can stop."""

    def __init__(self) -> None:
        self.action_space, self.weights = action_space("twist"), as_weights(TUNED)

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        return like(observation, _plan(self.weights, as_rows(observation))), None
