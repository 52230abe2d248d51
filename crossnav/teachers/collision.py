"""How every planner checks a step, and a stop, against the scan's points."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import Lanes, lowest, maximum, minimum, splat
from crossnav.perception.points import Points, clearance_among
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, sweep_allowance
from crossnav.robot.motion import Pose, Tick, Twist, advance, origin_lanes, stopping_time, twist_lanes

REACTION_TIME = 0.1
"""How long a command may be held before the next decision."""
_LEAST_KEPT = 0.002
_LONGEST_STOP = 30


class CollisionCheck(NamedTuple):
    """Every pose needs the clearance `keep`, and `beyond_sweep` more than `sweep_share` of its allowance."""

    envelope: Envelope
    keep: float
    sweep_share: float
    beyond_sweep: float


@inline
def clearance_and_keep(envelope: Envelope, points: Points, margin: float) -> tuple[float, float]:
    """The clearance now, and the margin or a little less than that: a body inside its margin may leave."""
    clearance = np.float64(lowest(clearance_among(envelope, origin_lanes(), points)))
    return clearance, max(min(margin, clearance - _LEAST_KEPT), _LEAST_KEPT)


@inline
def checked_step(
    check: CollisionCheck, points: Points, pose: Pose, twist: Twist, command: Twist, tick: Tick, cap: float
) -> tuple[Pose, Twist, Lanes, Lanes]:
    """The next pose and twist, the clearance there up to `cap`, and its slack: what is left beyond need."""
    pose, after = advance(pose, twist, command, tick)
    clearance = clearance_among(check.envelope, pose, points, cap)
    allowance = check.sweep_share * sweep_allowance(check.envelope, twist, after, tick.duration)
    return pose, after, clearance, clearance - maximum(allowance + check.beyond_sweep, check.keep)


@inline
def braking_slack(
    body: Body, check: CollisionCheck, points: Points, twist: np.ndarray, command: Twist, tick: Tick
) -> Lanes:
    """The least slack when a command is held for one tick and the body then brakes."""
    pose, now, least = origin_lanes(), twist_lanes(twist[0], twist[1], twist[2]), splat(FAR)
    seconds = stopping_time(body, Twist(twist[0], twist[1], twist[2])) + 2 * REACTION_TIME
    for _ in range(min(math.ceil(seconds / tick.duration), _LONGEST_STOP)):
        pose, now, _, slack = checked_step(check, points, pose, now, command, tick, body.margin + 0.3)
        least, command = minimum(least, slack), twist_lanes(0, 0, 0)
    return least
