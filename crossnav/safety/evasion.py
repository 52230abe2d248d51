"""Whether a command keeps the body out of the places where moving things will be.

A command does if the body can hold it for a while, then brake, and meet nothing within the horizon.
"""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANES,
    Lanes,
    first_bit,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.movers import (
    Movers,
    find_movers,
    keep_movers_within,
    mover_from,
    movers_near,
    speed_towards,
)
from crossnav.perception.points import PreparedScan, clearance_among, prepare_scan
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance
from crossnav.robot.motion import Twist, advance, origin_lanes, scaled, stopping_time, tick_of, twist_lanes
from crossnav.robot.primitives import PADDED, normalized_lanes, scale

_TICK, _LEAST_HORIZON, _AT_REST = 0.08, 1.0, 0.3
"""The horizon reaches at least this many seconds beyond a stop from full speed."""
_FORESIGHT = 1.2
"""A replacement must do well for this many seconds longer, so that it does not just put a meeting off."""
_GAP, _GROWTH = 0.03, 0.03
"""What is kept from a moving thing, and how much more for each second ahead."""
_DRIVING_INTO = 20.0
"""For each metre a second towards it, an overlap counts this many times more."""
_HOLDS = np.array([0.0, 0.35, 0.9, FAR], np.float32)
"""For how many seconds a command may be held on, beyond its period."""
_HOLD_LANES = np.resize(_HOLDS, LANES)


class Outlook(Record):
    """The movers that could come near within `horizon` seconds, the scan of all else, and work space."""

    movers, scan, horizon, harms = Movers(), PreparedScan(), 0.0, floats(PADDED)


@kernel
def watch_movers(
    outlook: Outlook, body: Body, ranges: np.ndarray, velocities: np.ndarray, reaction: float
) -> None:
    movers, envelope = outlook.movers, envelope_of(body)
    find_movers(ranges, velocities, body.max_range, movers)
    if not movers.count:
        return
    top, speed = (
        Twist(np.float64(body.max_vx), 0.0, 0.0),
        math.hypot(max(body.max_vx, body.max_reverse), body.max_vy),
    )
    outlook.horizon = max(reaction + stopping_time(body, top) + _AT_REST, _LEAST_HORIZON)
    longest = outlook.horizon + _FORESIGHT
    keep_movers_within(movers, envelope.turning_radius + _GAP + _GROWTH * longest, speed, longest)
    for index in range(movers.count):
        # A body that is too near already must only come no nearer.
        clearance = point_clearance(envelope, movers.x[index], movers.y[index])
        movers.radius[index] = min(movers.radius[index], clearance - _GAP)
    reach = speed * longest + envelope.turning_radius
    prepare_scan(movers.standing, body.max_range, reach, outlook.scan.ranges, outlook.scan.points)


@inline
def _harm(
    outlook: Outlook,
    body: Body,
    twist: Twist,
    sent: Twist,
    timing: tuple[float, float],
    command: Twist,
    hold: Lanes,
    horizon: float,
) -> Lanes:
    """How deeply and how hard sixteen plans run into movers; 0 for one that is clear."""
    movers, envelope, (delay, period) = outlook.movers, envelope_of(body), timing
    pose, now, harm, tick = origin_lanes(), twist_lanes(*twist), splat(0), tick_of(body, _TICK)
    for step in range(math.ceil(horizon / _TICK)):
        middle, time = (step + 0.5) * _TICK, (step + 1) * _TICK
        held = scaled(command, where(middle < delay + max(period, _TICK) + hold, 1, 0))
        pose, now = advance(pose, now, twist_lanes(*sent) if middle < delay else held, tick)
        gap = _GAP + _GROWTH * time
        near = movers_near(movers, pose, time, envelope.turning_radius + gap)
        while near:
            index = first_bit(near)
            near &= near - 1
            x, y = mover_from(movers, index, pose, time)
            depth = maximum(gap + movers.radius[index] - point_clearance(envelope, x, y), 0)
            harm += depth * (1 + _DRIVING_INTO * speed_towards(now, x, y)) * (_TICK / (0.3 + time))
        # The exact check of what stands covers only the shortest hold.
        touches = clearance_among(envelope, pose, outlook.scan.points, 0.05) <= 0
        harm = where(touches & (hold > 0), FAR, harm)
    return harm


@kernel
def is_clear_of_movers(
    outlook: Outlook, body: Body, twist: Twist, sent: Twist, timing: tuple[float, float], command: Twist
) -> bool:
    """`sent` is the last command, and `timing` is the delay and the period."""
    if not outlook.movers.count:
        return True
    return (
        lowest(
            _harm(
                outlook,
                body,
                twist,
                sent,
                timing,
                twist_lanes(*command),
                load(_HOLD_LANES, 0),
                outlook.horizon,
            )
        )
        == 0
    )


@kernel
def weigh_primitives(
    outlook: Outlook, body: Body, twist: Twist, sent: Twist, timing: tuple[float, float]
) -> None:
    """Write each primitive's least harm."""
    for first in range(0, PADDED, LANES):
        command, least = scale(body, normalized_lanes(first)), splat(FAR if outlook.movers.count else 0)
        for hold in range(len(_HOLDS) if outlook.movers.count else 0):
            least = minimum(
                least,
                _harm(
                    outlook,
                    body,
                    twist,
                    sent,
                    timing,
                    command,
                    splat(_HOLDS[hold]),
                    outlook.horizon + _FORESIGHT,
                ),
            )
        store(outlook.harms, first, least)
