"""The dynamic window approach (Fox, Burgard and Thrun, 1997), with a rectangular body and sidesteps."""

from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.kernels.geometry import FAR, clip, least_lane
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, lane, load, lowest, splat, where
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist
from crossnav.robot.primitives import scale
from crossnav.teachers.baseline import (
    OBSTACLES,
    BaselineWeights,
    Obstacles,
    Surroundings,
    add_step,
    begin_sequences,
    change_between,
    read_surroundings,
    stillness,
)
from crossnav.teachers.collision import braking_slack

STEPS = 14


class DwaWeights(BaselineWeights):
    """Found by benchmarks/tune.py."""

    horizon = 0.871
    reach = 4.76
    sweep = 0.207
    window = 5.87
    margin = 0.719
    allowance = 0.14
    carrot = 11.3
    heading = 0.0925
    facing = 0.0128
    fade = 1.39
    sigma = 0.113
    clearance = 1.76
    blocked = 0.0912
    progress = 0.671
    speed = 0.222
    smooth = 0.204
    reverse = 0.136
    sidestep = 0.0411
    idle = 0.0538
    meeting = 70.1
    nearness = 28.0
    personal_space = 0.102
    growth = 0.0791
    fading = 2.01
    crowd_horizon = 1.71


_SPEEDS = np.array([-1, -0.5, -0.2, 0, 0.2, 0.5, 1], np.float32)
_SIDESTEPS = np.array([0, -1, -0.35, 0.35, 1], np.float32)
_TURNS = np.linspace(-1, 1, 2 * LANES - 1)
_TURNS = np.append(_TURNS * (0.3 + 0.7 * abs(_TURNS)), 0).astype(np.float32)
"""Samples across the window, closest together in its middle."""


@inline
def _arc_cost(
    w: DwaWeights, body: Body, around: Surroundings, obstacles: Obstacles, twist: np.ndarray, command: Twist
) -> Lanes:
    """The cost of holding sixteen twists, each as far as it stays clear."""
    arcs = begin_sequences(w, body, around, twist)
    for _ in range(STEPS):
        arcs = add_step(w, body, around, obstacles, arcs, command)
    return arcs.best + arcs.total * (1 / STEPS)


@inline
def _effort_cost(w: DwaWeights, present: Twist, normalized: Twist) -> Lanes:
    vx, vy, _ = normalized
    direction = where(vx < 0, -w.reverse * vx, -w.speed * vx) + w.sidestep * abs(vy)
    return w.smooth * change_between(present, normalized) + w.idle * stillness(normalized) + direction


@kernel
def _choose(
    w: DwaWeights,
    body: Body,
    around: Surroundings,
    obstacles: Obstacles,
    twist: np.ndarray,
    action: np.ndarray,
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
                turn = _across(present.yaw_rate, window.yaw_rate, -1, load(_TURNS, first))
                command = scale(body, Twist(vx, vy, turn))
                cost = _arc_cost(w, body, around, obstacles, twist, command)
                cost += _effort_cost(w, present, Twist(vx, vy, turn))
                if lowest(cost) < least:
                    slack = braking_slack(
                        body, around.check, obstacles.scan.points, twist, command, around.reaction
                    )
                    cost = where(slack < 0, FAR, cost)
                if lowest(cost) < least:
                    least, index = lowest(cost), least_lane(cost)
                    action[0], action[1], action[2] = lane(vx, 0), lane(vy, 0), lane(turn, index)


@inline
def _across(present: float, width: float, low: float, share: Lanes) -> Lanes:
    """A sample of the window: -1 and 1 are its ends, and 0 is rest if that is in it, or else its middle."""
    first, last = clip(present - width, low, 1), clip(present + width, low, 1)
    middle = where((first <= 0) & (last >= 0), 0, (first + last) / 2)
    return middle + share * where(share < 0, middle - first, last - middle)


@allocating_kernel
def _plan(weights: np.ndarray, rows: ObservationArrays) -> np.ndarray:
    actions, obstacles, w = np.empty((len(rows.bodies), 3), np.float32), np.empty(1, OBSTACLES), weights[0]
    for row in range(len(actions)):
        around = read_surroundings(w, rows, row, STEPS, obstacles[0])
        _choose(w, rows.bodies[row], around, obstacles[0], rows.twists[row], actions[row])
    return actions


class DWA:
    """Holds each twist that the body can soon reach, and takes the best one from which it can stop."""

    def __init__(self) -> None:
        self.action_space, self.weights = action_space("twist"), DwaWeights.array()

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        return like(observation, _plan(self.weights, ObservationArrays.of(observation))), None
