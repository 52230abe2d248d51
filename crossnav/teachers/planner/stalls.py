"""Two cases in which the tree's cheapest sequence gets the body nowhere."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, wrap
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import lowest
from crossnav.perception.memory import turning_circle
from crossnav.perception.points import SECTORS
from crossnav.robot.body import Body
from crossnav.robot.motion import origin_lanes
from crossnav.robot.primitives import STOP, nearest_primitive, normalized_primitive
from crossnav.teachers.planner.cost import Problem
from crossnav.teachers.planner.guide import time_to_go
from crossnav.teachers.planner.weights import Weights

_ON_CIRCLE, _ARC = 0.012, 6
_BESIDE_GOAL = SECTORS // 6
_TURNS = (1.0, 0.4, 0.1)
_HESITANT = 0.5


@inline
def side_to_look(body: Body, ranges: np.ndarray, bearing: float) -> float:
    """1 or -1 if, on that side, the goal lies beyond the circle of a start, where nothing has been seen.

    That circle looks like a wall, and the way round it may be one that the body cannot come back from.
    """
    radius, run, angle = turning_circle(body), 0, 2 * math.pi / SECTORS
    middle = round((bearing + math.pi) / angle)
    for sector in range(middle - _BESIDE_GOAL, middle + _BESIDE_GOAL + 1 if body.fov < 6.28 else -SECTORS):
        is_blind = abs(wrap(sector * angle - math.pi - body.sensor_yaw)) > body.fov / 2
        run = run + 1 if is_blind and abs(ranges[sector % SECTORS] - radius) < _ON_CIRCLE else 0
        if run >= _ARC:
            return math.copysign(1.0, bearing)
    return 0.0


@inline
def fastest_free_turn(body: Body, side: float, costs: np.ndarray) -> int:
    for share in _TURNS:
        turn = nearest_primitive(body, 0.0, 0.0, side * share * body.max_yaw_rate)
        if costs[turn] < FAR:
            return turn
    return STOP


@inline
def is_stalled(w: Weights, problem: Problem, choice: int, cost: float, share: float) -> bool:
    """Whether a sequence begins by hesitating, or gains less than a share of what an open way would."""
    first, seconds = normalized_primitive(choice), lowest(time_to_go(w, problem.guide, origin_lanes())[0])
    gain = seconds - cost / (w.first_best + w.progress + w.terminal)
    hesitates = first.vx == 0 and abs(first.vy) + abs(first.yaw_rate) < _HESITANT
    return hesitates or gain < share * min(problem.horizon, seconds)
