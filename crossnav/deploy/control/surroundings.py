"""The scan as points near the body, and the clearance of simple motions among them."""

import numpy as np

from crossnav.deploy.state import NavigatorState
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    bits,
    first_bit,
    lane,
    load,
    lowest,
    splat,
    sqrt,
)
from crossnav.perception.lidar.surfaces import GONE
from crossnav.perception.outline import BLIND
from crossnav.perception.points import COS, SECTORS, SIN, Points
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.robot.envelope import envelope_of, point_clearance
from crossnav.robot.motion import Pose, Twist, displace, from_local, pose_at, to_local
from crossnav.routing.manoeuvres import clearances

_REACH, _MAPPED = 5.0, 7.5

Triple = tuple[float, float, float]


@inline
def _append(points: Points, x: float, y: float, is_kept: bool) -> None:
    points.x[points.count], points.y[points.count] = x, y
    points.count += is_kept


@inline
def _find_nearest_returns(
    state: NavigatorState, pose: Pose, least: float, ranges: np.ndarray, directions: np.ndarray
) -> None:
    """Of the surfaces that are over `least` from the envelope at a pose, the nearest in each sector."""
    surfaces, envelope = state.local.surfaces, envelope_of(state.body)
    space, ranges[:] = state.local.space, state.body.max_range
    here = Pose(pose.x - space.left, pose.y - space.bottom, pose.yaw, pose.cos, pose.sin)
    for first in range(0, surfaces.count, LANES):
        x, y = to_local(here, load(surfaces.x, first), load(surfaces.y, first))
        distance, position = sqrt(x * x + y * y), sector_position(x, y, SECTORS)
        is_solid = (load(surfaces.misses, first) < GONE) & (point_clearance(envelope, x, y) > least)
        left = bits(is_solid & (distance < _MAPPED)) & ((1 << min(surfaces.count - first, LANES)) - 1)
        while left:
            at = first_bit(left)
            left &= left - 1
            sector, nearer = np.uint64(sector_at(lane(position, at), SECTORS)), lane(distance, at)
            if 0 < nearer < ranges[sector]:
                ranges[sector] = nearer
                directions[0, sector], directions[1, sector] = lane(x, at) / nearer, lane(y, at) / nearer


@kernel
def survey(state: NavigatorState, pose: Pose, ranges: np.ndarray) -> None:
    """Take each sector's nearest return where it truly is. In the sector's middle, it would narrow a door."""
    around, reach = state.around, min(_REACH, 0.999 * state.body.max_range)
    _find_nearest_returns(state, pose, 0.0, around.ranges, around.directions)
    around.bounds.count = around.standing.count = 0
    for sector in range(SECTORS):
        is_seen = state.sectors.seen[sector] > BLIND
        if not is_seen or (ranges[sector] > _MAPPED - 1 and around.ranges[sector] >= _MAPPED):
            around.ranges[sector] = ranges[sector]
            around.directions[0, sector], around.directions[1, sector] = COS[sector], SIN[sector]
        distance = around.ranges[sector]
        x, y = distance * around.directions[0, sector], distance * around.directions[1, sector]
        _append(around.bounds, x, y, distance < reach)
        _append(around.standing, x, y, distance < reach and is_seen)


@kernel
def survey_goal(state: NavigatorState, pose: Pose, x: float, y: float) -> None:
    """Write `at_goal` for a place in the body's frame."""
    around, reach = state.around, min(_REACH, 0.999 * state.body.max_range)
    there = Pose(*from_local(pose, x, y), pose.yaw, pose.cos, pose.sin)
    _find_nearest_returns(state, there, -FAR, around.goal_ranges, around.goal_directions)
    around.at_goal.count = 0
    for sector in range(SECTORS):
        distance, directions = around.goal_ranges[sector], around.goal_directions
        dx, dy = distance * directions[0, sector], distance * directions[1, sector]
        _append(around.at_goal, x + dx, y + dy, distance < reach)


@inline
def shares() -> Lanes:
    """Sixteen even steps from 0 to 1."""
    return load(LANE_INDICES, 0) * (1 / (LANES - 1))


@kernel
def poses_between(start: Triple, end: Triple) -> Pose:
    """Sixteen poses, evenly from one (x, y, yaw) to another."""
    first, zero = pose_at(*start), splat(0)
    turned = Pose(zero, zero, zero + first.yaw, zero + first.cos, zero + first.sin)
    for _ in range(4):
        turned = displace(turned, Twist(zero, zero, shares() * (end[2] - start[2])), 0.25)
    x, y = shares() * (end[0] - start[0]) + start[0], shares() * (end[1] - start[1]) + start[1]
    return Pose(x, y, turned.yaw, turned.cos, turned.sin)


@kernel
def swept_clearance(state: NavigatorState, start: Triple, end: Triple) -> float:
    return np.float64(lowest(clearances(state.body, state.around.bounds, poses_between(start, end), 0.3)))
