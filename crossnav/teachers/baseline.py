"""What DWA and MPPI share: their horizon, and the cost of each step of a sequence."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, bearing, clip, decay
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import Lanes, maximum, minimum, splat, sqrt, where
from crossnav.kernels.records import Record
from crossnav.perception.movers import Movers, clearance_from_movers, find_movers, keep_movers_within
from crossnav.perception.observation import ObservationArrays
from crossnav.perception.points import (
    PreparedScan,
    prepare_scan,
)
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import (
    Pose,
    Tick,
    Twist,
    origin_lanes,
    tick_of,
    to_local,
    twist_lanes,
)
from crossnav.teachers.collision import REACTION_TIME, CollisionCheck, checked_step, clearance_and_keep

_LONGEST_TICK = 0.35
_UNCAPPED = 100.0


class BaselineWeights(Record):
    """What both are tuned by. Costs are in seconds, and lengths in metres."""

    horizon = reach = sweep = margin = allowance = carrot = heading = facing = fade = sigma = 0.0
    clearance = blocked = progress = smooth = reverse = sidestep = idle = 0.0
    meeting = nearness = personal_space = growth = fading = crowd_horizon = 0.0


class Obstacles(Record):
    """What stands, and what moves."""

    scan, movers = PreparedScan(), Movers()


OBSTACLES = Obstacles.dtype


class Surroundings(NamedTuple):
    """What all sequences from one observation share. `reaction` is the tick of the braking test."""

    check: CollisionCheck
    goal_x: float
    goal_y: float
    tick: Tick
    reaction: Tick


class Sequences(NamedTuple):
    """Sixteen sequences so far: their least time to go, their least slack, and their cost summed by step."""

    pose: Pose
    twist: Twist
    best: Lanes
    slack: Lanes
    total: Lanes
    time: float


@kernel
def read_surroundings(
    w: BaselineWeights, rows: ObservationArrays, row: int, steps: int, obstacles: Obstacles
) -> Surroundings:
    """Fill `obstacles` from one observation, and size a horizon of `steps` for its body."""
    body, goal, scan, movers = rows.bodies[row], rows.goals[row], obstacles.scan, obstacles.movers
    envelope = envelope_of(body)
    find_movers(rows.ranges[row], rows.velocities[row], body.max_range, movers)
    keep_movers_within(movers, envelope.turning_radius + 1, body.max_vx, _LONGEST_TICK * steps)
    horizon = min(w.horizon + w.reach / body.max_vx + w.sweep / body.max_yaw_rate, _LONGEST_TICK * steps)
    horizon = min(horizon, w.crowd_horizon) if movers.count else horizon
    travel = math.hypot(max(body.max_vx, body.max_reverse), body.max_vy) * max(horizon, 1.5)
    reach = travel + envelope.turning_radius + body.margin + 3 * w.sigma
    prepare_scan(movers.standing, body.max_range, reach, scan.ranges, scan.points)
    keep = clearance_and_keep(envelope, scan.points, body.margin * w.margin)[1]
    check, distance = (
        CollisionCheck(envelope, keep, w.allowance, keep / 2),
        min(np.float64(goal[0]), w.carrot),
    )
    goal_x, goal_y = distance * math.cos(goal[1]), distance * math.sin(goal[1])
    return Surroundings(check, goal_x, goal_y, tick_of(body, horizon / steps), tick_of(body, REACTION_TIME))


@inline
def _goal_cost(w: BaselineWeights, body: Body, around: Surroundings, pose: Pose) -> Lanes:
    """Seconds to drive to the local goal, and a share of those to face it, which fades close by."""
    x, y = to_local(pose, around.goal_x, around.goal_y)
    distance = sqrt(x * x + y * y)
    turn = abs(bearing(x, y)) * clip(distance * (1 / w.fade), 0, 1)
    return distance * (1 / body.max_vx) + turn * (w.heading / body.max_yaw_rate + w.facing / body.max_vx)


@inline
def begin_sequences(w: BaselineWeights, body: Body, around: Surroundings, twist: np.ndarray) -> Sequences:
    pose, now = origin_lanes(), twist_lanes(twist[0], twist[1], twist[2])
    return Sequences(pose, now, _goal_cost(w, body, around, pose), splat(FAR), splat(0), 0.0)


@inline
def add_step(
    w: BaselineWeights,
    body: Body,
    around: Surroundings,
    obstacles: Obstacles,
    so_far: Sequences,
    command: Twist,
) -> Sequences:
    """A sequence that has touched the scan gains no more, and pays for each step left."""
    pose, twist, best, least, total, time = so_far
    pose, twist, clearance, slack = checked_step(
        around.check, obstacles.scan.points, pose, twist, command, around.tick, _UNCAPPED
    )
    least, closeness = minimum(least, slack), decay(maximum(clearance, 0) * (1 / w.sigma))
    best = where(least < 0, best, minimum(best, _goal_cost(w, body, around, pose)))
    total += w.progress * best + where(least < 0, w.blocked + w.clearance, w.clearance * closeness)
    time += around.tick.duration
    if obstacles.movers.count:
        gap = (
            clearance_from_movers(around.check.envelope, pose, obstacles.movers, time, 3.0) - w.growth * time
        )
        risk = where(gap < 0, w.meeting, 0) + w.nearness * decay(maximum(gap, 0) * (1 / w.personal_space))
        total += risk * math.exp(-time / w.fading)
    return Sequences(pose, twist, best, least, total, time)


@inline
def change_between(before: Twist, after: Twist) -> Lanes:
    return abs(after.vx - before.vx) + abs(after.vy - before.vy) + abs(after.yaw_rate - before.yaw_rate)


@inline
def stillness(normalized: Twist) -> Lanes:
    """1 at rest, and 0 from a third of full effort on."""
    return 1 - minimum(3 * (abs(normalized.vx) + abs(normalized.vy) + abs(normalized.yaw_rate)), 1)
