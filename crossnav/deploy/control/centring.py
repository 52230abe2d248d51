"""Narrow places on a base that slides: keep to the middle of the route, and slow early for its bends.

Policies plan for wheels that grip, so they come too fast into a bend and slide to its outer side.
"""

import math

import numpy as np

from crossnav.deploy.control.following import steering_lead
from crossnav.deploy.control.ride import CREEP, as_twist, closing_speed, turning_rate
from crossnav.deploy.control.surroundings import swept_clearance
from crossnav.deploy.state import Band, NavigatorState
from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, load, maximum, minimum, splat, sqrt, store, where
from crossnav.perception.odometry import coast
from crossnav.perception.points import Points
from crossnav.robot.motion import Pose, Twist, from_local, pose_at, to_local
from crossnav.routing.explorer import Explorer, route_ahead
from crossnav.routing.manoeuvres import least_gap

_SPACING, _RELAXATIONS = 0.2, 12
_ROOMY, _NARROW = 0.3, 0.35
"""Obstacles push the band away up to the first clearance. Up to the second, a place is narrow."""
_PUSH = 0.6
"""How hard they push, for a tension of 1."""
_TIGHT, _SPEED_PER_METRE = 0.05, 8.0
"""Beyond the first clearance the speed may rise so, which leaves some room for errors of steering."""
_SPEEDING_UP, _SLOWING, _BRAKING, _CORNERING = 0.5, 0.4, 0.7, 0.4
"""Shares of `max_ax`. Wheels that spend all their grip on a change of speed do not steer."""
_CARROT, _CARROT_TIME = 0.3, 0.15
_FACING, _ASKEW = 0.5, 1.0
_UP_TO_SPEED = 0.8
"""Behind a narrow place, the policy takes over at this share of the speed that the way allows."""


@kernel
def relax(band: Band, points: Points, room: float) -> None:
    """Pull the band taut between its ends, while points within `room` push it aside."""
    for _ in range(_RELAXATIONS):
        x, y = load(band.x, 1), load(band.y, 1)
        dx, dy = load(band.x, 2) - load(band.x, 0), load(band.y, 2) - load(band.y, 0)
        length = sqrt(dx * dx + dy * dy + 1e-9)
        normal_x, normal_y = -dy / length, dx / length
        left = right = splat(FAR)
        for index in range(points.count):
            to_x, to_y = points.x[index] - x, points.y[index] - y
            squared, is_left = to_x * to_x + to_y * to_y, to_x * normal_x + to_y * normal_y > 0
            left = minimum(left, where(is_left, squared, FAR))
            right = minimum(right, where(is_left, FAR, squared))
        left, right = sqrt(left), sqrt(right)
        slack = (load(band.x, 0) + dx * 0.5 - x) * normal_x + (load(band.y, 0) + dy * 0.5 - y) * normal_y
        shift = (slack + _PUSH * (maximum(room - right, 0) - maximum(room - left, 0))) / (1.2 + 1.5 * _PUSH)
        store(band.x, 1, x + shift * normal_x)
        store(band.y, 1, y + shift * normal_y)
        store(band.nearest, 1, minimum(left, right))


@inline
def _lay_band(state: NavigatorState, explorer: Explorer, pose: Pose, start: Pose) -> None:
    band, ahead = state.band, math.hypot(start.x, start.y)
    band.spacing = clip((explorer.obstacle_map[0].progress.remaining - ahead) / LANES, 0.05, _SPACING)
    band.x[0], band.y[0] = start.x, start.y
    for node in range(1, LANES + 2):
        band.x[node], band.y[node] = to_local(pose, *route_ahead(explorer, ahead + node * band.spacing))
    relax(band, state.around.standing, state.body.half_width + _ROOMY)


@inline
def _speed_and_clearance(state: NavigatorState, speed: float) -> tuple[float, float]:
    """The speed from which the body can slow for each bend and gap of the band, and its least clearance."""
    band, body = state.band, state.body
    top = closing_speed(state, state.goal_distance, np.float64(body.max_ax), np.float64(state.limited.max_vx))
    least, sideways = FAR, min(state.traction.grip, _CORNERING * body.max_ax)
    for node in range(1, LANES):
        before, after, clearance = max(node - 2, 0), node + 2, band.nearest[node] - body.half_width
        x0, y0 = band.x[node] - band.x[before], band.y[node] - band.y[before]
        x1, y1 = band.x[after] - band.x[node], band.y[after] - band.y[node]
        curvature = abs(math.atan2(x0 * y1 - y0 * x1, x0 * x1 + y0 * y1)) / (2 * band.spacing) + 1e-6
        allowed = min(math.sqrt(sideways / curvature), CREEP + _SPEED_PER_METRE * (clearance - _TIGHT))
        allowed = min(max(allowed, CREEP), 0.7 * body.max_yaw_rate / curvature)
        run_up = max((node - 1) * band.spacing - speed * body.lag, 0.0)
        top = min(top, math.sqrt(allowed * allowed + 2 * _SLOWING * body.max_ax * run_up))
        least = min(least, clearance)
    return top, least


@inline
def _point_at(band: Band, distance: float) -> tuple[float, float]:
    node = min(int(distance / band.spacing), LANES)
    share = distance / band.spacing - node
    x, y = band.x[node], band.y[node]
    return x + share * (band.x[node + 1] - x), y + share * (band.y[node + 1] - y)


@kernel
def keep_to_middle(state: NavigatorState, explorer: Explorer, pose: Pose) -> tuple[Twist, bool]:
    """Pure pursuit of the band, and False if the way is wide or the body has no room to face along it."""
    body, twist = state.body, as_twist(state.track.twist)
    then = coast(pose_at(0, 0, 0), twist, steering_lead(state))
    # Only the pivot goes where the body faces.
    start = Pose(*from_local(then, state.traction.pivot, 0.0), then.yaw, then.cos, then.sin)
    _lay_band(state, explorer, pose, start)
    top, clearance = _speed_and_clearance(state, abs(twist.vx))
    x, y = to_local(start, *_point_at(state.band, _CARROT + _CARROT_TIME * abs(twist.vx)))
    angle, curvature = math.atan2(y, x), 2 * y / max(x * x + y * y, _CARROT**2)
    is_leaving = state.band.is_followed and state.sent[0] < _UP_TO_SPEED * top
    if (clearance > _NARROW and not is_leaving) or (
        abs(angle) > _ASKEW and swept_clearance(state, (0.0, 0.0, 0.0), (0.0, 0.0, angle)) < least_gap(body)
    ):
        return Twist(0.0, 0.0, 0.0), False
    facing, change = clip((_ASKEW - abs(angle)) / (_ASKEW - _FACING), 0.0, 1.0), body.max_ax * state.elapsed
    vx = clip(facing * top, state.sent[0] - _BRAKING * change, state.sent[0] + _SPEEDING_UP * change)
    turn = facing * max(vx, CREEP) * curvature + (1 - facing) * turning_rate(state, angle)
    return Twist(vx, 0.0, clip(turn, -body.max_yaw_rate, body.max_yaw_rate)), True
