"""The first phases of a step: issue the commands, and move the bodies."""

import math

import numpy as np

from crossnav.envs.faults import as_odometry_reads
from crossnav.envs.state import QUEUE, Batch, EnvState, Report, Rules, StoredPose
from crossnav.kernels.geometry import clip, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, envelope_of
from crossnav.robot.motion import Pose, Tick, Twist, advance, displace, from_local, pose_at, tick_of, to_local
from crossnav.robot.primitives import nearest_primitive, normalized_primitive, scale
from crossnav.worlds.crowds.walkers import Walkers, move_crowd
from crossnav.worlds.obstacles import clearance_at
from crossnav.worlds.people import crowd_clearance, drives_into

_LONGEST_TICK = 0.1
_FINEST_SWEEP = 0.001


@inline
def pose_of(pose: StoredPose) -> Pose:
    return pose_at(pose.x, pose.y, pose.yaw)


@kernel
def issue_commands(batch: Batch, first: int, end: int) -> None:
    """Scale each action by its body's limits, and queue it."""
    for index in range(first, end):
        state, body, action = batch.states[index], batch.observed.bodies[index], batch.actions[index]
        if state.paused:
            continue
        if batch.rules[0].twist_mode:
            command = scale(
                body, Twist(clip(action[0], -1, 1), clip(action[1], -1, 1), clip(action[2], -1, 1))
            )
            batch.observed.previous[index] = nearest_primitive(body, command.vx, command.vy, command.yaw_rate)
        else:
            command = scale(body, normalized_primitive(batch.observed.previous[index]))
        queued = state.commands[state.steps % QUEUE]
        queued[0], queued[1], queued[2] = command.vx, command.vy, command.yaw_rate


@kernel
def command_in_force(rules: Rules, state: EnvState, elapsed: float) -> Twist:
    """The command that the base is following `elapsed` seconds into this step, given the delay."""
    step = state.steps + math.floor((elapsed - rules.delay) / rules.period + 1e-6)
    if step < 0:
        return Twist(0.0, 0.0, 0.0)
    queued = state.commands[step % QUEUE]
    return Twist(np.float64(queued[0]), np.float64(queued[1]), np.float64(queued[2]))


@kernel
def measure_clearance(groups: np.ndarray, state: EnvState, envelope: Envelope, pose: Pose) -> float:
    clearance = clearance_at(groups, envelope, pose)
    return min(clearance, crowd_clearance(state.crowd, envelope, pose)) if state.crowd.count else clearance


@kernel
def move_people(batch: Batch, index: int, duration: float) -> None:
    state, people = batch.states[index], Walkers(batch.walkers[index], batch.waypoints[index])
    twist = Twist(state.twist.vx, state.twist.vy, state.twist.yaw_rate)
    move_crowd(state.crowd, people, batch.observed.bodies[index], pose_of(state.pose), twist, duration)


@kernel
def is_at_fault(groups: np.ndarray, state: EnvState, envelope: Envelope, pose: Pose, twist: Twist) -> bool:
    """Whether a body in contact drove into the thing, as it always has into one that stands."""
    to_obstacle = clearance_at(groups, envelope, pose)
    if to_obstacle <= max(crowd_clearance(state.crowd, envelope, pose), 0):
        return True
    return drives_into(state.crowd, envelope, pose, twist)


@inline
def report_people(state: EnvState, body: Body, report: Report) -> None:
    report.drove_into, report.person_clearance = state.collided and state.drove_into, math.inf
    if state.crowd.count:
        report.person_clearance = max(crowd_clearance(state.crowd, envelope_of(body), pose_of(state.pose)), 0)


@kernel
def record_motion(rules: Rules, state: EnvState, pose: Pose, twist: Twist) -> None:
    """Set the true pose and twist, and carry the odometry along."""
    if rules.odometry_drift > 0:
        dx, dy = to_local(pose_of(state.pose), pose.x, pose.y)
        shift = as_odometry_reads(state, Twist(dx, dy, wrap(pose.yaw - state.pose.yaw)))
        state.odometry.x, state.odometry.y = from_local(pose_of(state.odometry), shift.vx, shift.vy)
        state.odometry.yaw += shift.yaw_rate
    else:
        state.odometry.x, state.odometry.y, state.odometry.yaw = pose.x, pose.y, pose.yaw
    state.pose.x, state.pose.y, state.pose.yaw = pose.x, pose.y, wrap(pose.yaw)
    state.twist.vx, state.twist.vy, state.twist.yaw_rate = twist


@inline
def _advance_faultily(
    rules: Rules, state: EnvState, body: Body, command: Twist, duration: float
) -> tuple[Pose, Twist, float]:
    """The pose, twist and sideslip after a time."""
    tick, before = tick_of(body, duration), Twist(state.twist.vx, state.twist.vy, state.twist.yaw_rate)
    most, grip = tick.max_change, state.grip
    tick = Tick(
        duration, tick.response, tick.mean_share, Twist(most.vx * grip, most.vy * grip, most.yaw_rate * grip)
    )
    command = Twist(command.vx, command.vy, command.yaw_rate * state.turn_gain)
    pose, twist = advance(pose_of(state.pose), before, command, tick)
    if not rules.skid:
        return pose, twist, 0.0
    # In a steady turn, the velocity lags the heading by `skid` seconds.
    steady = -rules.skid * (before.vx + twist.vx) * (before.yaw_rate + twist.yaw_rate) / 4
    sideslip = steady + (state.sideslip - steady) * math.exp(-duration / rules.skid)
    return displace(pose, Twist(0.0, (state.sideslip + sideslip) / 2, 0.0), duration), twist, sideslip


@inline
def _drive(
    rules: Rules, groups: np.ndarray, state: EnvState, body: Body, command: Twist, duration: float
) -> None:
    """Hold a command, and stop at the first contact on the way."""
    envelope, start = envelope_of(body), pose_of(state.pose)
    before = Twist(state.twist.vx, state.twist.vy, state.twist.yaw_rate)
    if state.crowd.count:
        state.clearance = measure_clearance(groups, state, envelope, start)
    pose, twist, sideslip = _advance_faultily(rules, state, body, command, duration)
    clearance = measure_clearance(groups, state, envelope, pose)
    speed = max(abs(before.vx), abs(twist.vx)) + max(abs(before.vy), abs(twist.vy))
    speed += max(abs(before.yaw_rate), abs(twist.yaw_rate)) * envelope.turning_radius
    speed += max(abs(state.sideslip), abs(sideslip))
    # No point of the body moves faster than `speed`, so it can skip ahead by each clearance in turn.
    elapsed, gap = 0.0, state.clearance
    while gap + max(clearance, 0) < speed * (duration - elapsed):
        elapsed = min(elapsed + max(gap, _FINEST_SWEEP) / speed, duration)
        partway, twist_there, _ = _advance_faultily(rules, state, body, command, elapsed)
        gap = measure_clearance(groups, state, envelope, partway)
        if gap <= 0:
            pose, twist, clearance = partway, twist_there, gap
            break
    state.clearance, state.collided = max(clearance, 0), clearance <= 0
    state.drove_into = state.collided and is_at_fault(groups, state, envelope, pose, twist)
    odometry, turn = pose_of(state.odometry), wrap(pose.yaw - start.yaw)
    record_motion(rules, state, pose, Twist(0.0, 0.0, 0.0) if state.collided else twist)
    if rules.skid:
        # Wheels that slip do as they are told, and odometry believes them.
        state.sideslip, state.wheels.vx, state.wheels.vy = sideslip, command.vx, command.vy
        odometry = displace(
            odometry, as_odometry_reads(state, Twist(command.vx, command.vy, turn / duration)), duration
        )
        state.odometry.x, state.odometry.y, state.odometry.yaw = odometry[:3]


@kernel
def move(batch: Batch, first: int, end: int) -> None:
    rules = batch.rules[0]
    handover = rules.delay % rules.period
    for index in range(first, end):
        state, elapsed = batch.states[index], 0.0
        while elapsed < rules.period - 1e-9 and not (state.paused or state.collided):
            duration = min((handover if elapsed < handover - 1e-9 else rules.period) - elapsed, _LONGEST_TICK)
            command = command_in_force(rules, state, elapsed)
            if state.crowd.count:
                move_people(batch, index, duration)
            _drive(rules, batch.groups[state.slot], state, batch.observed.bodies[index], command, duration)
            elapsed += duration
