"""The first half of a step: from scans and odometry to the observation that the environment would give."""

import math

import numpy as np

from crossnav.deploy.state import ARRIVED, DRIVING, INVALID, STALE, NavigatorState
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.binning import bin_returns
from crossnav.perception.clouds import read_cloud
from crossnav.perception.memory import reset_memory, update_memory
from crossnav.perception.observation import FARTHEST_GOAL, ObservationArrays
from crossnav.perception.odometry import begin_track, pose_in, pose_then, relative, set_stamped, update_pose
from crossnav.perception.returns import Beams, Mounting, read_scan
from crossnav.robot.motion import Pose, Twist, from_local, pose_at, to_local
from crossnav.robot.primitives import STOP
from crossnav.routing.explorer import Explorer, explore
from crossnav.routing.routes import LOOKAHEAD, begin_route, follow
from crossnav.safety.shield import clear_shield, look, note_command, note_time

_FIRST_PERIOD = 0.1
_LONGEST_PERIOD = 1.0
"""After a longer silence, the twist no longer tells where the body went."""
_CLOCK_JITTER = 0.05
_PERIOD_DECAY = 0.9
_FASTEST = 100.0


@inline
def _restart(state: NavigatorState, explorer: Explorer, now: float, twist: Twist) -> None:
    if state.begun and not state.path_is_new:
        _move_path(state, relative(pose_in(state.track.now), pose_at(0, 0, 0)))
    begin_track(state.track, now, twist)
    reset_memory(state.body, pose_at(0, 0, 0), state.directions, state.outline)
    clear_shield(state.shield)
    set_stamped(state.looked, now, pose_at(0, 0, 0))
    set_stamped(state.intent, now, pose_at(0, 0, 0))
    state.begun, state.walled, explorer.obstacle_map[0].begun = True, False, False
    state.shield.period, state.previous = _FIRST_PERIOD, STOP
    state.walled_since = state.idle_since = math.inf
    state.paused_until = -math.inf
    state.has_scan &= state.scan_fresh


@inline
def _move_path(state: NavigatorState, pose: Pose) -> None:
    for index in range(state.progress.count):
        state.path[index, 0], state.path[index, 1] = from_local(
            pose, state.path[index, 0], state.path[index, 1]
        )


@inline
def _is_finite(values: tuple[float, ...]) -> bool:
    total = 0.0
    for value in values:
        total += value
    return math.isfinite(total)


@inline
def _admit(state: NavigatorState, stamp: float, now: float) -> bool:
    """Whether to read a scan. One older than the last is passed over, unless the clock went back."""
    if state.has_scan and stamp < state.scan_pose.time <= now + state.scan_timeout:
        return False
    if not state.has_scan or stamp != state.scan_pose.time:
        state.scan_fresh, state.scan_arrival = True, now
    state.has_scan, state.scan_pose.time = True, stamp
    return True


@kernel
def take_scan(
    states: np.ndarray, ranges: np.ndarray, fields: tuple[float, ...], pose: tuple[float, ...], now: float
) -> None:
    """`fields` are a Beams and the stamp. `pose` is a Mounting."""
    state, beams = states[0], Beams(*fields[:4])
    mounting = Mounting(*pose)
    if _admit(state, fields[4], now):
        is_sound = _is_finite(fields[:3]) and _is_finite(mounting) and beams.range_max > beams.range_min
        has_fan = len(ranges) == 1 or (len(ranges) > 1 and beams.angle_increment != 0)
        state.scan_valid = (
            is_sound and has_fan and read_scan(state.body, mounting, beams, ranges, state.returns)
        )


@kernel
def take_cloud(
    states: np.ndarray, points: np.ndarray, fields: tuple[float, ...], pose: tuple[float, ...], now: float
) -> None:
    """`fields` are the base's roll and pitch, and the stamp."""
    state = states[0]
    frame = Mounting(*pose)
    if _admit(state, fields[2], now):
        is_sound = _is_finite(fields[:2]) and _is_finite(frame)
        state.scan_valid = is_sound and read_cloud(
            state.body, frame, (fields[0], fields[1]), points, state.cloud, state.returns
        )


@inline
def _keep_time(state: NavigatorState, explorer: Explorer, now: float, twist: Twist, given: Pose) -> float:
    """Start afresh after a jump in time that loses the pose. Returns a `now` that never goes back."""
    track, elapsed = state.track, now - state.track.now.time
    has_poses = math.isfinite(given.x) and math.isfinite(track.given.x)
    speeds = abs(twist.vx) + abs(twist.vy) + abs(twist.yaw_rate)
    is_lost = speeds + abs(track.twist[0]) + abs(track.twist[1]) + abs(track.twist[2]) > 0 and not has_poses
    if not state.begun or elapsed < -_CLOCK_JITTER or (elapsed > _LONGEST_PERIOD and is_lost):
        _restart(state, explorer, now, twist)
        elapsed = 0.0
    state.elapsed = max(elapsed, 0.0)
    note_time(state.shield, state.elapsed)
    if 0 < elapsed <= _LONGEST_PERIOD:
        state.shield.period = max(elapsed, _PERIOD_DECAY * state.shield.period)
    return max(now, track.now.time)


@inline
def _scan_status(state: NavigatorState, now: float) -> int:
    age, timeout = now - state.scan_pose.time, state.scan_timeout + 1e-6
    if state.has_scan and not (state.scan_valid and math.isfinite(age)):
        return INVALID
    # A spinning lidar stamps a scan when it begins, so one is already a period old when it arrives.
    is_current = now - state.scan_arrival <= timeout and -timeout <= age <= 2 * timeout
    return DRIVING if state.has_scan and is_current else STALE


@inline
def _sense(state: NavigatorState, pose: Pose, twist: Twist, ranges: np.ndarray) -> None:
    body = state.body
    if state.scan_fresh:
        set_stamped(state.scan_pose, state.scan_pose.time, pose_then(state.track, state.scan_pose.time))
    since = relative(pose_in(state.scan_pose), pose)
    bin_returns(
        body, state.returns, since, state.directions, state.bins, state.lidar, state.seen, state.heights
    )
    update_memory(body, state.lidar, pose, state.directions, state.seen, state.heights, state.outline, ranges)
    if state.shielded:
        state.shield.sight = state.returns.reach
        motion = relative(pose_in(state.looked), pose)
        look(state.shield, body, state.lidar, ranges, twist, motion, (0.0, 0.0), state.scan_fresh)
        set_stamped(state.looked, 0.0, pose)
    state.scan_fresh = False


@inline
def _join_path(state: NavigatorState, pose: Pose) -> None:
    """Start on a new path at its first point that is about as near as any."""
    path, progress, least = state.path, state.progress, FAR
    begin_route(path, progress.count, progress)
    for index in range(progress.count - 1):
        distance = math.hypot(path[index, 0], path[index, 1])
        if distance < least - (0.0 if index == progress.index + 1 else 0.3):
            progress.index, least = index, distance
    _move_path(state, pose)
    state.path_is_new = False


@inline
def _guide(
    observed: ObservationArrays,
    state: NavigatorState,
    explorer: Explorer,
    pose: Pose,
    goal: tuple[float, float],
    now: float,
) -> None:
    state.goal_distance = math.hypot(goal[0], goal[1])
    share = min(FARTHEST_GOAL / max(state.goal_distance, 1.0), 1.0)
    goal = goal[0] * share, goal[1] * share
    x, y = explore(explorer, state.body, pose, goal, state.directions, state.seen, observed.ranges[0], now)
    progress = state.progress
    if progress.count:
        follow(state.path, progress, pose.x, pose.y)
        if progress.remaining > LOOKAHEAD:
            x, y = to_local(pose, progress.goal_x, progress.goal_y)
            state.goal_distance = progress.remaining
    observed.goals[0, 0], observed.goals[0, 1] = math.sqrt(x * x + y * y), math.atan2(y, x)


@kernel
def perceive(
    states: np.ndarray,
    observed: ObservationArrays,
    explorer: Explorer,
    goal: tuple[float, float],
    speeds: tuple[float, float, float],
    odometry: tuple[float, float, float],
    has_odometry: bool,
    now: float,
) -> int:
    """Write the observation. Returns DRIVING if a policy is to decide, and otherwise why the body stops."""
    state, twist, given = states[0], Twist(*speeds), pose_at(*odometry)
    status, observed.previous[0] = INVALID, state.previous
    if math.isfinite(now) and abs(twist.vx) + abs(twist.vy) + abs(twist.yaw_rate) < _FASTEST:
        now = _keep_time(state, explorer, now, twist, given)
        pose = update_pose(state.track, state.body, now, twist, given)
        observed.twists[0, 0], observed.twists[0, 1], observed.twists[0, 2] = twist
        if state.path_is_new:
            _join_path(state, pose)
        status = _scan_status(state, now)
        if status == DRIVING:
            _sense(state, pose, twist, observed.ranges[0])
            if _is_finite(goal) and (_is_finite(odometry) or not has_odometry):
                _guide(observed, state, explorer, pose, goal, now)
                status = ARRIVED if state.goal_distance <= state.goal_tolerance else DRIVING
            else:
                status = INVALID
    if status != DRIVING and state.begun:
        note_command(state.shield, Twist(0.0, 0.0, 0.0))
        state.previous, state.walled = STOP, False
        state.idle_since = state.walled_since = math.inf
        set_stamped(state.intent, state.track.now.time, pose_at(0, 0, 0))
    return status
