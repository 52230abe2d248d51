"""The first half of a step: from scans and odometry to the observation that the environment would give."""

import math

import numpy as np

from crossnav.deploy.control.guidance import guide, take_path
from crossnav.deploy.control.traction import begin_traction
from crossnav.deploy.state import BAD_NUMBER, BAD_SCAN, DRIVING, STALE, NavigatorState
from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.lidar.cloud.beams import read_cloud
from crossnav.perception.lidar.local_map import Lidar, add_scan, begin_map, doubt_position, window_reach
from crossnav.perception.lidar.returns import Mounting, ScanFields, read_scan
from crossnav.perception.lidar.sector_ranges import add_movers, begin_sectors, read_sectors
from crossnav.perception.observation import ObservationArrays
from crossnav.perception.odometry import (
    begin_track,
    pose_in,
    skip_time,
    update_pose,
)
from crossnav.robot.motion import Pose, Twist, pose_at
from crossnav.robot.primitives import STOP
from crossnav.routing.explorer import Explorer
from crossnav.safety.evasion import watch_movers
from crossnav.safety.shield import clear_shield, look, needed_sight, note_command, note_time

_FIRST_PERIOD, _SHORTEST_PERIOD = 0.1, 0.01
_LONGEST_PERIOD = 1.0
"""After a longer silence, the twist no longer tells where the body went."""
_CLOCK_JITTER = 0.05
_PERIOD_DECAY = 0.9
_FASTEST, _FARTHEST_SENSOR, _FARTHEST_POSE = 100.0, 1e7, 1e12


@inline
def _note_stop(state: NavigatorState) -> None:
    state.previous, state.idle_since, state.sent[:], state.traction.sent = STOP, math.inf, 0, 0


@inline
def _is_within(values: tuple[float, ...], limit: float) -> bool:
    """False for NaN too."""
    total = 0.0
    for value in values:
        total += abs(value)
    return total < limit


@inline
def _admit(lidar: Lidar, stamp: float, now: float, timeout: float) -> bool:
    """Whether to read a scan. One no newer than the last is passed over, unless the clock went back."""
    if lidar.has_scan and stamp <= lidar.stamp <= now + timeout:
        if stamp < lidar.stamp or lidar.is_valid:
            return False
    else:
        lidar.arrival = now
    lidar.has_scan, lidar.is_fresh, lidar.stamp = True, True, stamp
    return True


@kernel
def take_scan(
    states: np.ndarray,
    index: int,
    ranges: np.ndarray,
    numbers: tuple[float, ...],
    pose: tuple[float, ...],
    now: float,
) -> None:
    """`numbers` are the ScanFields and the stamp. `pose` is a Mounting."""
    state, lidar, fields = states[0], states[0].local.lidars[index], ScanFields(*numbers[:5])
    if _admit(lidar, numbers[5], now, state.scan_timeout):
        is_sound = _is_within(numbers[:3] + numbers[4:5] + pose, _FARTHEST_SENSOR) and fields.range_max > max(
            fields.range_min, 0
        )
        lidar.is_valid = is_sound and (len(ranges) == 1 or (len(ranges) > 1 and fields.angle_increment != 0))
        if lidar.is_valid:
            read_scan(state.body, Mounting(*pose), fields, ranges, lidar.returns)


@kernel
def take_cloud(
    states: np.ndarray,
    index: int,
    points: np.ndarray,
    numbers: tuple[float, ...],
    pose: tuple[float, ...],
    now: float,
) -> None:
    """`numbers` are the base's roll and pitch, and the stamp."""
    state, local, lidar = states[0], states[0].local, states[0].local.lidars[index]
    if _admit(lidar, numbers[2], now, state.scan_timeout):
        lidar.is_valid = _is_within(numbers[:2] + pose, _FARTHEST_SENSOR)
        if lidar.is_valid:
            read_cloud(
                state.body,
                local.footprint,
                Mounting(*pose),
                (numbers[0], numbers[1]),
                points,
                lidar.cloud,
                lidar.returns,
            )


@kernel
def _begin(state: NavigatorState, now: float, twist: Twist) -> None:
    begin_track(state.track, now, twist)
    begin_map(
        state.local,
        state.body,
        needed_sight(state.body, Twist(0.0, 0.0, 0.0), state.shield.delay + _FIRST_PERIOD),
    )
    begin_sectors(state.sectors, state.body)
    clear_shield(state.shield)
    state.looked_at.x, state.band.is_followed, state.recovery.refused_for = math.inf, False, 0
    body = state.body
    # Commands ramp from the motion that the body is taken over in.
    state.sent[0] = clip(twist.vx, -body.max_reverse, body.max_vx)
    state.sent[1] = clip(twist.vy, -body.max_vy, body.max_vy)
    state.sent[2] = clip(twist.yaw_rate, -body.max_yaw_rate, body.max_yaw_rate)
    begin_traction(state.traction, state.sent[2])
    state.shield.period = _FIRST_PERIOD


@inline
def _advance(state: NavigatorState, explorer: Explorer, now: float, twist: Twist, given: Pose) -> Pose:
    """Move on to `now`. A jump of the clock loses no surface, and free space only if it loses the pose."""
    track, elapsed = state.track, now - state.track.now.time
    has_jumped = state.begun and not -_CLOCK_JITTER <= elapsed <= _LONGEST_PERIOD
    was_still = abs(track.twist[0]) + abs(track.twist[1]) + abs(track.twist[2]) == 0 and twist == (
        0.0,
        0.0,
        0.0,
    )
    if has_jumped or not state.begun:
        _note_stop(state)
        state.goal.x = math.nan
        state.policy_until = state.wary_until = state.looking_until = -math.inf
        for index in range(state.local.count):
            state.local.lidars[index].has_scan &= state.local.lidars[index].is_fresh
    if not state.begun:
        _begin(state, now, twist)
    elif has_jumped:
        skip_time(track, now, state.shield.period)
    elif elapsed > 0:
        state.shield.period = max(elapsed, _PERIOD_DECAY * state.shield.period)
    now = max(now, track.now.time)
    note_time(state.shield, now - track.now.time)
    state.elapsed = now - track.now.time if state.begun else _SHORTEST_PERIOD
    pose = update_pose(track, state.body, now, twist, given)
    is_lost = has_jumped and not track.follows_odometry and not (was_still and elapsed > 0)
    if is_lost:
        doubt_position(state.local, pose)
    if is_lost or not state.begun:
        state.begun, explorer.obstacle_map[0].begun = True, False
    return pose


@inline
def _lidar_status(state: NavigatorState, index: int, now: float) -> int:
    """Take in a lidar's new scan if it is current."""
    lidar = state.local.lidars[index]
    age, timeout = now - lidar.stamp, state.scan_timeout + 1e-6
    # A spinning lidar stamps a scan when it begins, so one is already a period old when it arrives.
    is_current = lidar.has_scan and now - lidar.arrival <= timeout and -timeout <= age <= 2 * timeout
    if is_current and lidar.is_fresh and lidar.is_valid:
        lidar.is_valid, lidar.is_fresh = add_scan(state.local, index, state.body, state.track), False
    if lidar.has_scan and not (lidar.is_valid and math.isfinite(age)):
        return BAD_SCAN
    return DRIVING if is_current else STALE


@inline
def _scan_status(state: NavigatorState, now: float) -> int:
    """A lidar that has failed stops the body, whatever the others show."""
    status = DRIVING
    for index in range(state.local.count):
        status = max(status, _lidar_status(state, index, now))
    return status


@inline
def _sense(state: NavigatorState, pose: Pose, twist: Twist, now: float, observed: ObservationArrays) -> None:
    body, shield, sectors = state.body, state.shield, state.sectors
    ranges, velocities = observed.ranges[0], observed.velocities[0]
    read_sectors(state.local, body, pose, now < state.wary_until, sectors, shield.hazards.intruders, ranges)
    add_movers(state.local, body, pose, now, sectors, ranges, velocities)
    if state.shielded:
        shield.sight = min(window_reach(state.local), body.max_range)
        # The local map has all the memory that the shield needs.
        look(shield, body, sectors.certain, twist, pose_at(0, 0, 0), (0.0, 0.0), False)
    watch_movers(shield.outlook, body, ranges, velocities, shield.delay + shield.period)


@kernel
def perceive(
    states: np.ndarray,
    observed: ObservationArrays,
    explorer: Explorer,
    goal: tuple[float, float, float],
    has_yaw: bool,
    speeds: tuple[float, float, float],
    odometry: tuple[float, float, float],
    has_odometry: bool,
    now: float,
) -> int:
    """Write the observation. Returns DRIVING if a policy is to decide, and otherwise why the body stops."""
    state, twist, given = states[0], Twist(*speeds), pose_at(*odometry)
    status, observed.previous[0] = BAD_NUMBER, state.previous
    if math.isfinite(now) and _is_within(speeds, _FASTEST):
        is_placed = _is_within(odometry, _FARTHEST_POSE)
        pose = _advance(state, explorer, now, twist, given if is_placed else pose_at(math.nan, 0, 0))
        now = state.track.now.time
        observed.twists[0, 0], observed.twists[0, 1], observed.twists[0, 2] = twist
        if state.path.is_new:
            take_path(state, explorer.obstacle_map[0], pose)
        status = _scan_status(state, now)
        if status == DRIVING:
            pose, skid = pose_in(state.track.now), state.track.skid
            observed.twists[0, 0], observed.twists[0, 2] = twist.vx + skid[0], twist.yaw_rate + skid[2]
            _sense(state, pose, twist, now, observed)
            if _is_within(goal, math.inf) and (is_placed or not has_odometry):
                aim = goal[0], goal[1], goal[2] if has_yaw else math.nan
                x, y = guide(state, explorer, observed.ranges[0], pose, aim, now)
                state.goal_bearing = math.atan2(y, x)
                observed.goals[0, 0], observed.goals[0, 1] = math.sqrt(x * x + y * y), state.goal_bearing
            else:
                status = BAD_NUMBER
    if status != DRIVING and state.begun:
        note_command(state.shield, Twist(0.0, 0.0, 0.0))
        _note_stop(state)
    return status
