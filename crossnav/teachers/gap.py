"""The simple rule that every planner should beat: steer for the free lane that ends nearest the goal."""

import math
from functools import cache
from typing import Any

import numpy as np

from crossnav.envs.spaces import action_space
from crossnav.kernels.geometry import FAR, clip, least_lane, rotate, unit_vector
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    lane,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
)
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.perception.sectors import directions
from crossnav.robot.body import Body

_HEADINGS, _REACH = 120, 4.0
_SLACK = 0.05
"""A lane is this much wider than the body, on each side."""
_directions = cache(directions)


@inline
def _survey(body: Body, ranges: np.ndarray, beams: np.ndarray, cos: Lanes, sin: Lanes) -> tuple[Lanes, Lanes]:
    """Along sixteen headings: the lane's free length, and the room round a place half a metre on."""
    free, room = splat(_REACH), splat(_REACH**2)
    for beam in range(len(ranges)):
        if ranges[beam] < min(body.max_range, _REACH):
            x, y = ranges[beam] * beams[0, beam], ranges[beam] * beams[1, beam]
            along, across = rotate(x, y, cos, -sin)
            blocks = (along > 0) & (abs(across) < body.half_width + _SLACK)
            free = minimum(free, where(blocks, along - body.front, _REACH))
            room = minimum(room, (along - 0.5) * (along - 0.5) + across * across)
    return free, sqrt(room)


@kernel
def _steer(rows: ObservationArrays, beams: np.ndarray, twists: np.ndarray) -> None:
    """Write normalized twists. It takes everything as standing still, and knows nothing of dynamics."""
    for row in range(len(twists)):
        body, distance, bearing = rows.bodies[row], rows.goals[row, 0], rows.goals[row, 1]
        least, heading, ahead = FAR, 0.0, 0.0
        for first in range(-_HEADINGS // 2, _HEADINGS // 2, LANES):
            indices = load(LANE_INDICES, 0) + first
            headings = indices * (2 * math.pi / _HEADINGS)
            cos, sin = unit_vector(headings)
            free, room = _survey(body, rows.ranges[row], beams, cos, sin)
            end = clip(free, 0, distance)
            x, y = end * cos - distance * math.cos(bearing), end * sin - distance * math.sin(bearing)
            cramped = maximum(body.half_width + 0.3 - room, 0)
            short = maximum(min(distance - body.front, 1.2) - free, 0)
            costs = sqrt(x * x + y * y) + 3 * cramped + 2 * short + 0.4 * abs(headings)
            costs = where(indices < _HEADINGS // 2, costs, FAR)
            if lowest(costs) < least:
                least, heading = lowest(costs), lane(headings, least_lane(costs))
            if first <= 0 < first + LANES:
                ahead = lane(free, -first) - _SLACK
        speed = min(1, ahead / (0.7 * body.max_vx)) * max(1 - abs(heading) / 0.9, 0)
        twists[row, 0], twists[row, 2] = max(speed, 0), clip(3 * heading / body.max_yaw_rate, -1, 1)


class Gap:
    """Turns towards the straight lane of the body's width whose free part ends nearest the goal.

    It shuns lanes that are short, that begin beside an obstacle, or that need much turning.
    """

    def __init__(self) -> None:
        self.action_space = action_space("twist")

    def predict(
        self,
        observation: Observation,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        rows = ObservationArrays.of(observation)
        twists = np.zeros((len(rows.bodies), 3), np.float32)
        _steer(rows, _directions(rows.ranges.shape[1]), twists)
        return like(observation, twists), None
