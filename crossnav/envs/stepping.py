"""The last phases of a step: sense, judge and observe. `step_all` runs every phase."""

import math

from crossnav.envs.faults import as_odometry_reads, draw_episode_faults
from crossnav.envs.movement import issue_commands, measure_clearance, move, pose_of, report_people
from crossnav.envs.sensing import observe_ranges
from crossnav.envs.state import Batch, EnvState, Report, Rules
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.memory import reset_memory, set_planar_view
from crossnav.perception.tracking.tracker import begin_tracker
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Twist, to_local
from crossnav.robot.primitives import STOP
from crossnav.routing.explorer import Explorer, explore
from crossnav.routing.routes import begin_route, follow
from crossnav.worlds.rays import Fan, cast

ARRIVAL_REWARD = 10.0
COLLISION_REWARD = -10.0
TIME_COST = 0.05
CROWDING_COST = 0.5
CROWDING_DISTANCE = 0.2
_STRAYED = 1.0
"""A body this far from its route gets a new one, at most once a second."""
_BLOCK = 8
"""Environments go through all phases in blocks that stay in the processor's cache."""


@kernel
def sense(batch: Batch, first: int, end: int) -> None:
    """Write `seen`: the true ranges all round."""
    for index in range(first, end):
        state, fan = batch.states[index], Fan(batch.fan[0], batch.fan[1], batch.nearness[index])
        if not state.paused:
            reach = batch.observed.bodies[index].max_range
            cast(batch.groups[state.slot], state.crowd, pose_of(state.pose), reach, fan, batch.seen[index])


@inline
def _set_goal(batch: Batch, index: int, x: float, y: float) -> None:
    batch.observed.goals[index, 0], batch.observed.goals[index, 1] = (
        math.sqrt(x * x + y * y),
        math.atan2(y, x),
    )


@kernel
def observe(batch: Batch, first: int, end: int) -> None:
    """Make the observation from `seen` and the state."""
    for index in range(first, end):
        rules = batch.rules[index]
        state, body, report = batch.states[index], batch.observed.bodies[index], batch.reports[index]
        if state.paused:
            continue
        observe_ranges(batch, index)
        x, y = state.progress.goal_x, state.progress.goal_y
        x, y = (x, y) if rules.map_guidance else (state.goal_x, state.goal_y)
        x, y = to_local(pose_of(state.pose), x, y)
        _set_goal(batch, index, x, y)
        speeds = state.wheels if rules.skid else state.twist
        twist = as_odometry_reads(state, Twist(speeds.vx, speeds.vy, state.twist.yaw_rate))
        batch.observed.twists[index, 0], batch.observed.twists[index, 1], batch.observed.twists[index, 2] = (
            twist
        )
        report.x, report.y = state.pose.x + state.corner_x, state.pose.y + state.corner_y
        report.yaw, report.clearance = state.pose.yaw, state.clearance
        report_people(state, body, report)


@kernel
def guide_by_scans(batch: Batch, index: int, explorer: Explorer) -> None:
    """Replace the final goal in an observation by the explorer's local goal."""
    state = batch.states[index]
    goal, now = to_local(pose_of(state.pose), state.goal_x, state.goal_y), state.steps * batch.rules[0].period
    seen, ranges = batch.seen[index], batch.observed.ranges[index]
    x, y = explore(
        explorer,
        batch.observed.bodies[index],
        pose_of(state.odometry),
        goal,
        batch.directions,
        seen,
        ranges,
        now,
    )
    _set_goal(batch, index, x, y)


@inline
def _judge(rules: Rules, state: EnvState, report: Report, progress: float) -> None:
    x, y = state.pose.x, state.pose.y
    is_at_start = (x - state.start_x) ** 2 + (y - state.start_y) ** 2 < state.clock_distance**2
    state.waited += is_at_start and state.waited == state.steps
    state.steps += 1
    report.time, report.collided = (state.steps - state.waited) * rules.period, state.collided
    is_at_goal = (x - state.goal_x) ** 2 + (y - state.goal_y) ** 2 <= state.tolerance**2
    report.is_success = is_at_goal and not state.collided
    report.terminated = report.is_success or report.collided
    longest = max(report.time, state.waited * rules.period)
    report.truncated = longest >= state.time_limit - 1e-9 and not report.terminated

    report.reward_progress, report.reward_time = progress, -TIME_COST * rules.period
    report.reward_clearance = (
        -CROWDING_COST * rules.period * max(1 - state.clearance / CROWDING_DISTANCE, 0) ** 2
    )
    report.reward_outcome = ARRIVAL_REWARD * report.is_success + COLLISION_REWARD * report.collided
    report.reward = progress + report.reward_time + report.reward_clearance + report.reward_outcome


@kernel
def finish(batch: Batch, first: int, end: int) -> int:
    """Judge and observe a step whose pose, contact and `seen` are set. Returns how many are lost."""
    rules, lost = batch.rules[0], 0
    for index in range(first, end):
        state = batch.states[index]
        if state.paused:
            continue
        before = state.progress.remaining + state.progress.offset
        follow(batch.routes[index], state.progress, state.pose.x, state.pose.y)
        _judge(rules, state, batch.reports[index], before - state.progress.remaining - state.progress.offset)
        state.lost = state.progress.offset > _STRAYED and state.steps >= state.next_reroute
        if state.lost:
            state.next_reroute, lost = state.steps + math.ceil(1 / rules.period), lost + 1
    observe(batch, first, end)
    return lost


@kernel
def step_all(batch: Batch, first: int, end: int) -> int:
    lost = 0
    for start in range(first, end, _BLOCK):
        stop = min(start + _BLOCK, end)
        issue_commands(batch, start, stop)
        move(batch, start, stop)
        sense(batch, start, stop)
        lost += finish(batch, start, stop)
    return lost


@kernel
def adopt_route(batch: Batch, index: int, count: int) -> None:
    """Start on the route that has been written to `batch.routes`."""
    state = batch.states[index]
    begin_route(batch.routes[index], count, state.progress)
    follow(batch.routes[index], state.progress, state.pose.x, state.pose.y)


@kernel
def begin_episode(
    batch: Batch, index: int, start: tuple[float, float, float], task: tuple[float, ...], noise: int
) -> None:
    """Put a body at rest at `start`. `task` is the corner, goal, tolerance, time limit and clock distance."""
    rules, state, body = batch.rules[index], batch.states[index], batch.observed.bodies[index]
    state.corner_x, state.corner_y, state.goal_x, state.goal_y, state.tolerance = task[:5]
    state.time_limit, state.clock_distance = task[5:]
    state.pose.x, state.pose.y, state.pose.yaw = start
    state.odometry.x, state.odometry.y, state.odometry.yaw = start
    state.start_x, state.start_y = start[:2]
    state.twist.vx = state.twist.vy = state.twist.yaw_rate = 0
    state.steps = state.waited = state.next_reroute = 0
    state.paused = state.collided = state.lost = False
    state.random, batch.observed.previous[index] = noise, STOP
    draw_episode_faults(rules, state)
    state.clearance = measure_clearance(
        batch.groups[state.slot], state, envelope_of(body), pose_of(state.pose)
    )
    state.sees_all = body.fov > 2 * math.pi - 1e-3 and rules.blocked_sector == 0
    if len(batch.trackers):
        begin_tracker(batch.trackers[index], batch.seen.shape[1])
    if not state.sees_all:
        set_planar_view(body, state.sight)
        reset_memory(body, pose_of(state.odometry), batch.directions, batch.outlines[index])
