"""A pose that never jumps: it follows odometry where that is plausible, and the twist elsewhere."""

import math

import numpy as np

from crossnav.kernels.geometry import wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, Twist, displace, from_local, pose_at, to_local

_HISTORY = 128
_SPACING = 0.008
_SLOWEST_ODOMETRY = 0.2
"""A pose that repeats for less than this many seconds is only waiting for its next update."""
_JUMP = 0.1
_LARGEST_TURN = 1.0

Triple = tuple[float, float, float]


class StampedPose(Record):
    time = x = y = yaw = 0.0


class Track(Record):
    """`given` is the base's last pose, at NaN if there is none, and `anchor` is where ours was then."""

    now = given = anchor = StampedPose()
    history, count = StampedPose.array(_HISTORY), 0
    twist = np.zeros(3)


@inline
def pose_in(stamped: StampedPose) -> Pose:
    return pose_at(stamped.x, stamped.y, stamped.yaw)


@inline
def set_stamped(stamped: StampedPose, time: float, pose: Pose) -> None:
    stamped.time, stamped.x, stamped.y, stamped.yaw = time, pose.x, pose.y, pose.yaw


@inline
def relative(start: Pose, end: Pose) -> Pose:
    """`end` in the frame of `start`."""
    x, y = to_local(start, end.x, end.y)
    return pose_at(x, y, wrap(end.yaw - start.yaw))


@kernel
def coast(pose: Pose, twist: Twist, duration: float) -> Pose:
    pieces = int(min(abs(twist.yaw_rate * duration) / _LARGEST_TURN, 100)) + 1
    for _ in range(pieces):
        pose = displace(pose, twist, duration / pieces)
    return pose


@inline
def integrate(pose: Pose, last: np.ndarray, twist: Twist, duration: float) -> Pose:
    """The pose after a time in which the twist went from `last` to `twist`, which then takes its place."""
    mean = Twist((twist.vx + last[0]) / 2, (twist.vy + last[1]) / 2, (twist.yaw_rate + last[2]) / 2)
    last[0], last[1], last[2] = twist
    return coast(pose, mean, duration)


@kernel
def pose_after(pose: Triple, twist: Triple, duration: float) -> Triple:
    """`coast` for Python: (x, y, yaw) after holding a twist."""
    return coast(pose_at(*pose), Twist(*twist), duration)[:3]


@inline
def begin_track(track: Track, now: float, twist: Twist) -> None:
    set_stamped(track.now, now, pose_at(0, 0, 0))
    track.count, track.given.x = 0, math.nan
    track.twist[0], track.twist[1], track.twist[2] = twist


@inline
def _by_odometry(track: Track, body: Body, now: float, predicted: Pose, given: Pose, speeds: Twist) -> Pose:
    """Our pose after the base's motion since its last pose, or `predicted` if it cannot have moved so."""
    motion, anchor = relative(pose_in(track.given), given), pose_in(track.anchor)
    elapsed = now - track.given.time
    x, y = from_local(anchor, motion.x, motion.y)
    speed = max(body.max_vx + body.max_vy, abs(speeds.vx) + abs(speeds.vy))
    is_near = math.hypot(x - predicted.x, y - predicted.y) < _JUMP + 1.5 * speed * elapsed
    turn = wrap(anchor.yaw + motion.yaw - predicted.yaw)
    if is_near and abs(turn) < _JUMP + 1.5 * max(body.max_yaw_rate, abs(speeds.yaw_rate)) * elapsed:
        return pose_at(x, y, predicted.yaw + turn)
    return predicted


@kernel
def update_pose(track: Track, body: Body, now: float, twist: Twist, given: Pose) -> Pose:
    """Advance to `now`, and return the pose. `given` is the base's, at NaN if there is none."""
    pose = integrate(pose_in(track.now), track.twist, twist, now - track.now.time)
    is_repeat = (given.x, given.y, given.yaw) == (track.given.x, track.given.y, track.given.yaw)
    if not (is_repeat and now - track.given.time < _SLOWEST_ODOMETRY):
        pose = _by_odometry(track, body, now, pose, given, twist)
        set_stamped(track.given, now, given)
        set_stamped(track.anchor, now, pose)
    set_stamped(track.now, now, pose)
    if track.count == 0 or now - track.history[(track.count - 1) % _HISTORY].time >= _SPACING:
        set_stamped(track.history[track.count % _HISTORY], now, pose)
        track.count += 1
    return pose


@kernel
def pose_then(track: Track, time: float) -> Pose:
    """Where the body was at a recent time."""
    later = track.now
    if time >= later.time:
        return pose_in(later)
    for index in range(track.count - 1, max(track.count - _HISTORY, 0) - 1, -1):
        earlier = track.history[index % _HISTORY]
        if earlier.time <= time:
            share = (time - earlier.time) / (later.time - earlier.time)
            x, y = earlier.x + share * (later.x - earlier.x), earlier.y + share * (later.y - earlier.y)
            return pose_at(x, y, earlier.yaw + share * (later.yaw - earlier.yaw))
        later = earlier
    return coast(pose_in(later), Twist(track.twist[0], track.twist[1], track.twist[2]), time - later.time)
