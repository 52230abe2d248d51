"""The cost J of twist sequences, sixteen at a time, one stage after another."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, clip, decay
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANE_INDICES, Lanes, load, maximum, minimum, splat, where
from crossnav.perception.points import (
    Points,
    prepare_scan,
)
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import (
    Pose,
    Tick,
    Twist,
    origin_lanes,
    stopping_time,
    tick_of,
    twist_lanes,
)
from crossnav.robot.primitives import (
    COUNT,
    POSES,
    PRIMITIVE_TIME,
    is_distinct,
    normalized_lanes,
    normalized_primitive,
    scale,
)
from crossnav.teachers.collision import CollisionCheck, braking_slack, checked_step, clearance_and_keep
from crossnav.teachers.planner.detour import REACH
from crossnav.teachers.planner.guide import Guide, Workspace, find_guide, narrowest, time_to_go
from crossnav.teachers.planner.weights import Weights

STAGES = 3


class Problem(NamedTuple):
    """What all sequences from one observation share.

    Attributes:
        first, later: The tick between poses in the first stage, and in the others.
        unavoidable: The closeness that the way ahead forces, which driving is not charged for.
    """

    check: CollisionCheck
    guide: Guide
    clearance: float
    first: Tick
    later: Tick
    horizon: float
    top_speed: float
    unavoidable: float


class Manoeuvre(NamedTuple):
    """One stage of normalized twists. Where `steers` is 1, `turn` is an offset from the aim, in radians."""

    vx: Lanes
    vy: Lanes
    turn: Lanes
    steers: Lanes


class Branch(NamedTuple):
    """Sixteen sequences so far.

    Attributes:
        command: The last normalized twist.
        aim: The bearing in which the guide leads on.
        best: The least time to go at any pose yet, so that passing the local goal costs little.
        slack: The least clearance beyond what is required; negative once the sweep touches the scan.
    """

    pose: Pose
    twist: Twist
    command: Twist
    aim: Lanes
    cost: Lanes
    best: Lanes
    slack: Lanes


@inline
def _closeness(w: Weights, body: Body, clearance: Lanes) -> Lanes:
    return maximum(
        decay(maximum(clearance - body.margin, 0) * (1 / w.sigma)) - decay(w.influence / w.sigma), 0
    )


@kernel
def set_up_problem(
    w: Weights,
    body: Body,
    ranges: np.ndarray,
    goal: np.ndarray,
    twist: np.ndarray,
    scan: Workspace,
    least_horizon: float,
) -> Problem:
    """Fill `scan` from an observation's ranges, and size the search for its body."""
    envelope = envelope_of(body)
    full_speed = Twist(np.float64(body.max_vx), np.float64(body.max_vy), np.float64(body.max_yaw_rate))
    stage = clip(max(w.reach / body.max_vx, stopping_time(body, full_speed) / 2), PRIMITIVE_TIME, w.longest)
    horizon = max(PRIMITIVE_TIME + (STAGES - 1) * stage, least_horizon)
    top_speed = math.hypot(max(body.max_vx, body.max_reverse, abs(twist[0])), max(body.max_vy, abs(twist[1])))
    reach = max(top_speed * horizon + envelope.turning_radius + body.margin + w.influence, REACH)
    prepare_scan(ranges, body.max_range, reach, scan.ranges, scan.points)
    guide = find_guide(w, body, scan, goal, twist)
    clearance, keep = clearance_and_keep(envelope, scan.points, max(body.margin, 0.02))
    check = CollisionCheck(envelope, keep, 1.0, min(keep / 2, 0.02))
    passage = narrowest(guide, scan.nearby) - body.half_width
    unavoidable = max(w.relief * _closeness(w, body, passage), w.relief_now * _closeness(w, body, clearance))
    first, later = tick_of(body, PRIMITIVE_TIME / POSES), tick_of(body, stage / POSES)
    return Problem(check, guide, clearance, first, later, horizon, top_speed, unavoidable)


@inline
def _change(before: Twist, after: Twist) -> Lanes:
    dx, dy, dyaw = after.vx - before.vx, after.vy - before.vy, after.yaw_rate - before.yaw_rate
    return dx * dx + dy * dy + dyaw * dyaw


@inline
def _idleness(normalized: Twist) -> Lanes:
    """1 at rest, and 0 from a quarter of full effort on."""
    return maximum(1 - 4 * (abs(normalized.vx) + abs(normalized.vy) + abs(normalized.yaw_rate)), 0)


@inline
def _command(w: Weights, body: Body, manoeuvre: Manoeuvre, aim: Lanes, tick: Tick) -> Twist:
    """A manoeuvre's twist at one pose. One that steers slows down until it faces its aim."""
    error, steers = aim + manoeuvre.turn, manoeuvre.steers > 0
    settling = w.steer_time + tick.duration + body.lag + 0.25 * body.max_yaw_rate / body.max_yaw_accel
    pace = clip(1.5 - abs(error) * (w.slowdown * clip(body.max_vx / body.max_yaw_rate, 0.5, 2)), 0, 1)
    turn = clip(error * (1 / (settling * body.max_yaw_rate)), -1, 1)
    return Twist(manoeuvre.vx * where(steers, pace, 1), manoeuvre.vy, where(steers, turn, manoeuvre.turn))


@inline
def extend_by_tick(
    w: Weights,
    body: Body,
    problem: Problem,
    points: Points,
    branch: Branch,
    manoeuvre: Manoeuvre,
    tick: Tick,
    caution: float,
) -> Branch:
    pose, twist, last, aim, cost, best, slack = branch
    command = _command(w, body, manoeuvre, aim, tick)
    pose, twist, clearance, spare = checked_step(
        problem.check, points, pose, twist, scale(body, command), tick, body.margin + w.influence
    )
    seconds, aim = time_to_go(w, problem.guide, pose)
    best, closeness = minimum(best + w.forget * tick.duration, seconds), _closeness(w, body, clearance)
    swing = w.swing_pace * problem.check.envelope.turning_radius * abs(twist.yaw_rate)
    pace = (abs(twist.vx) + abs(twist.vy) + swing) * problem.guide.per_metre
    risk = w.idle * closeness + pace * maximum(closeness - problem.unavoidable, 0)
    cost += tick.duration * (
        w.progress / problem.horizon * best
        + caution * risk
        + w.crab * maximum(abs(twist.vy) * problem.guide.per_metre - 1, 0)
    ) + w.smooth * _change(last, command)
    return Branch(pose, twist, command, aim, cost, best, minimum(minimum(slack, spare), w.influence / 2))


@inline
def extend(
    w: Weights,
    body: Body,
    problem: Problem,
    points: Points,
    branch: Branch,
    manoeuvre: Manoeuvre,
    is_first: bool,
) -> Branch:
    """Add one stage to sixteen sequences."""
    tick = problem.first if is_first else problem.later
    caution = w.clearance * (1 if is_first else w.later_clearance)
    for _ in range(POSES):
        branch = extend_by_tick(w, body, problem, points, branch, manoeuvre, tick, caution)
    return branch


@inline
def total_cost(w: Weights, branch: Branch) -> Lanes:
    """J of whole sequences, whether or not they are free."""
    return branch.cost + w.terminal * branch.best


@inline
def first_braking_slack(
    body: Body, problem: Problem, points: Points, twist: np.ndarray, first: Twist
) -> Lanes:
    """The slack in braking after sixteen primitives. A stop may use up a quarter of the margin."""
    check = problem.check
    return braking_slack(body, check, points, twist, scale(body, first), problem.first) + check.keep / 4


@inline
def action_mask_lanes(body: Body, first: int) -> Lanes:
    """Which of the sixteen primitives from `first` on exist, and are distinct for this body."""
    return is_distinct(body, normalized_lanes(first)) & (load(LANE_INDICES, 0) < COUNT - first)


@inline
def begin_branch(w: Weights, twist: np.ndarray, previous: int, normalized: Twist) -> Branch:
    """Sixteen sequences that are about to hold these primitives."""
    last = twist_lanes(*normalized_primitive(previous))
    cost = where(_change(last, normalized) > 0, w.switch * (1 - _idleness(last)), 0)
    cost += w.stop * _idleness(normalized) + where(normalized.vx < 0, w.reverse, 0)
    now = twist_lanes(twist[0], twist[1], twist[2])
    return Branch(origin_lanes(), now, last, splat(0), cost, splat(FAR), splat(FAR))


@inline
def first_stage(
    w: Weights,
    body: Body,
    problem: Problem,
    points: Points,
    twist: np.ndarray,
    previous: int,
    normalized: Twist,
) -> Branch:
    """Sixteen primitives, held for Tp."""
    held = Manoeuvre(normalized.vx, normalized.vy, normalized.yaw_rate, splat(0))
    branch = extend(w, body, problem, points, begin_branch(w, twist, previous, normalized), held, True)
    return charged(branch, w.first_best * branch.best)


@inline
def charged(branch: Branch, cost: Lanes) -> Branch:
    return Branch(
        branch.pose, branch.twist, branch.command, branch.aim, branch.cost + cost, branch.best, branch.slack
    )
