"""The last metre: whether the body fits on the goal, and a turn, a straight and a turn onto it."""

import math

import numpy as np

from crossnav.deploy.control.ride import as_twist, closing_speed, turning_rate
from crossnav.deploy.control.surroundings import Triple, poses_between, survey_goal, swept_clearance
from crossnav.deploy.state import NavigatorState
from crossnav.kernels.geometry import FAR, clip, least_lane, rotate, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import highest, lane
from crossnav.perception.points import SECTORS
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.robot.motion import Pose, Twist, is_stop, pose_at
from crossnav.routing.manoeuvres import clearance_at, clearances, least_gap

NO_APPROACH, _FORWARDS, _BACKWARDS, _SIDEWAYS = range(4)
_RING = 12
_FITS = 0.005
_FACING = 0.5
_SAME = 0.004


@inline
def has_arrived(state: NavigatorState, yaw: float) -> bool:
    """A moving body goes on a little past the edge of the tolerances, so that it stays inside them."""
    arrival, distance, heading = state.arrival, state.goal_tolerance, state.heading_tolerance
    if not (arrival.is_done or is_stop(as_twist(state.sent))):
        distance, heading = distance - min(0.4 * distance, 0.02), heading - min(0.5 * heading, 0.03)
    arrival.is_done = state.goal_distance <= distance and not abs(yaw) > heading
    return arrival.is_done


@kernel
def _best_heading(state: NavigatorState, x: float, y: float, yaw: float) -> tuple[float, float]:
    """The clearance at a place, up to what is needed, and the least turn from `yaw` that gives it."""
    body, points, gap = state.body, state.around.at_goal, least_gap(state.body)
    middle, span = (0.0, math.pi) if math.isnan(yaw) else (yaw, min(0.45 * state.heading_tolerance, math.pi))
    if clearance_at(body, points, pose_at(x, y, middle), 0.3) >= gap:
        return gap, 0.0
    poses = poses_between((x, y, middle - span), (x, y, middle + span))
    gaps = clearances(body, points, poses, 0.3)
    best = least_lane(-gaps)
    return min(np.float64(highest(gaps)), gap), lane(poses.yaw, best) - middle


@kernel
def find_fit(state: NavigatorState, ranges: np.ndarray, pose: Pose, goal: Triple) -> bool:
    """Shift the aim, within the tolerances, to where the body fits. False if it fits nowhere in sight."""
    arrival, gap, (x, y, yaw) = state.arrival, least_gap(state.body), goal
    survey_goal(state, pose, x, y)
    dx, dy = rotate(arrival.shift_x, arrival.shift_y, pose.cos, -pose.sin)
    best, arrival.shift_yaw = _best_heading(state, x + dx, y + dy, yaw)
    for index in range(3 * _RING):
        if best >= gap:
            break
        radius = (index // _RING + 1) / 3 * (state.goal_tolerance - min(0.6 * state.goal_tolerance, 0.05))
        angle = 2 * math.pi * index / _RING
        shift_x, shift_y = radius * math.cos(angle), radius * math.sin(angle)
        dx, dy = rotate(shift_x, shift_y, pose.cos, -pose.sin)
        if math.hypot(x + dx, y + dy) < ranges[sector_at(sector_position(x + dx, y + dy, SECTORS), SECTORS)]:
            clearance, turn = _best_heading(state, x + dx, y + dy, yaw)
            if clearance > best + _SAME or clearance >= gap:
                best, arrival.shift_x, arrival.shift_y, arrival.shift_yaw = clearance, shift_x, shift_y, turn
    return best > _FITS


@inline
def aim_of(state: NavigatorState, pose: Pose, goal: Triple) -> Triple:
    dx, dy = rotate(state.arrival.shift_x, state.arrival.shift_y, pose.cos, -pose.sin)
    return goal[0] + dx, goal[1] + dy, goal[2] + state.arrival.shift_yaw


@inline
def _heading(way: int, x: float, y: float, precision: float) -> float:
    """Which way to face on the straight. Close up, the bearing of a point means little."""
    if way == _SIDEWAYS or (
        abs(y) < precision / 2 and abs(x) < 8 * precision and (x > 0) == (way == _FORWARDS)
    ):
        return 0.0
    return math.atan2(y, x) if way == _FORWARDS else math.atan2(-y, -x)


@kernel
def choose_approach(state: NavigatorState, aim: Triple, precision: float, short: float) -> int:
    """The quickest free way onto a pose, or to `short` of it, whose yaw may be NaN; or NO_APPROACH."""
    body, arrival, (x, y, yaw) = state.body, state.arrival, aim
    distance, best, least = math.hypot(x, y), NO_APPROACH, FAR
    arrival.is_placed = distance < precision * (1.6 if arrival.is_placed else 1.0)
    share = 0.0 if arrival.is_placed else max(1 - short / distance, 0.0)
    here, end_x, end_y = (0.0, 0.0, 0.0), x * share, y * share
    gap = min(least_gap(body), swept_clearance(state, here, here) - _SAME)
    if not math.isnan(yaw):
        gap = min(gap, max(swept_clearance(state, aim, aim) - _SAME, _FITS))
    for way in range(_FORWARDS, _SIDEWAYS + 1):
        heading = 0.0 if arrival.is_placed else _heading(way, x, y, precision)
        turn = 0.0 if math.isnan(yaw) else wrap(yaw - heading)
        is_reverse = way == _BACKWARDS or (way == _SIDEWAYS and x < -precision / 2)
        if (is_reverse and body.max_reverse == 0) or (way == _SIDEWAYS and body.max_vy == 0):
            continue
        seconds = (abs(heading) + abs(turn)) / min(body.max_yaw_rate, 1.5) + distance * (
            3 * is_reverse + (abs(y) / distance / body.max_vy + 1 if way == _SIDEWAYS and share else 0.0)
        )
        faced, there = (0.0, 0.0, heading), (end_x, end_y, heading)
        if (
            seconds < least
            and swept_clearance(state, here, faced) >= gap
            and swept_clearance(state, faced, there) >= gap
            and swept_clearance(state, there, (end_x, end_y, heading + turn)) >= gap
        ):
            best, least = way, seconds
    return best


@kernel
def approach(state: NavigatorState, way: int, aim: Triple, precision: float) -> Twist:
    body, (x, y, yaw) = state.limited, aim
    ahead = np.float64(body.max_vx if x > 0 else body.max_reverse)
    if way == _SIDEWAYS or state.arrival.is_placed:
        vx = closing_speed(state, x, np.float64(state.body.max_ax), ahead)
        vy = (
            closing_speed(state, y, np.float64(state.body.max_ay), np.float64(body.max_vy))
            if body.max_vy
            else 0.0
        )
        if state.arrival.is_placed:
            return Twist(vx, vy, 0.0 if math.isnan(yaw) else turning_rate(state, wrap(yaw)))
        rate = min(abs(vx / x) if vx else FAR, abs(vy / y) if vy else FAR, 10.0)
        return Twist(x * rate if vx else 0.0, y * rate, 0.0)
    heading = _heading(way, x, y, precision)
    # The nearer the goal, the better the body must face it before it drives, or it would orbit.
    facing = clip(1 - abs(heading) / min(_FACING, 0.1 + abs(x)), 0.0, 1.0)
    return Twist(
        facing * closing_speed(state, x, np.float64(state.body.max_ax), ahead),
        0.0,
        turning_rate(state, heading),
    )
