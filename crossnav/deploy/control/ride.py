"""How fast the body may go, and how fast its commands may change."""

import math

import numpy as np

from crossnav.deploy.control.surroundings import shares
from crossnav.deploy.state import NavigatorState
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import lowest, maximum, minimum, sqrt
from crossnav.robot.motion import Twist, displace, origin_lanes, scaled
from crossnav.routing.manoeuvres import clearances

CREEP, _TOUCHING, _SPEED_PER_METRE = 0.35, 0.05, 10.5
"""The speed allowed up to a clearance, and how much more for each metre beyond it."""
_LEAST_SHARE, _SHARE_PER_METRE = 0.25, 5.0
"""The same as a share of the top speed, so that slow bodies slow down too."""
_LONGEST_PERIOD = 0.2
_EASE, _CAUTION = 0.6, 1.6
"""The Navigator's own steering uses this share of the accelerations, and allows for this much more lag."""
_FASTEST_TURN = 1.5


@inline
def as_twist(values: np.ndarray) -> Twist:
    return Twist(values[0], values[1], values[2])


@inline
def no_faster(twist: Twist, limit: float) -> Twist:
    """The same arc at no more than `limit` m/s."""
    speed = math.sqrt(twist.vx**2 + twist.vy**2)
    return scaled(twist, limit / speed if speed > limit else 1.0)


@inline
def reaction_time(state: NavigatorState) -> float:
    return state.shield.delay + state.shield.period + state.body.lag


@inline
def stoppable_speed(distance: float, deceleration: float, reaction: float) -> float:
    return deceleration * (math.sqrt(reaction * reaction + 2 * max(distance, 0.0) / deceleration) - reaction)


@kernel
def closing_speed(state: NavigatorState, error: float, acceleration: float, top: float) -> float:
    """The signed speed that takes up an error, in metres or radians, without overshoot."""
    speed = stoppable_speed(abs(error), _EASE * acceleration, _CAUTION * max(reaction_time(state), 0.15))
    return math.copysign(min(speed, top), error)


@inline
def turning_rate(state: NavigatorState, angle: float) -> float:
    top = min(np.float64(state.body.max_yaw_rate), _FASTEST_TURN)
    return closing_speed(state, angle, np.float64(state.body.max_yaw_accel), top)


@kernel
def ramp(state: NavigatorState, wanted: Twist) -> Twist:
    """As near to `wanted` as the accelerations allow.

    It starts from the last command. The measured twist would feed the base's lag back into its commands.
    """
    body, sent, period = state.body, state.sent, min(state.elapsed, _LONGEST_PERIOD)
    ahead, sideways, turn = body.max_ax * period, body.max_ay * period, body.max_yaw_accel * period
    vx = clip(wanted.vx, sent[0] - ahead, sent[0] + ahead)
    vy = clip(wanted.vy, sent[1] - sideways, sent[1] + sideways)
    if vx * vx + vy * vy > state.speed_limit**2 + 1e-9:
        # One axis may rise faster than the other falls.
        vx, vy = vx if abs(vx) < abs(sent[0]) else sent[0], vy if abs(vy) < abs(sent[1]) else sent[1]
    return Twist(vx, vy, clip(wanted.yaw_rate, sent[2] - turn, sent[2] + turn))


@kernel
def slowed_for_clearance(state: NavigatorState, command: Twist) -> Twist:
    """The same arc, at a speed from which the body can slow to what each clearance along it allows."""
    body, speed = state.body, math.sqrt(command.vx**2 + command.vy**2)
    if speed <= min(CREEP, _LEAST_SHARE * body.max_vx):
        return command
    early = math.sqrt(state.sent[0] ** 2 + state.sent[1] ** 2) * (
        reaction_time(state) - state.shield.delay / 2
    )
    seconds = min(early / speed + speed / (2 * body.max_ax), 1.5 / max(abs(command.yaw_rate), 1e-3))
    arcs = scaled(command, shares())
    gaps = clearances(body, state.around.standing, displace(origin_lanes(), arcs, seconds), 0.3)
    allowed = minimum(
        maximum(gaps - _TOUCHING, 0) * _SPEED_PER_METRE + CREEP,
        (maximum(gaps, 0) * _SHARE_PER_METRE + _LEAST_SHARE) * body.max_vx,
    )
    run_up = maximum(shares() * (speed * seconds) - early, 0)
    return no_faster(command, np.float64(lowest(sqrt(allowed * allowed + run_up * (2 * body.max_ax)))))
