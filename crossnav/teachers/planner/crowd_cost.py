"""What changes in J among moving things: a farther goal, other manoeuvres, and the risk of each meeting."""

import math

import numpy as np

from crossnav.kernels.geometry import clip, decay, rotate
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    first_bit,
    load,
    maximum,
    minimum,
    splat,
    where,
)
from crossnav.perception.movers import Movers, mover_from, movers_near, speed_towards
from crossnav.perception.points import Points
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Twist
from crossnav.teachers.planner.cost import Branch, Manoeuvre, Problem
from crossnav.teachers.planner.guide import Guide
from crossnav.teachers.planner.weights import CrowdWeights

_HOLD = 0
_OUT_OF_MIND = 3.0


def _manoeuvres(sidesteps: bool) -> list[tuple[float, ...]]:
    """None outdoes the primitives, or the teacher would put off giving way until it was too late."""
    alone = [(0, 0, 0, 0), (0, 0, 0, 0), (1, 0, 0, 1), (0.55, 0, 0, 1), (0.25, 0, 0, 1), (-0.6, 0, 0, 0)]
    leftward: list[tuple[float, ...]] = [(1, 0, 0.4, 1), (1, 0, 0.95, 1), (1, 0, 1.7, 1)]
    leftward += [(0.6, 0.6, 0, 0), (0, 1, 0, 0)] if sidesteps else [(1, 0, 0.6, 0), (0.45, 0, 0.6, 1)]
    return alone + [
        (vx, side * vy, side * turn, steers) for vx, vy, turn, steers in leftward for side in (1, -1)
    ]


_TABLE = np.array([_manoeuvres(False), _manoeuvres(True)], np.float32).transpose(0, 2, 1).copy()


@inline
def crowd_manoeuvres(body: Body, last: Twist) -> Manoeuvre:
    """One in each lane. The first holds the last twist."""
    table, holds = _TABLE[1 if body.max_vy > 0 else 0], load(LANE_INDICES, 0) == _HOLD
    return Manoeuvre(
        where(holds, last.vx, load(table, 0)),
        where(holds, last.vy, load(table, LANES)),
        where(holds, last.yaw_rate, load(table, 2 * LANES)),
        load(table, 3 * LANES),
    )


@inline
def looking_beyond(w: CrowdWeights, body: Body, problem: Problem, points: Points, distance: float) -> Problem:
    """With the goal moved on as far as the way is free, if the one at `distance` is a point on a route."""
    old, width = problem.guide, body.half_width + body.margin
    extra = min(body.max_vx * problem.horizon - distance, w.farthest) if distance > w.base.open_ended else 0.0
    for index in range(points.count):
        x, y = points.x[index] - old.goal_x, points.y[index] - old.goal_y
        along = x * old.out_x + y * old.out_y
        if along > -width and abs(x * old.out_y - y * old.out_x) < width:
            extra = min(extra, along - 2 * problem.check.envelope.turning_radius)
    extra = max(extra, 0.0)
    x, y = old.goal_x + extra * old.out_x, old.goal_y + extra * old.out_y
    via_x, via_y, onward = (old.via_x, old.via_y, old.onward + extra) if old.onward > 1e-6 else (x, y, 0.0)
    guide = Guide(*((via_x, via_y) + old[2:6] + (onward, old.bend, x, y) + old[10:]))  # noqa: RUF005
    return Problem(*((problem.check, guide) + problem[2:]))  # noqa: RUF005


@inline
def meeting_risk(w: CrowdWeights, envelope: Envelope, movers: Movers, branch: Branch, time: float) -> Lanes:
    """The cost of a second at sixteen poses: of touching a mover, of being near it, and of being in its way.

    Forecasts blur and fade with `time`.
    """
    pose, twist, risk = branch.pose, branch.twist, splat(0)
    near = movers_near(movers, pose, time, envelope.turning_radius + _OUT_OF_MIND)
    while near:
        index = first_bit(near)
        near &= near - 1
        x, y = mover_from(movers, index, pose, time)
        speed, radius = math.sqrt(movers.vx[index] ** 2 + movers.vy[index] ** 2) + 1e-3, movers.radius[index]
        unsettled = w.setting_off * min(time, 1.5) ** 2 * max(1 - speed / w.settled, 0)
        blur = w.blur + (w.blur_growth + w.blur_by_speed * speed) * time + unsettled
        clearance = point_clearance(envelope, x, y) - radius
        shortfall = (w.gap - clearance) * (1 / blur)
        closing = minimum(speed_towards(twist, x, y), 1)
        touch = decay(maximum(-shortfall, 0)) + w.depth * clip(shortfall, 0, 4)
        closeness = decay(maximum(clearance, 0) * (1 / w.personal_space))
        cos, sin = rotate(movers.vx[index] / speed, movers.vy[index] / speed, pose.cos, -pose.sin)
        ahead = maximum(-(x * cos + y * sin), 0)
        aside = maximum(point_clearance(envelope, x + ahead * cos, y + ahead * sin) - radius, 0)
        in_the_way = decay(
            aside / (w.lane_blur + w.lane_widening * ahead) + ahead * (1 / (speed * w.lane_time))
        )
        risk += (w.meeting * touch + w.nearness * closeness) * (1 + w.driving_into * closing)
        risk += w.in_the_way * minimum(ahead * 4, 1) * in_the_way
    return risk * math.exp(-time / w.fading)
