"""Manoeuvres in tight places: a hybrid A* search over short arcs, turns on the spot and sidesteps.

It checks the whole envelope, where routes are for a disc. The search is spread over calls.
"""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, clip, least_lane, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANES,
    Lanes,
    bits,
    first_bit,
    lane,
    load,
    lowest,
    minimum,
    splat,
    where,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import Points, clearance_among
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, swing_speed
from crossnav.robot.motion import Pose, Twist, displace, pose_at

SEARCHING, FOUND, FAILED = range(3)
AHEAD, BACK, TURN, SIDESTEP = range(4)
_KINDS = np.array([AHEAD] * 5 + [BACK] * 5 + [TURN] * 4 + [SIDESTEP] * 2)
_DX = np.array([0.12, 0.24, 0.24, 0.15, 0.15, -0.12, -0.24, -0.24, -0.15, -0.15] + [0] * 6, np.float32)
_DY = np.array([0] * 14 + [0.07, -0.07], np.float32)
_GENTLE = np.array([0, 0.24, -0.24, 0, 0] * 2 + [0] * 6, np.float32)
"""Radians for each unit of the curvature that the clearance allows."""
_SHARP = np.array([0, 0, 0, 0.2, -0.2] * 2 + [0.3, -0.3, 0.1, -0.1, 0, 0], np.float32)
_NODES, _SLOTS, _LONGEST = 12288, 1 << 18, 128
_SUBSTEPS, _EASED = 4, 0.008
_CELL, _YAW_CELL, _TIGHT_YAW_CELL = 0.06, 0.09, 0.012
_SLIDE, _MAX_SLIDE = 0.022, 0.008
"""Inside its gap, a body may lose this much clearance per metre, and in all. The shield allows more."""
_COMFORT, _CRAMPED_COST, _BACK_COST, _CHANGE_COST, _GREED = 0.08, 2.0, 0.5, 0.2, 2.5
_NEAR_TARGET, _FARTHEST = 0.2, 4.0
_ROUNDING = 1e-5
"""A round body that turns on the spot keeps its clearance only to within this."""


class Manoeuvre(Record):
    """A search among `points` and `more_points`, and the `length` legs that it found, all in one frame.

    Attributes:
        backwards: The search began at the manoeuvre's end.
        seeks_room: Any place with room to turn will do, and otherwise only the target.
        eased: How much of the gap is given up, after a search with all of it has found nothing.
        poses: Where each leg begins, and last where the manoeuvre ends.
        legs: Each one's kind, and its twist if it took a second.
    """

    points, more_points = Points(), Points()
    x = y = yaw = cost = clearance = priority = turn = floats(_NODES + LANES)
    parent = motion = np.zeros(_NODES + LANES, np.int32)
    taken = np.zeros(_SLOTS, np.uint8)
    count = length = 0
    target_x = target_y = floor = eased = 0.0
    backwards = seeks_room = False
    poses, legs = np.zeros((_LONGEST + 1, 3)), np.zeros((_LONGEST, 4))


@inline
def least_gap(body: Body) -> float:
    """What a manoeuvre keeps clear: a little more than the shield does."""
    return max(body.margin / 2, 0.015) + 0.01


@kernel
def clearances(body: Body, points: Points, poses: Pose, cap: float) -> Lanes:
    return clearance_among(envelope_of(body), poses, points, cap)


@inline
def _in_lanes(pose: Pose) -> Pose:
    return Pose(splat(pose.x), splat(pose.y), splat(pose.yaw), splat(pose.cos), splat(pose.sin))


@kernel
def clearance_at(body: Body, points: Points, pose: Pose, cap: float) -> float:
    return np.float64(lowest(clearances(body, points, _in_lanes(pose), cap)))


@kernel
def has_room_to_turn(body: Body, points: Points, x: float, y: float) -> bool:
    reach = envelope_of(body).turning_radius + least_gap(body) + 0.02
    for index in range(points.count):
        if (points.x[index] - x) ** 2 + (points.y[index] - y) ** 2 < reach * reach:
            return False
    return True


@kernel
def _add(
    plan: Manoeuvre, body: Body, pose: tuple[float, float, float], cost: float, clearance: float
) -> bool:
    """False if a node is already there. Beside a wall, slight differences of heading matter."""
    x, y, yaw = pose
    yaw_cell = _TIGHT_YAW_CELL if clearance < least_gap(body) + 0.02 else _YAW_CELL
    turn = round(wrap(yaw) / yaw_cell) * 2 + (yaw_cell == _YAW_CELL)
    slot = (round(x / _CELL) * 73856093 + round(y / _CELL) * 19349663 + turn * 83492791) % (_SLOTS - 5)
    if plan.taken[slot] or plan.count == _NODES or x * x + y * y > _FARTHEST**2:
        return False
    node, distance = plan.count, math.sqrt((plan.target_x - x) ** 2 + (plan.target_y - y) ** 2)
    plan.x[node], plan.y[node], plan.yaw[node] = pose
    plan.cost[node], plan.clearance[node], plan.parent[node] = cost, clearance, -1
    plan.priority[node] = cost + distance * (0.5 if plan.backwards else _GREED)
    plan.taken[slot], plan.count = 1, node + 1
    return True


@inline
def copy_points(source: Points, target: Points) -> None:
    target.count = source.count
    for index in range(source.count):
        target.x[index], target.y[index] = source.x[index], source.y[index]


@inline
def _clearances_in(plan: Manoeuvre, body: Body, poses: Pose, cap: float) -> Lanes:
    return minimum(clearances(body, plan.points, poses, cap), clearances(body, plan.more_points, poses, cap))


@kernel
def begin_manoeuvre(plan: Manoeuvre, points: Points, target: tuple[float, float], backwards: bool) -> None:
    copy_points(points, plan.points)
    plan.more_points.count, plan.count, plan.length, plan.floor = 0, 0, 0, FAR
    (plan.target_x, plan.target_y), plan.eased = target, 0.0
    plan.taken[:], plan.priority[:], plan.backwards, plan.seeks_room = 0, FAR, backwards, backwards


@kernel
def add_root(plan: Manoeuvre, body: Body, x: float, y: float, yaw: float) -> None:
    poses = _in_lanes(pose_at(x, y, yaw))
    clearance = np.float64(lowest(_clearances_in(plan, body, poses, least_gap(body) + _COMFORT)))
    plan.floor = min(plan.floor, clearance - min(_MAX_SLIDE, abs(clearance) / 2))
    _add(plan, body, (x, y, yaw), 0.0, clearance)


@inline
def _pop(plan: Manoeuvre) -> int:
    least, block = np.float32(FAR), -1
    for first in range(0, plan.count, LANES):
        if bits(load(plan.priority, first) < least):
            least, block = lowest(load(plan.priority, first)), first
    if block < 0:
        return -1
    node = block + least_lane(load(plan.priority, block))
    plan.priority[node] = FAR
    return node


@inline
def _expand(plan: Manoeuvre, body: Body, node: int) -> None:
    envelope, gap, before = envelope_of(body), least_gap(body) - plan.eased, np.float64(plan.clearance[node])
    overhang = np.float64(max(body.front, body.rear))
    # Turning away from a wall swings the other end towards it, by half the curvature times overhang squared.
    curvature = clip(1.4 * (before - gap) / overhang**2, 0.9 * _SLIDE / overhang, 0.6)
    motions = Twist(load(_DX, 0), load(_DY, 0), load(_SHARP, 0) + load(_GENTLE, 0) * curvature)
    travel = abs(motions.vx) + swing_speed(envelope, motions)
    pose = _in_lanes(pose_at(plan.x[node], plan.y[node], plan.yaw[node]))
    after = spare = splat(FAR)
    for step in range(1, _SUBSTEPS + 1):
        pose = displace(pose, motions, 1 / _SUBSTEPS)
        after = _clearances_in(plan, body, pose, gap + _COMFORT)
        required = minimum(gap, before - travel * (_SLIDE * step / _SUBSTEPS))
        spare = minimum(spare, after - where(required < min(plan.floor, gap), min(plan.floor, gap), required))
    costs = (abs(motions.vx) + abs(motions.vy) + abs(motions.yaw_rate) * 0.3) * (
        1 + (gap + _COMFORT - after) * (_CRAMPED_COST / _COMFORT)
    )
    free = bits(spare >= -_ROUNDING)
    while free:
        motion = first_bit(free)
        free &= free - 1
        kind = _KINDS[motion]
        is_reverse = kind == (AHEAD if plan.backwards else BACK)
        if (is_reverse and body.max_reverse == 0) or (kind == SIDESTEP and body.max_vy == 0):
            continue
        is_change = plan.parent[node] >= 0 and kind != _KINDS[plan.motion[node]]
        cost = (
            plan.cost[node] + lane(costs, motion) * (1 + _BACK_COST * is_reverse) + _CHANGE_COST * is_change
        )
        end = (
            np.float64(lane(pose.x, motion)),
            np.float64(lane(pose.y, motion)),
            np.float64(lane(pose.yaw, motion)),
        )
        if _add(plan, body, end, cost, np.float64(lane(after, motion))):
            child = plan.count - 1
            plan.parent[child], plan.motion[child] = node, motion
            plan.turn[child] = lane(motions.yaw_rate, motion)


@inline
def _write_legs(plan: Manoeuvre, last: int) -> bool:
    node, length, sign = last, 0, -1 if plan.backwards else 1
    while plan.parent[node] >= 0:
        node, length = plan.parent[node], length + 1
    if length > _LONGEST:
        return False
    node, plan.length = last, length
    for step in range(length + 1):
        index = step if plan.backwards else length - step
        plan.poses[index, 0], plan.poses[index, 1] = plan.x[node], plan.y[node]
        plan.poses[index, 2] = plan.yaw[node]
        if step < length:
            motion, leg = plan.motion[node], plan.legs[index if plan.backwards else index - 1]
            leg[0] = _KINDS[motion] ^ (plan.backwards and _KINDS[motion] <= BACK)
            leg[1], leg[2], leg[3] = sign * _DX[motion], sign * _DY[motion], sign * plan.turn[node]
            node = plan.parent[node]
    return True


@inline
def _begin_again(plan: Manoeuvre, body: Body) -> None:
    count, plan.count, plan.taken[:], plan.eased = plan.count, 0, 0, _EASED
    for root in range(count):
        if plan.parent[root] < 0:
            pose = np.float64(plan.x[root]), np.float64(plan.y[root]), np.float64(plan.yaw[root])
            _add(plan, body, pose, 0.0, np.float64(plan.clearance[root]))


@kernel
def continue_manoeuvre(plan: Manoeuvre, body: Body, budget: int) -> int:
    """Expand up to `budget` more nodes. Returns SEARCHING, FOUND or FAILED."""
    for _ in range(budget):
        node = _pop(plan)
        if node < 0 and not plan.eased:
            _begin_again(plan, body)
            continue
        if node < 0 or plan.count == _NODES:
            return FAILED
        x, y = np.float64(plan.x[node]), np.float64(plan.y[node])
        is_near = (plan.target_x - x) ** 2 + (plan.target_y - y) ** 2 < _NEAR_TARGET**2
        if (is_near and not plan.backwards) or (
            plan.seeks_room
            and has_room_to_turn(body, plan.points, x, y)
            and has_room_to_turn(body, plan.more_points, x, y)
        ):
            return FOUND if _write_legs(plan, node) else FAILED
        _expand(plan, body, node)
    return SEARCHING
