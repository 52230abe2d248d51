"""The sixteen ways in which a sequence can go on after its first primitive."""

import numpy as np

from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import LANE_INDICES, LANES, Lanes, load, splat, where
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist
from crossnav.robot.primitives import POSES
from crossnav.teachers.planner.cost import Manoeuvre, Problem
from crossnav.teachers.planner.weights import Weights

HOLD, HALT, STRAIGHT, CREEP, PURSUE, PURSUE_SLOWLY, VEER_LEFT, VEER_RIGHT = range(8)
SHIFT_LEFT, SHIFT_RIGHT = 14, 15


def _manoeuvres(sidesteps: bool) -> list[tuple[float, ...]]:
    alone = [(0, 0, 0, 0), (0, 0, 0, 0), (1, 0, 0, 0), (0.25, 0, 0, 0), (1, 0, 0, 1), (0.4, 0, 0, 1)]
    leftward: list[tuple[float, ...]] = [(1, 0, 0.3, 1), (0.6, 0, 0.7, 1), (0.25, 0, 0.4, 0), (0, 0, 1, 0)]
    leftward.append((0.6, 0.6, 0, 1) if sidesteps else (0.6, 0, 0.3, 0))
    return alone + [
        (vx, side * vy, side * turn, steers) for vx, vy, turn, steers in leftward for side in (1, -1)
    ]


_TABLE = np.array([_manoeuvres(False), _manoeuvres(True)], np.float32).transpose(0, 2, 1).copy()
"""(2, 4, 16): the later stages' Manoeuvres, without and with sidesteps. The first holds the last twist."""


@inline
def _suited(
    w: Weights, body: Body, problem: Problem, listed: Manoeuvre, holds: Lanes, last: Twist
) -> Manoeuvre:
    """Slow manoeuvres and fixed turns are gentler for bodies that are fast or swing far."""
    speed = listed.vx * where(listed.vx < 1, min(w.later_speed / body.max_vx, 1), 1)
    rate = min(
        w.later_swing / problem.check.envelope.turning_radius, w.sweep / (POSES * problem.later.duration)
    )
    turn = listed.turn * where(listed.steers > 0, 1, min(rate / body.max_yaw_rate, 1))
    return Manoeuvre(
        where(holds, last.vx, speed),
        where(holds, last.vy, listed.vy),
        where(holds, last.yaw_rate, turn),
        listed.steers,
    )


@inline
def every_manoeuvre(w: Weights, body: Body, problem: Problem, last: Twist) -> Manoeuvre:
    """One in each lane."""
    table = _TABLE[1 if body.max_vy > 0 else 0]
    listed = Manoeuvre(load(table, 0), load(table, LANES), load(table, 2 * LANES), load(table, 3 * LANES))
    return _suited(w, body, problem, listed, load(LANE_INDICES, 0) == HOLD, last)


@inline
def one_manoeuvre(w: Weights, body: Body, problem: Problem, last: Twist, index: int) -> Manoeuvre:
    """The same in every lane."""
    vx, vy, turn, steers = _TABLE[1 if body.max_vy > 0 else 0, :, index]
    return _suited(
        w,
        body,
        problem,
        Manoeuvre(splat(vx), splat(vy), splat(turn), splat(steers)),
        splat(index) == HOLD,
        last,
    )
