"""The shield: a command goes out only if the body can still brake to rest after it, clear of what moves."""

import math

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record, floats
from crossnav.perception.memory import LidarView, in_view
from crossnav.perception.points import DRIFT
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Pose, Twist, is_stop, scaled
from crossnav.robot.primitives import (
    COUNT,
    STOP,
    is_distinct,
    nearest_primitive,
    normalized_primitive,
    scale,
    twist_distance,
)
from crossnav.safety.boundary import Boundary, trace_boundary
from crossnav.safety.braking import Hazards, Sweep, begin_sweep, fastest, hold, select_hazards, stopping_reach
from crossnav.safety.evasion import Outlook, is_clear_of_movers, weigh_primitives

DEFAULT_DELAY = 0.1
MAX_DELAY = 1.0
_HISTORY = 64
_DELAY_STEPS = 4
"""The true delay is unknown, so it is tried at this many steps up to the longest."""
_LEAST_STRICTNESS = 0.3
"""The share of the gaps that a body keeps if it starts inside them, so that it can leave."""
_SLOWER = (1.0, 0.7, 0.45, 0.25)
_TRUST = 0.5
"""The policy may know a way out that no held primitive is, so only this share of its harm counts."""
_LOOK_BEYOND = 0.4
"""Surfaces are traced this many seconds of travel beyond the stopping distance, to be remembered."""


class _Sent(Record):
    vx = vy = yaw_rate = duration = 0.0


class Shield(Record):
    """One body's shield. A command takes 0 to `delay` seconds to reach the base, and is held for `period`.

    Nothing is known beyond `sight`. `sent` is a ring of the last commands, and how long each was held.
    """

    boundary, hazards, outlook = Boundary(), Hazards(), Outlook()
    sent, newest = _Sent.array(_HISTORY), 0
    order = floats(COUNT)
    delay = period = sight = 0.0


@inline
def clear_shield(shield: Shield) -> None:
    """Forget the surfaces and the commands."""
    shield.boundary.remembered = shield.boundary.surfaces = shield.boundary.count = shield.newest = 0
    shield.hazards.strictness, sent = _LEAST_STRICTNESS, shield.sent[0]
    sent.vx, sent.vy, sent.yaw_rate, sent.duration = 0, 0, 0, math.inf


@inline
def note_command(shield: Shield, command: Twist) -> None:
    """Record what went out. `note_time` says for how long."""
    sent = shield.sent[shield.newest]
    if (sent.vx, sent.vy, sent.yaw_rate) != (command.vx, command.vy, command.yaw_rate):
        shield.newest = (shield.newest + (sent.duration > 0)) % _HISTORY
        sent = shield.sent[shield.newest]
        sent.vx, sent.vy, sent.yaw_rate, sent.duration = command.vx, command.vy, command.yaw_rate, 0


@inline
def note_time(shield: Shield, elapsed: float) -> None:
    shield.sent[shield.newest].duration += elapsed


@inline
def _limits(body: Body) -> Twist:
    return Twist(
        np.float64(max(body.max_vx, body.max_reverse)), np.float64(body.max_vy), np.float64(body.max_yaw_rate)
    )


@inline
def needed_sight(body: Body, twist: Twist, reaction: float) -> float:
    """How far from the origin obstacles can matter, at top speed."""
    top = fastest(twist, _limits(body))
    reach = stopping_reach(body, Twist(top.vx, top.vy, 0.0), reaction + _LOOK_BEYOND)
    return reach + envelope_of(body).turning_radius + body.margin


@kernel
def look(
    shield: Shield,
    body: Body,
    ranges: np.ndarray,
    twist: Twist,
    motion: Pose,
    slip: tuple[float, float],
    fresh: bool,
) -> None:
    """Take in an observation. The last three arguments are those of `trace_boundary`."""
    reach = needed_sight(body, twist, shield.delay + shield.period)
    trace_boundary(shield.boundary, ranges, np.float64(body.max_range), reach, motion, slip, fresh)


@inline
def doubt_blind_sectors(boundary: Boundary, body: Body, view: LidarView) -> None:
    for index in range(boundary.remembered, boundary.count if view.cos_half_fov > -1 else 0):
        x, y = boundary.x0[index], boundary.y0[index]
        if not in_view(view, x, y):
            boundary.doubt[index] = min(DRIFT * math.sqrt(x * x + y * y), body.margin / 2)


@inline
def _attainable(body: Body, twist: Twist, commanded: Twist, seconds: float) -> Twist:
    """A bound on the speeds within `seconds`, under commands no faster than `commanded`."""
    gained = Twist(
        min(abs(twist.vx) + body.max_ax * seconds, commanded.vx),
        min(abs(twist.vy) + body.max_ay * seconds, commanded.vy),
        min(abs(twist.yaw_rate) + body.max_yaw_accel * seconds, commanded.yaw_rate),
    )
    return fastest(twist, gained)


@inline
def _sent(shield: Shield, back: int) -> tuple[Twist, float]:
    sent = shield.sent[(shield.newest - back) % _HISTORY]
    return Twist(sent.vx, sent.vy, sent.yaw_rate), sent.duration


@inline
def _in_flight(shield: Shield, delay: float) -> tuple[int, float, Twist]:
    """How many commands back the base still is, for how long it follows that one, and their top speeds."""
    back, top = 0, Twist(0.0, 0.0, 0.0)
    while True:
        command, duration = _sent(shield, back)
        top = fastest(top, command)
        if duration >= delay - 1e-9 or back == _HISTORY - 1:
            return back, delay, top
        delay, back = delay - duration, back + 1


@kernel
def _after_delay(shield: Shield, body: Body, twist: Twist, delay: float) -> Sweep:
    """The sweep through the commands that are still on their way."""
    sweep, (oldest, left, _) = begin_sweep(twist), _in_flight(shield, delay)
    for back in range(oldest, -1, -1):
        command, duration = _sent(shield, back)
        sweep = hold(body, shield.hazards, shield.sight, sweep, command, left if back == oldest else duration)
    return sweep


@kernel
def _prepare(shield: Shield, body: Body, twist: Twist, commanded: Twist) -> Sweep:
    """Select the hazards for commands no faster than `commanded`, and sweep through the longest delay."""
    reaction = shield.delay + shield.period
    bound = _attainable(body, twist, fastest(_in_flight(shield, shield.delay)[2], commanded), reaction)
    select_hazards(body, shield.boundary, stopping_reach(body, bound, reaction), shield.hazards)
    return _after_delay(shield, body, twist, shield.delay)


@kernel
def _is_safe(shield: Shield, body: Body, twist: Twist, delayed: Sweep, command: Twist) -> bool:
    """Whether a command is safe at every delay. After a change of command, the longest is not the worst."""
    last, duration = _sent(shield, 0)
    steps = 1 if last == command and duration >= shield.delay else _DELAY_STEPS
    for step in range(steps, -1, -1):
        sweep = delayed if step == steps else _after_delay(shield, body, twist, shield.delay * step / steps)
        sweep = hold(body, shield.hazards, shield.sight, sweep, command, shield.period)
        if hold(body, shield.hazards, shield.sight, sweep, Twist(0.0, 0.0, 0.0), math.inf).spare < 0:
            return False
    return True


@kernel
def can_brake_after(shield: Shield, body: Body, twist: Twist, command: Twist) -> bool:
    """Whether a command is safe among what stands."""
    delayed = _prepare(shield, body, twist, command)
    return delayed.spare >= 0 and _is_safe(shield, body, twist, delayed, command)


@kernel
def safe_share(shield: Shield, body: Body, twist: Twist, wanted: Twist, least: float) -> float:
    """The share of its speed, down to `least`, at which the wanted arc is safe; 0 if there is none."""
    sent, timing = _sent(shield, 0)[0], (shield.delay, shield.period)
    if is_stop(wanted):
        return 1.0 if is_clear_of_movers(shield.outlook, body, twist, sent, timing, wanted) else 0.0
    delayed = _prepare(shield, body, twist, wanted)
    for share in _SLOWER:
        slowed = scaled(wanted, share)
        if (
            share >= least
            and delayed.spare >= 0
            and _is_safe(shield, body, twist, delayed, slowed)
            and is_clear_of_movers(shield.outlook, body, twist, sent, timing, slowed)
        ):
            return share
    return 0.0


@kernel
def best_safe_primitive(shield: Shield, body: Body, twist: Twist, wanted: Twist, scores: np.ndarray) -> int:
    """The primitive to send instead of `wanted`: the best safe one, or STOP.

    Where none keeps clear of what moves, it is the one that does the least harm.

    Args:
        scores: The policy's liking for each primitive. If empty, the nearer to `wanted` the better.
    """
    delayed, order = _prepare(shield, body, twist, _limits(body)), shield.order
    weigh_primitives(shield.outlook, body, twist, _sent(shield, 0)[0], (shield.delay, shield.period))
    harms = shield.outlook.harms
    harms[nearest_primitive(body, wanted.vx, wanted.vy, wanted.yaw_rate)] *= _TRUST
    for index in range(COUNT):
        normalized = normalized_primitive(index)
        order[index] = (
            scores[index] if len(scores) else -twist_distance(body, scale(body, normalized), wanted)
        )
        if not is_distinct(body, normalized):
            harms[index] = math.inf
    while delayed.spare >= 0:
        best = STOP
        for index in range(COUNT):
            best = index if (harms[index], order[best]) < (harms[best], order[index]) else best
        if best == STOP or _is_safe(shield, body, twist, delayed, scale(body, normalized_primitive(best))):
            return best
        harms[best] = math.inf
    return STOP
