"""The second half of a step: from the policy's choice to the twist that goes out, and its status."""

import math

import numpy as np

from crossnav.deploy.state import BAD_OUTPUT, BLOCKED, BRAKING, DRIVING, NavigatorState
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.memory import turning_circle
from crossnav.perception.odometry import coast, pose_in, set_stamped
from crossnav.robot.motion import Twist, pose_at
from crossnav.robot.primitives import COUNT, STOP, nearest_primitive, normalized_primitive, scale
from crossnav.routing.explorer import Explorer, ObstacleMap
from crossnav.routing.routes import LOOKAHEAD
from crossnav.safety.shield import best_safe_primitive, note_command, safe_share

INDEX, SCORES, TWIST = range(3)
"""What a policy's output holds: one primitive, a score for each, or a normalized twist."""

_IDLE_TIME = 1.0
_WALLED_TIME = 2.0
_RETRY_TIME = 10.0
_PAUSE = 1.0
_WARY_TIME = 3.0
_HEMMED_IN, _LOOKING_RATE = 0.1, 1.5
"""Unknown space this near the turning circle is worth a look, at up to this many radians a second."""
_HEADWAY = (0.15, 0.6)
"""Commands that add up to fewer metres and radians than these get the body nowhere."""


@inline
def _choice(output: np.ndarray, form: int) -> int:
    best = int(output[0]) if form == INDEX else STOP
    for index in range(COUNT if form == SCORES else 0):
        best = index if output[index] > output[best] else best
    return best


@inline
def _short_of_goal(state: NavigatorState, command: Twist) -> Twist:
    """The same arc, slowed so that the body can stop before it passes the goal."""
    body, speed = state.body, math.hypot(command.vx, command.vy)
    braking = min(body.max_ax, body.max_ay) if command.vy != 0 else body.max_ax
    reaction = state.shield.delay + state.shield.period + body.lag
    distance = state.goal_distance - state.goal_tolerance / 3
    limit = braking * (math.sqrt(reaction * reaction + 2 * distance / braking) - reaction)
    share = limit / speed if speed > limit else 1.0
    return Twist(command.vx * share, command.vy * share, command.yaw_rate * share)


@inline
def _is_walled_in(state: NavigatorState, obstacle_map: ObstacleMap, now: float) -> bool:
    """Whether the scans have shown no way to the goal for a while."""
    if (state.progress.count and state.progress.remaining > LOOKAHEAD) or (
        not obstacle_map.blocked and obstacle_map.progress.count
    ):
        state.walled, state.walled_since = False, math.inf
    elif obstacle_map.blocked:
        state.walled_since = min(state.walled_since, now)
        if not state.walled and now - state.walled_since >= _WALLED_TIME:
            state.walled, state.retry_at = True, now + _RETRY_TIME
        if state.walled and now >= state.retry_at:
            # What closed the way may have left while it was out of sight.
            obstacle_map.begun, state.retry_at = False, now + _RETRY_TIME
    return state.walled


@inline
def _note_headway(state: NavigatorState, command: Twist, now: float) -> None:
    """Once the commands have long cancelled out, the body rests for a moment, and then tries again."""
    body, intent = state.body, coast(pose_in(state.intent), command, state.elapsed)
    since = state.intent.time
    if (
        math.hypot(intent.x, intent.y) > _HEADWAY[0]
        or abs(intent.yaw) > _HEADWAY[1]
        or state.idle_since <= now - _IDLE_TIME
    ):
        since, intent = now, pose_at(0, 0, 0)
    elif now - since > max(4.0, 2 / body.max_vx, 4 / body.max_yaw_rate):
        since = state.paused_until = now + _PAUSE
    set_stamped(state.intent, since, intent)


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
        and math.hypot(here.x - state.looked_at.x, here.y - state.looked_at.y) > _HEADWAY[0]
    ):
        patience = _IDLE_TIME + _HEADWAY[1] / body.max_yaw_rate + body.max_yaw_rate / body.max_yaw_accel
        if now - state.idle_since >= _IDLE_TIME / 2 or now - state.intent.time > patience:
            set_stamped(state.looked_at, now, pose_in(here))
            state.looking_turn = math.copysign(min(body.max_yaw_rate, _LOOKING_RATE), state.goal_bearing)
            state.looking_until = now + 2 * math.pi / abs(state.looking_turn)
    return state.looking_turn if now < state.looking_until else 0.0


@kernel
def decide(
    states: np.ndarray, explorer: Explorer, output: np.ndarray, form: int
) -> tuple[tuple[float, float, float], int, bool]:
    """The twist to send for a policy's `output`, its status, and whether the shield replaced it."""
    state, stop = states[0], Twist(0.0, 0.0, 0.0)
    body, now, last = state.body, state.track.now.time, state.track.twist
    primitive = _choice(output, form)
    wanted = normalized_primitive(primitive)
    if form == TWIST:
        wanted = Twist(clip(output[0], -1, 1), clip(output[1], -1, 1), clip(output[2], -1, 1))
    is_number = math.isfinite(
        output[0] + output[1] + output[2] if form == TWIST else output[primitive * form]
    )
    command, share = _short_of_goal(state, scale(body, wanted)) if is_number else stop, 1.0
    is_held = _is_walled_in(state, explorer.obstacle_map[0], now) or now < state.paused_until
    if is_held:
        command, primitive = stop, STOP
    if state.shielded:
        twist = Twist(last[0], last[1], last[2])
        turn = Twist(
            0.0, 0.0, 0.0 if is_held or state.shield.outlook.movers.count else _look_round(state, now)
        )
        if turn.yaw_rate and safe_share(state.shield, body, twist, turn, 0.0):
            command, primitive = turn, nearest_primitive(body, 0.0, 0.0, turn.yaw_rate)
        else:
            state.looking_until = -math.inf
        share = safe_share(state.shield, body, twist, command, 0.0)
        if share > 0:
            command = Twist(command.vx * share, command.vy * share, command.yaw_rate * share)
        else:
            primitive = best_safe_primitive(
                state.shield, body, twist, command, output[: COUNT if form == SCORES else 0]
            )
            command, state.wary_until = scale(body, normalized_primitive(primitive)), now + _WARY_TIME
    if form == TWIST:
        primitive = nearest_primitive(body, command.vx, command.vy, command.yaw_rate)
    is_stop = command.vx == 0 and command.vy == 0 and command.yaw_rate == 0
    state.idle_since = min(state.idle_since, now) if is_stop else math.inf
    status = BRAKING if is_stop else DRIVING
    _note_headway(state, command, now)
    if not is_number or (is_stop and (is_held or now - state.idle_since >= _IDLE_TIME)):
        command, primitive, status = stop, STOP, BLOCKED if is_number else BAD_OUTPUT
    state.previous = primitive
    note_command(state.shield, command)
    return (command.vx + 0.0, command.vy + 0.0, command.yaw_rate + 0.0), status, share < 1
