"""Time to go: straight to the local goal or, where the scan blocks that, by way of a turning point."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, bearing, clip, least_lane, rotate, squared_distance_to_segment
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
from crossnav.perception.points import SECTORS, Points, PreparedScan, select_points
from crossnav.perception.sectors import directions, sector_at, sector_position
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, to_local
from crossnav.teachers.planner.detour import REACH, Grid, way_round
from crossnav.teachers.planner.weights import Weights

GOAL_REACH = 3.0
"""A farther goal is drawn in to this distance."""
_RADII = np.array([0.2, 0.38, 0.64, 1.0], np.float32)
_VIA_X, _VIA_Y = (np.outer(_RADII, axis).ravel() for axis in directions(3 * LANES))
"""Turning points to try: rings around the body, in shares of the `radius` weight."""
_RING_BLOCKS = len(_VIA_X) // LANES
_REFINEMENTS = 2
_AROUND = np.array(np.meshgrid(*[np.linspace(-1, 1, 4)] * 2), np.float32)


class Workspace(PreparedScan):
    """One observation's scan, its points near the way, and a grid."""

    nearby, grid = Points(), Grid()


class Guide(NamedTuple):
    """The way from the origin to `via`, and on for `onward` metres along (out_x, out_y) to the goal.

    Attributes:
        in_x, in_y: The direction of the first leg.
        bend: The angle between the legs.
        per_metre, per_radian: Seconds of driving and of turning.
        pull: Added per metre from a near goal, so that closing in on it outweighs keeping clear of walls.
    """

    via_x: float
    via_y: float
    in_x: float
    in_y: float
    out_x: float
    out_y: float
    onward: float
    bend: float
    goal_x: float
    goal_y: float
    per_metre: float
    per_radian: float
    pull: float


class _Prices(NamedTuple):
    """Distances to keep from points, and metres charged per radian of turn and per unit of direction."""

    need: float
    comfort: float
    turn: float
    against_x: float
    against_y: float


class _Way(NamedTuple):
    length: float
    via_x: float
    via_y: float
    is_blocked: bool


@inline
def _blockage(squared_share: Lanes) -> Lanes:
    return clip(4 * (1 - sqrt(squared_share)), 0, 1)


@inline
def _way_lengths(
    w: Weights, prices: _Prices, points: Points, x: Lanes, y: Lanes, goal_x: float, goal_y: float
) -> tuple[Lanes, Lanes]:
    """The tolled length of the ways by (x, y), and how blocked they are.

    A point counts only where a leg comes nearer to it than the way's two ends are.
    """
    first, second, cramped = splat(FAR), splat(FAR), splat(FAR)
    for index in range(points.count):
        px, py = points.x[np.uint64(index)], points.y[np.uint64(index)]
        from_ends = 0.98 * minimum(px * px + py * py, (px - goal_x) ** 2 + (py - goal_y) ** 2) + 1e-6
        per_need = 1 / minimum(from_ends, prices.need**2)
        per_comfort = 1 / minimum(from_ends, prices.comfort**2)
        to_first = squared_distance_to_segment(px, py, 0, 0, x, y)
        to_second = squared_distance_to_segment(px, py, x, y, goal_x, goal_y)
        first, second = minimum(first, to_first * per_need), minimum(second, to_second * per_need)
        cramped = minimum(cramped, minimum(to_first, to_second) * per_comfort)
    dx, dy, inward = goal_x - x, goal_y - y, maximum(sqrt(x * x + y * y), 1e-6)
    turns = abs(bearing(x, y)) + abs(bearing(x * dx + y * dy, x * dy - y * dx))
    length = inward + sqrt(dx * dx + dy * dy) + prices.turn * turns
    toll = (
        w.first_toll * _blockage(first)
        + w.second_toll * _blockage(second)
        + w.cramped_toll * maximum(1 - sqrt(cramped), 0)
    )
    return length + toll, _blockage(minimum(first, second))


@inline
def _best_way(w: Weights, prices: _Prices, points: Points, goal_x: float, goal_y: float) -> _Way:
    """The straight way, unless one by a turning point is shorter."""
    way, step, committed = _Way(FAR, goal_x, goal_y, False), 0.22, np.float32(0)
    for block in range(-1, _RING_BLOCKS + _REFINEMENTS):
        if block < 0:
            x, y = splat(0.5 * goal_x), splat(0.5 * goal_y)
        elif block < _RING_BLOCKS:
            x, y = load(_VIA_X, block * LANES) * w.radius, load(_VIA_Y, block * LANES) * w.radius
        elif way.via_x == goal_x and way.via_y == goal_y:
            break
        else:
            x, y = rotate(
                way.via_x, way.via_y, 1 + step * load(_AROUND, 0), 0.5 * step * load(_AROUND, LANES)
            )
            step /= 2.5
        lengths, blockage = _way_lengths(w, prices, points, x, y, goal_x, goal_y)
        committed = lowest(blockage) if block < 0 else committed
        lengths += committed * (x * prices.against_x + y * prices.against_y) / sqrt(x * x + y * y + 1e-9)
        if lowest(lengths) < way.length:
            best = least_lane(lengths)
            via = (goal_x, goal_y) if block < 0 else (np.float64(lane(x, best)), np.float64(lane(y, best)))
            way = _Way(np.float64(lowest(lengths)), via[0], via[1], lane(blockage, best) > 0.99)
    return way


@inline
def _aimed_distance(w: Weights, ranges: np.ndarray, goal: np.ndarray, twist: np.ndarray) -> float:
    """How far along the goal's bearing to aim.

    A route through an unmapped wall has a local goal that slides back as the body backs out of the pocket,
    which would lure it in again. So a body that is leaving keeps aiming behind the wall.
    """
    distance, cos, sin = min(np.float64(goal[0]), GOAL_REACH), math.cos(goal[1]), math.sin(goal[1])
    wall = ranges[sector_at(sector_position(cos, sin, SECTORS), SECTORS)]
    is_leaving = (
        twist[0] * cos + twist[1] * sin < w.leaving * math.hypot(twist[0], twist[1]) or cos < w.facing
    )
    if distance > w.open_ended and wall < distance + w.touching + w.beyond * is_leaving:
        return min(max(distance, wall + w.behind), REACH - 0.8)
    return distance


@kernel
def find_guide(w: Weights, body: Body, scan: Workspace, goal: np.ndarray, twist: np.ndarray) -> Guide:
    """The guide for an observation's goal and twist, and its prepared scan."""
    distance, per_metre = _aimed_distance(w, scan.ranges, goal, twist), 1 / np.float64(body.max_vx)
    per_radian = max(w.turning / body.max_yaw_rate, w.swing * (body.front + body.rear) * per_metre)
    need = np.float64(body.half_width + body.margin)
    comfort = need + w.comfort + w.comfort_length * (max(body.front, body.rear) - body.corner_radius)
    against = -w.momentum / max(math.hypot(twist[0], twist[1]), 0.3 * body.max_vx)
    prices = _Prices(
        need, comfort, min(per_radian / per_metre, 1.0) * w.via_turn, against * twist[0], against * twist[1]
    )
    goal_x, goal_y = distance * math.cos(goal[1]), distance * math.sin(goal[1])
    select_points(scan.points, max(distance, w.radius) + 0.5 + body.half_width, scan.nearby)
    _, via_x, via_y, is_blocked = _best_way(w, prices, scan.nearby, goal_x, goal_y)
    if (
        is_blocked
        or math.hypot(via_x, via_y) + math.hypot(goal_x - via_x, goal_y - via_y) > distance + w.detour
    ):
        leaving = w.detour_momentum * prices.against_x, w.detour_momentum * prices.against_y
        via_x, via_y, goal_x, goal_y = way_round(w, scan.grid, scan.points, need, leaving, (goal_x, goal_y))
    inward, onward = max(math.hypot(via_x, via_y), 1e-6), math.hypot(goal_x - via_x, goal_y - via_y)
    in_x, in_y = via_x / inward, via_y / inward
    out_x, out_y = ((goal_x - via_x) / onward, (goal_y - via_y) / onward) if onward > 1e-6 else (in_x, in_y)
    bend = abs(math.atan2(in_x * out_y - in_y * out_x, in_x * out_x + in_y * out_y))
    pull = w.pull * clip(2 - distance / 0.7, 0, 1)
    return Guide(
        via_x, via_y, in_x, in_y, out_x, out_y, onward, bend, goal_x, goal_y, per_metre, per_radian, pull
    )


@inline
def narrowest(guide: Guide, points: Points) -> float:
    """The least distance from the way to a point."""
    least = splat(FAR)
    for first in range(0, points.count, LANES):
        x, y = load(points.x, first), load(points.y, first)
        inward = squared_distance_to_segment(x, y, 0, 0, guide.via_x, guide.via_y)
        onward = squared_distance_to_segment(x, y, guide.via_x, guide.via_y, guide.goal_x, guide.goal_y)
        least = minimum(
            least, where(load(LANE_INDICES, 0) < points.count - first, minimum(inward, onward), FAR)
        )
    return math.sqrt(lowest(least))


@inline
def distance_to_goal(guide: Guide, x: Lanes, y: Lanes) -> Lanes:
    return sqrt((x - guide.goal_x) * (x - guide.goal_x) + (y - guide.goal_y) * (y - guide.goal_y))


@inline
def time_to_go(w: Weights, guide: Guide, pose: Pose) -> tuple[Lanes, Lanes]:
    """Seconds to face along the way and drive it, never less than the straight drive; and its bearing."""
    dx, dy = pose.x - guide.via_x, pose.y - guide.via_y
    short, straight = -(dx * guide.in_x + dy * guide.in_y), distance_to_goal(guide, pose.x, pose.y)
    # Within the last stretch before the turning point, the way blends into the straight line.
    before = clip(short * (1 / w.carrot), 0, 1)
    length = straight + before * maximum(sqrt(dx * dx + dy * dy) + guide.onward - straight, 0)
    beyond = minimum(
        (1 - before) * (w.carrot + maximum(dx * guide.out_x + dy * guide.out_y, 0)), guide.onward
    )
    aim_x, aim_y = to_local(pose, guide.via_x + beyond * guide.out_x, guide.via_y + beyond * guide.out_y)
    aim = bearing(aim_x, aim_y)
    turn = (abs(aim) + before * guide.bend) * minimum(straight * (1 / w.fade), 1)
    return length * guide.per_metre + turn * guide.per_radian + guide.pull * minimum(straight, 1), aim
