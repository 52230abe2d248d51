"""What DWA and MPPI share: the scan as points, a checked step, the goal's cost and the braking test."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, bearing, clip, decay
from crossnav.kernels.jit import Record, inline, kernel
from crossnav.kernels.lanes import Lanes, lowest, maximum, minimum, splat, sqrt
from crossnav.perception.points import (
    POINTS,
    SECTORS,
    Points,
    bridge_gaps,
    clearance_among,
    place_points,
    resample,
)
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, envelope_of, sweep_allowance
from crossnav.robot.motion import (
    Pose,
    Tick,
    Twist,
    advance,
    origin_lanes,
    stopping_time,
    tick_of,
    to_local,
    twist_lanes,
)

PERIOD = 0.1
"""How long a command may be held before the next decision."""
WORKSPACE = np.dtype([("ranges", np.float32, SECTORS), ("points", POINTS)], align=True)
_LONGEST_TICK = 0.35


class Surroundings(NamedTuple):
    """Attributes:
    keep: The clearance that every pose needs: less than the body has now, so that it can always leave.
    """

    envelope: Envelope
    goal_x: float
    goal_y: float
    keep: float
    tick: Tick


@kernel
def survey(
    w: Record, body: Body, ranges: np.ndarray, goal: np.ndarray, steps: int, space: Record
) -> Surroundings:
    """Fill `space.points`, and size a horizon of `steps` for this body."""
    envelope = envelope_of(body)
    horizon = min(w.horizon + w.reach / body.max_vx + w.sweep / body.max_yaw_rate, _LONGEST_TICK * steps)
    resample(ranges, space.ranges)
    bridge_gaps(space.ranges, body.max_range)
    travel = math.hypot(max(body.max_vx, body.max_reverse), body.max_vy) * max(horizon, 1.5)
    reach = travel + envelope.turning_radius + body.margin + 3 * w.sigma
    place_points(space.ranges, min(reach, 0.999 * body.max_range), space.points)
    clearance = np.float64(lowest(clearance_among(envelope, origin_lanes(), space.points)))
    keep = max(min(body.margin * w.margin, clearance - 0.002), 0.002)
    distance = min(np.float64(goal[0]), w.carrot)
    goal_x, goal_y = distance * math.cos(goal[1]), distance * math.sin(goal[1])
    return Surroundings(envelope, goal_x, goal_y, keep, tick_of(body, horizon / steps))


@inline
def checked_step(
    w: Record, around: Surroundings, points: Points, pose: Pose, twist: Twist, command: Twist, tick: Tick
) -> tuple[Pose, Twist, Lanes, Lanes]:
    """The next pose and twist, the clearance there, and what is left of it beyond the need."""
    pose, after = advance(pose, twist, command, tick)
    clearance = clearance_among(around.envelope, pose, points)
    allowance = w.allowance * sweep_allowance(around.envelope, twist, after, tick.duration)
    return pose, after, clearance, clearance - maximum(allowance + around.keep / 2, around.keep)


@inline
def closeness(w: Record, clearance: Lanes) -> Lanes:
    return decay(maximum(clearance, 0) * (1 / w.sigma))


@inline
def goal_cost(w: Record, body: Body, around: Surroundings, pose: Pose) -> Lanes:
    """Seconds to drive to the local goal, and a share of those to face it, which fades close by."""
    x, y = to_local(pose, around.goal_x, around.goal_y)
    distance = sqrt(x * x + y * y)
    turn = abs(bearing(x, y)) * clip(distance * (1 / w.fade), 0, 1)
    return distance * (1 / body.max_vx) + turn * (w.heading / body.max_yaw_rate + w.facing / body.max_vx)


@inline
def stopping_slack(
    w: Record, body: Body, around: Surroundings, points: Points, twist: np.ndarray, command: Twist
) -> Lanes:
    """The least spare clearance when a command is held for PERIOD and the body then brakes."""
    pose, now, slack = origin_lanes(), twist_lanes(twist[0], twist[1], twist[2]), splat(FAR)
    seconds = stopping_time(body, Twist(twist[0], twist[1], twist[2])) + 2 * PERIOD
    tick = tick_of(body, PERIOD)
    for _ in range(min(math.ceil(seconds / PERIOD), 30)):
        pose, now, _, spare = checked_step(w, around, points, pose, now, command, tick)
        slack, command = minimum(slack, spare), twist_lanes(0, 0, 0)
    return slack
