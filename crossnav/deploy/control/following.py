"""Keeping to a path where it is free, and choosing where to rejoin it where it is not."""

import math

import numpy as np

from crossnav.deploy.control.ride import as_twist, closing_speed, ramp, reaction_time, turning_rate
from crossnav.deploy.control.surroundings import swept_clearance
from crossnav.deploy.state import NavigatorState
from crossnav.kernels.geometry import FAR, clip, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.odometry import coast
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Pose, Twist, to_local
from crossnav.routing.explorer import ObstacleMap
from crossnav.routing.manoeuvres import least_gap
from crossnav.routing.paths import (
    advance_along,
    direction,
    distance_from,
    find_closure,
    length_of,
    look_ahead,
    point_at,
)

POLITE = 0.6
"""A body that must wait stops this many metres short of what is in its way."""
_JOINED, _STRAYED = 0.3, 0.5
_TIGHT_SLACK, _LOOSE_SLACK = 0.08, 0.4
"""How near to the tip of a cusp the body must come: by its own steering, and by the policy's."""
_SWERVE, _FORESIGHT, _REJOIN, _LONGEST_SKIP = 1.3, 1.5, 1.5, 6.0
"""Beyond the braking distance, a closure is left to the policy from this far, and noticed from farther."""
_CARROT, _CARROT_TIME = 0.25, 0.18
_CHORD, _SIDEWAYS_ACCELERATION, _CRAWL = 0.3, 1.5, 0.1
_FACING, _ASKEW, _BEHIND = 0.3, 0.7, 2.4


@inline
def _braking_distance(state: NavigatorState) -> float:
    speed = np.float64(state.limited.max_vx)
    return speed * (speed / (2 * state.body.max_ax) + state.body.lag)


@kernel
def _closure_from(
    state: NavigatorState, known: ObstacleMap, start: float, reach: float
) -> tuple[float, float]:
    # Once it is closed, a stretch opens only with some more room, so that noise does not toggle it.
    gap = least_gap(state.body) + (0.01 if state.detour.begin < FAR else 0.0)
    return find_closure(state.path, known, envelope_of(state.body), gap, start, reach)


@kernel
def update_progress(state: NavigatorState, known: ObstacleMap, pose: Pose) -> None:
    """Move on along the path, past a closure only by coming back to the path behind it."""
    path, detour = state.path, state.detour
    if detour.begin < FAR and (not detour.is_on_path or is_at_closure(state)):
        place, (x, y) = detour.end, point_at(path, detour.begin)
        # Farther on, only a stretch that leads away counts, and not the next row of a field.
        while place < min(detour.end + _LONGEST_SKIP, length_of(path)) and (
            place <= rejoining_place(state) or place - detour.begin < 1.3 * distance_from(path, place, x, y)
        ):
            if distance_from(path, place, pose.x, pose.y) < min(_JOINED + 0.1, path.offset + _JOINED):
                path.position, detour.begin = place, FAR
                break
            place += 0.1
    advance_along(path, pose.x, pose.y, _TIGHT_SLACK if state.steers else _LOOSE_SLACK, detour.begin)
    reach = _SWERVE + _FORESIGHT + _braking_distance(state)
    detour.begin, detour.end = _closure_from(state, known, path.position, reach)
    detour.skipped = detour.skipped if detour.begin < FAR else 0.0
    detour.end = max(detour.end, detour.skipped)
    detour.is_on_path = path.offset < (_STRAYED if detour.is_on_path else _JOINED)


@kernel
def rejoining_place(state: NavigatorState) -> float:
    detour = state.detour
    return look_ahead(state.path, min(detour.end, length_of(state.path)), _REJOIN / 2)


@kernel
def skip_enclosure(state: NavigatorState, known: ObstacleMap) -> bool:
    """Aim beyond the next closure, if it is near: the opening before it may be the inside of something."""
    detour = state.detour
    begin, end = _closure_from(state, known, detour.end, detour.begin + _LONGEST_SKIP - detour.end)
    if begin == FAR or detour.end >= length_of(state.path):
        return False
    detour.end = detour.skipped = end
    return True


@kernel
def is_at_closure(state: NavigatorState) -> bool:
    """Whether it is time to leave the path."""
    reach = _SWERVE + _braking_distance(state)
    return look_ahead(state.path, state.path.position, reach) >= state.detour.begin - 0.1


@inline
def _cornering_speed(state: NavigatorState, speed: float) -> float:
    """The speed from which the body can slow for every bend ahead."""
    body, path = state.body, state.path
    top: float = np.float64(state.limited.max_vx)
    early, ahead = speed * reaction_time(state) + _CHORD, 0.0
    while ahead < min(early + top * top / body.max_ax, path.left - _CHORD / 2):
        place = max(path.position + ahead, _CHORD / 2)
        (x0, y0), (x1, y1) = direction(path, place - _CHORD, place), direction(path, place, place + _CHORD)
        curvature = abs(math.atan2(x0 * y1 - y0 * x1, x0 * x1 + y0 * y1)) / _CHORD + 1e-6
        sideways = min(_SIDEWAYS_ACCELERATION, 0.3 * body.max_yaw_accel)
        bend = max(min(0.7 * body.max_yaw_rate / curvature, math.sqrt(sideways / curvature)), _CRAWL)
        top = min(top, math.sqrt(bend * bend + body.max_ax * max(ahead - early, 0.0)))
        ahead += _CHORD / 2
    return top


@inline
def steering_lead(state: NavigatorState) -> float:
    """The usual time until a command takes effect."""
    return (state.shield.delay + state.shield.period) / 2 + state.body.lag


@kernel
def pursue(state: NavigatorState, pose: Pose, stop: float) -> tuple[Twist, bool]:
    """Pure pursuit up to the place `stop`, from where the body will be when the command takes effect.

    Returns the twist, and False if the body has no room to face along the path.
    """
    body, path, twist = state.body, state.path, as_twist(state.track.twist)
    speed, lead = abs(twist.vx), steering_lead(state)
    reach = _CARROT + path.offset + speed * (lead + _CARROT_TIME)
    x, y = to_local(coast(pose, twist, lead), *point_at(path, look_ahead(path, path.position, reach)))
    angle, sign = math.atan2(y, x), 1.0
    top = _cornering_speed(state, speed)
    if abs(angle) > _ASKEW and swept_clearance(state, (0.0, 0.0, 0.0), (0.0, 0.0, angle)) < least_gap(body):
        if abs(angle) < _BEHIND or body.max_reverse == 0:
            return Twist(0.0, 0.0, 0.0), False
        angle, sign, top = wrap(angle + math.pi), -1.0, min(top, state.limited.max_reverse / 2)
    leg = look_ahead(path, path.position, 1 + 3 * _braking_distance(state) + 2 * top * reaction_time(state))
    way = min(leg + path.offset, stop) - path.position
    curvature = 2 * y / max(x * x + y * y, _CARROT**2)
    top = min(top, 0.9 * body.max_yaw_rate / (abs(curvature) + 1e-6))
    facing = clip((_ASKEW - abs(angle)) / (_ASKEW - _FACING), 0.0, 1.0)
    vx = sign * facing * closing_speed(state, max(way, 0.0), np.float64(body.max_ax), top)
    along = ramp(state, Twist(vx, 0.0, 0.0)).vx * curvature
    turn = facing * along + (1 - facing) * turning_rate(state, angle)
    return Twist(vx, 0.0, clip(turn, -body.max_yaw_rate, body.max_yaw_rate)), True
