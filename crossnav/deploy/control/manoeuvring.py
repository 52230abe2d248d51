"""Planning and driving a manoeuvre: out of a tight place, through one, or into a dock."""

import math

import numpy as np

from crossnav.deploy.control.ride import closing_speed, reaction_time, turning_rate
from crossnav.deploy.control.surroundings import Triple, survey_goal
from crossnav.deploy.state import NavigatorState
from crossnav.kernels.geometry import clip, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.odometry import pose_in, relative, set_stamped
from crossnav.robot.motion import Pose, Twist, from_local, pose_at
from crossnav.routing.manoeuvres import (
    BACK,
    SIDESTEP,
    TURN,
    add_root,
    begin_manoeuvre,
    clearance_at,
    copy_points,
    has_room_to_turn,
    least_gap,
)
from crossnav.safety.braking import LEAST_GAP

IDLE, PLANNING, ENTERING, MOVING = range(4)
"""A recovery's phases. While ENTERING, the body goes to where a docking manoeuvre begins."""
_SPEED, _HEADINGS = 0.3, 16
_PLACED, _FACED, _LEEWAY = 0.006, 0.008, 0.002


@kernel
def plan_escape(state: NavigatorState, pose: Pose, target: tuple[float, float], may_settle: bool) -> None:
    """Search for a way to `target`. If it `may_settle`, a body that is hemmed in only needs room to turn."""
    recovery, points = state.recovery, state.around.bounds
    begin_manoeuvre(recovery.plan, points, target, False)
    recovery.plan.seeks_room = may_settle and not has_room_to_turn(state.body, points, 0.0, 0.0)
    add_root(recovery.plan, state.body, 0.0, 0.0, 0.0)
    set_stamped(recovery.origin, 0.0, pose)
    recovery.phase = PLANNING


@kernel
def plan_docking(state: NavigatorState, pose: Pose, aim: Triple) -> None:
    """Search from the goal back to a place with room to turn. A goal with no yaw may have any that fits."""
    recovery, points, (x, y, yaw) = state.recovery, state.around.at_goal, aim
    survey_goal(state, pose, x, y)
    begin_manoeuvre(recovery.plan, state.around.standing, (0.0, 0.0), True)
    copy_points(points, recovery.plan.more_points)
    for index in range(_HEADINGS if math.isnan(yaw) else 0):
        heading = state.arrival.shift_yaw + 2 * math.pi * index / _HEADINGS
        if not index or clearance_at(state.body, points, pose_at(x, y, heading), 0.3) >= least_gap(
            state.body
        ):
            add_root(recovery.plan, state.body, x, y, heading)
    if not math.isnan(yaw):
        add_root(recovery.plan, state.body, x, y, yaw)
    set_stamped(recovery.origin, 0.0, pose)
    recovery.phase = PLANNING


@kernel
def waypoint(state: NavigatorState, index: int) -> Pose:
    """A pose of the manoeuvre, by odometry."""
    origin, row = pose_in(state.recovery.origin), state.recovery.plan.poses[index]
    x, y = from_local(origin, row[0], row[1])
    return pose_at(x, y, origin.yaw + row[2])


@inline
def allow_for_sectors(state: NavigatorState) -> None:
    """Beside a wall, the arc of the sector across a corner all but touches it, which would forbid any turn.

    While the returns themselves are well clear, the shield lets a manoeuvre come a little nearer to arcs.
    """
    clearance = clearance_at(state.body, state.around.standing, pose_at(0, 0, 0), 0.1)
    state.shield.hazards.leeway = clip(clearance - LEAST_GAP, 0.0, _LEEWAY)


@inline
def _rest_of_run(state: NavigatorState, column: int) -> float:
    """The length of the legs after this one that go on in the same way."""
    plan, leg, rest = state.recovery.plan, state.recovery.leg, 0.0
    for index in range(leg + 1, plan.length):
        if plan.legs[index, 0] != plan.legs[leg, 0] or plan.legs[index, column] * plan.legs[leg, column] < 0:
            break
        rest += plan.legs[index, column]
    return rest


@inline
def _along_arc(state: NavigatorState, error: Pose, way: float, curvature: float) -> Twist:
    """`error` is the body's pose, seen from the arc's end."""
    body = state.limited
    top = min(_SPEED, body.max_vx if way > 0 else body.max_reverse, 0.12 / reaction_time(state))
    top = min(top, 0.3 * min(body.max_yaw_rate, body.max_yaw_accel / 2) / (abs(curvature) + 1e-6))
    vx = closing_speed(state, way, np.float64(state.body.max_ax), top)
    aside, askew = error.y - curvature * error.x**2 / 2, wrap(error.yaw - curvature * error.x)
    settling = max(0.2, 4 * top * reaction_time(state))
    turn = vx * (curvature - aside / settling**2) - abs(vx) * 2 * askew / settling
    return Twist(vx, 0.0, clip(turn, -body.max_yaw_rate, body.max_yaw_rate))


@kernel
def drive_manoeuvre(state: NavigatorState, pose: Pose) -> Twist:
    """The twist for the present leg. After the last, the phase is IDLE."""
    recovery, body = state.recovery, state.limited
    while recovery.leg < recovery.plan.length:
        leg, error = recovery.plan.legs[recovery.leg], relative(waypoint(state, recovery.leg + 1), pose)
        column = 1 if leg[0] <= BACK else 2 if leg[0] == SIDESTEP else 3
        left, rest = -(error.x, error.y, error.yaw)[column - 1], _rest_of_run(state, column)
        if math.copysign(1.0, leg[column]) * left > (0.0 if rest else _FACED if column == 3 else _PLACED):
            if leg[0] == TURN:
                return Twist(0.0, 0.0, clip(turning_rate(state, left + rest), -0.8, 0.8))
            if leg[0] == SIDESTEP:
                top = min(_SPEED, np.float64(body.max_vy))
                return Twist(0.0, closing_speed(state, left + rest, np.float64(state.body.max_ay), top), 0.0)
            return _along_arc(state, error, left + rest, leg[3] / leg[1])
        recovery.leg, recovery.stalled_for = recovery.leg + 1, 0.0
    recovery.phase = IDLE
    return Twist(0.0, 0.0, 0.0)
