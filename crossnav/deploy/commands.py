"""The second half of a step: from the policy's choice to the twist that goes out, and its status."""

import math

import numpy as np

from crossnav.deploy.control.recovery import note_refusal
from crossnav.deploy.control.ride import (
    as_twist,
    no_faster,
    ramp,
    reaction_time,
    slowed_for_clearance,
    stoppable_speed,
)
from crossnav.deploy.control.traction import as_the_base_needs, watch_traction, within_grip
from crossnav.deploy.state import ARRIVED, BAD_OUTPUT, BRAKING, DRIVING, WAITING, NavigatorState
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.memory import turning_circle
from crossnav.perception.odometry import pose_in, set_stamped
from crossnav.robot.motion import Twist, is_stop, scaled
from crossnav.robot.primitives import COUNT, STOP, nearest_primitive, normalized_primitive, scale
from crossnav.safety.shield import best_safe_primitive, can_brake_after, note_command, safe_share

INDEX, SCORES, TWIST = range(3)
"""What a policy's output holds: one primitive, a score for each, or a normalized twist."""

_IDLE_TIME = 1.0
_WARY_TIME = 3.0
_POLICY_TIME = 1.0
"""The policy drives for this long after the shield has refused the Navigator's own steering."""
_HEMMED_IN, _LOOKING_RATE, _NEW_PLACE = 0.1, 1.5, 0.15
"""Unknown space this near the turning circle is worth a look, at up to this many radians a second."""


@inline
def _choice(output: np.ndarray, form: int) -> int:
    best = int(output[0]) if form == INDEX else STOP
    for index in range(COUNT if form == SCORES else 0):
        best = index if output[index] > output[best] else best
    return best


@inline
def _short_of_goal(state: NavigatorState, command: Twist) -> Twist:
    """The same arc, slowed so that the body can stop before it passes the goal."""
    body, distance = state.body, state.goal_distance - state.goal_tolerance / 3
    braking = min(body.max_ax, body.max_ay) if command.vy != 0 else body.max_ax
    return no_faster(command, max(stoppable_speed(distance, braking, reaction_time(state)), 0.1))


@inline
def _look_round(state: NavigatorState, now: float) -> float:
    """The yaw rate with which a body that is stuck beside unknown space turns to see it; otherwise 0.

    Policies take unknown space for a wall, and do not know that turning can remove it.
    """
    body, here = state.body, state.track.now
    if state.sectors.nearest_unknown > turning_circle(body) + _HEMMED_IN:
        state.looking_until = -math.inf
    elif (
        now >= state.looking_until
        and math.hypot(here.x - state.looked_at.x, here.y - state.looked_at.y) > _NEW_PLACE
    ):
        patience = _IDLE_TIME + 1.5 / body.max_yaw_rate + body.max_yaw_rate / body.max_yaw_accel
        if now - state.idle_since >= _IDLE_TIME / 2 or state.recovery.stalled_for > patience:
            set_stamped(state.looked_at, now, pose_in(here))
            state.looking_turn = math.copysign(min(body.max_yaw_rate, _LOOKING_RATE), state.goal_bearing)
            state.looking_until = now + 2 * math.pi / abs(state.looking_turn)
    return state.looking_turn if now < state.looking_until else 0.0


@inline
def _shielded(state: NavigatorState, wanted: Twist, scores: np.ndarray) -> tuple[Twist, int, bool]:
    """What to aim for, its primitive if that is a new one (or -1), and whether the shield stepped in."""
    body, shield, now = state.body, state.shield, state.track.now.time
    twist, is_free = as_twist(state.track.twist), state.hold == DRIVING and not state.steers
    looks = is_free and state.speed_limit > 0 and not shield.outlook.movers.count
    turn = Twist(0.0, 0.0, _look_round(state, now) if looks else 0.0)
    if turn.yaw_rate and safe_share(shield, body, twist, turn, 0.0):
        wanted = turn
    else:
        state.looking_until = -math.inf
    share = safe_share(shield, body, twist, wanted, 0.0)
    if share > 0:
        looking = nearest_primitive(body, 0.0, 0.0, turn.yaw_rate) if now < state.looking_until else -1
        return scaled(wanted, share), looking, share < 1
    state.wary_until = now + _WARY_TIME
    if state.steers:
        state.policy_until = now + _POLICY_TIME
        if not shield.outlook.movers.count:
            return Twist(0.0, 0.0, 0.0), STOP, True
    primitive = best_safe_primitive(shield, state.limited, twist, wanted, scores)
    other = no_faster(scale(state.limited, normalized_primitive(primitive)), state.speed_limit)
    if state.speed_limit < math.inf and not (
        state.speed_limit and can_brake_after(shield, body, twist, other)
    ):
        return Twist(0.0, 0.0, 0.0), STOP, True
    return other, primitive, True


@inline
def _ramped(state: NavigatorState, aim: Twist) -> Twist:
    """A step towards `aim` if that is safe, or else towards rest, or else an emergency stop."""
    stop, twist = Twist(0.0, 0.0, 0.0), as_twist(state.track.twist)
    command = ramp(state, aim)
    if not state.shielded or command == aim or can_brake_after(state.shield, state.body, twist, command):
        return command
    command = ramp(state, stop)
    return command if can_brake_after(state.shield, state.body, twist, command) else stop


@kernel
def decide(states: np.ndarray, output: np.ndarray, form: int) -> tuple[tuple[float, float, float], int, bool]:
    """The twist to send for a policy's `output`, its status, and whether the shield replaced it."""
    state, stop = states[0], Twist(0.0, 0.0, 0.0)
    body, now = state.limited, state.track.now.time
    primitive, intervened = _choice(output, form), False
    wanted = normalized_primitive(primitive)
    if form == TWIST:
        wanted = Twist(clip(output[0], -1, 1), clip(output[1], -1, 1), clip(output[2], -1, 1))
    is_number = math.isfinite(
        output[0] + output[1] + output[2] if form == TWIST else output[primitive * form]
    )
    aim = as_twist(state.steering) if state.steers else _short_of_goal(state, scale(body, wanted))
    if state.hold != DRIVING or not is_number or state.speed_limit == 0:
        aim, primitive = stop, STOP
    watch_traction(state)
    aim = within_grip(state, no_faster(aim, state.speed_limit))
    if state.shielded and is_number:
        aim = slowed_for_clearance(state, aim)
        if state.hold != ARRIVED:
            aim, other, intervened = _shielded(state, aim, output[: COUNT if form == SCORES else 0])
            primitive = other if other >= 0 else primitive
    command = _ramped(state, aim) if is_number else stop
    intervened |= is_number and command != ramp(state, aim)
    note_refusal(state, intervened and (is_stop(command) or not state.steers))
    if form == TWIST or state.steers:
        primitive = nearest_primitive(body, aim.vx, aim.vy, aim.yaw_rate)
    is_idle = is_stop(command) and state.hold == DRIVING and state.speed_limit > 0
    state.idle_since = min(state.idle_since, now) if is_idle else math.inf
    status = DRIVING
    if is_stop(command):
        waits = now - state.idle_since >= _IDLE_TIME and not state.recovery.phase
        status = state.hold if state.hold != DRIVING else WAITING if waits else BRAKING
    if status == ARRIVED:
        state.path.resumes = False
    state.previous = primitive if is_number and status <= BRAKING else STOP
    state.sent[0], state.sent[1], state.sent[2] = command
    note_command(state.shield, command)
    command = as_the_base_needs(state, command)
    return (
        (command.vx + 0.0, command.vy + 0.0, command.yaw_rate + 0.0),
        status if is_number else BAD_OUTPUT,
        intervened,
    )
