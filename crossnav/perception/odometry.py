"""A pose that never jumps: it follows odometry where that is plausible, and the twist elsewhere."""

import math

import numpy as np

from crossnav.kernels.geometry import rotate, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, Twist, displace, from_local, pose_at, to_local

_HISTORY = 128
_SPACING = 0.008
_SLOWEST_ODOMETRY = 0.2
"""A pose that repeats for less than this many seconds is only waiting for its next update."""
_SLIP = 0.25
"""The error of integrating two samples of a twist, as a share of their difference times the period."""
_SKID_LAG, _SKID_FADES, _LEAST_SKID = 0.05, 0.3, 0.04
_JUMP = 0.1
_LONGEST_ABSENCE = 100.0
_LARGEST_TURN = 1.0

Triple = tuple[float, float, float]


class StampedPose(Record):
    time = x = y = yaw = 0.0


class _Sample(Record):
    """A pose of the past, with its rates of change along the odometry's axes."""

    time = x = y = yaw = vx = vy = yaw_rate = 0.0


class Track(Record):
    """`given` is the base's last pose, at NaN if there is none, and `anchor` is where ours was then.

    `slip` and `yaw_slip` say how wrong the twists may lately have been integrated. The last of the
    `history` is the present. The `twist` is the `reported` one plus the `skid` that the scans show.
    """

    now = given = anchor = StampedPose()
    history, count = _Sample.array(_HISTORY + 1), 0
    twist = reported = skid = np.zeros(3)
    follows_odometry = False
    slip = yaw_slip = 0.0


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
def slip_between(last: np.ndarray, twist: Twist, duration: float) -> tuple[float, float]:
    """How wrong `integrate` may be, in metres and in radians."""
    share = _SLIP * duration
    return share * math.hypot(twist.vx - last[0], twist.vy - last[1]), share * abs(twist.yaw_rate - last[2])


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
    track.count, track.given.x, track.slip, track.yaw_slip = 0, math.nan, 0, 0
    track.reported[0], track.reported[1], track.reported[2] = twist
    track.skid[:] = 0
    _add_skid(track)


@inline
def skip_time(track: Track, now: float, period: float) -> None:
    """After a jump of the clock: take one period to have passed, or as much as the odometry shows."""
    track.given.time = now - min(max(now - track.given.time, 1.0), _LONGEST_ABSENCE)
    track.now.time, track.count, track.skid[:] = now - period, 0, 0


@inline
def _by_odometry(track: Track, body: Body, now: float, predicted: Pose, given: Pose, speeds: Twist) -> Pose:
    """Our pose after the base's motion since its last pose, or `predicted` if it cannot have moved so."""
    motion, anchor = relative(pose_in(track.given), given), pose_in(track.anchor)
    elapsed = now - track.given.time
    x, y = from_local(anchor, motion.x, motion.y)
    speed = max(body.max_vx + body.max_vy, abs(speeds.vx) + abs(speeds.vy))
    is_near = math.hypot(x - predicted.x, y - predicted.y) < _JUMP + 1.5 * speed * elapsed
    turn = wrap(anchor.yaw + motion.yaw - predicted.yaw)
    is_aligned = abs(turn) < _JUMP + 1.5 * max(body.max_yaw_rate, abs(speeds.yaw_rate)) * elapsed
    track.follows_odometry = is_near and is_aligned
    return pose_at(x, y, predicted.yaw + turn) if is_near and is_aligned else predicted


@inline
def is_skidding(track: Track) -> bool:
    return abs(track.skid[0]) + abs(track.skid[1]) + abs(track.skid[2]) > 0


@inline
def _add_skid(track: Track) -> None:
    for axis in range(3):
        track.twist[axis] = track.reported[axis] + track.skid[axis]


@inline
def note_skid(track: Track, error: Pose, lidar: tuple[float, float], elapsed: float) -> None:
    """Take in how far a lidar, at this place on the body, has strayed in `elapsed` seconds."""
    gain = 1 / (elapsed + _SKID_LAG)
    track.skid[0] += gain * (error.x + error.yaw * lidar[1])
    track.skid[1] += gain * (error.y - error.yaw * lidar[0])
    track.skid[2] += gain * error.yaw
    if abs(track.skid[0]) + abs(track.skid[1]) + abs(track.skid[2]) < _LEAST_SKID:
        track.skid[:] = 0
    _add_skid(track)


@inline
def _carry_on_skid(track: Track, elapsed: float) -> None:
    for stamped in (track.now, track.anchor):
        skidded = coast(pose_in(stamped), Twist(track.skid[0], track.skid[1], track.skid[2]), elapsed)
        set_stamped(stamped, stamped.time, skidded)
    for axis in range(3):
        track.skid[axis] *= math.exp(-elapsed / _SKID_FADES)


@kernel
def update_pose(track: Track, body: Body, now: float, twist: Twist, given: Pose) -> Pose:
    """Advance to `now`, and return the pose. `given` is the base's, at NaN if there is none."""
    slip = slip_between(track.reported, twist, now - track.now.time)
    if is_skidding(track):
        _carry_on_skid(track, now - track.now.time)
    pose = integrate(pose_in(track.now), track.reported, twist, now - track.now.time)
    _add_skid(track)
    is_repeat = (given.x, given.y, given.yaw) == (track.given.x, track.given.y, track.given.yaw)
    if not (is_repeat and now - track.given.time < _SLOWEST_ODOMETRY):
        pose = _by_odometry(track, body, now, pose, given, twist)
        set_stamped(track.given, now, given)
        set_stamped(track.anchor, now, pose)
    if not track.follows_odometry:
        track.slip, track.yaw_slip = track.slip + slip[0], track.yaw_slip + slip[1]
    set_stamped(track.now, now, pose)
    sample = track.history[_HISTORY]
    sample.time, sample.x, sample.y, sample.yaw, sample.yaw_rate = (
        now,
        pose.x,
        pose.y,
        pose.yaw,
        twist.yaw_rate,
    )
    sample.vx, sample.vy = rotate(twist.vx, twist.vy, pose.cos, pose.sin)
    if track.count == 0 or now - track.history[(track.count - 1) % _HISTORY].time >= _SPACING:
        track.history[track.count % _HISTORY] = sample
        track.count += 1
    return pose


@kernel
def correct_track(track: Track, x: float, y: float, change: Triple) -> None:
    """Turn all poses about (x, y) and shift them. Half of the slip is left, for the time since the scan."""
    moved = pose_at(x + change[0], y + change[1], change[2])
    for sample in track.history:
        sample.x, sample.y = from_local(moved, sample.x - x, sample.y - y)
        sample.yaw += change[2]
    for stamped in (track.now, track.anchor):
        stamped.x, stamped.y = from_local(moved, stamped.x - x, stamped.y - y)
        stamped.yaw += change[2]
    track.slip, track.yaw_slip = track.slip / 2, track.yaw_slip / 2


@inline
def _spline(
    start: float, end: float, first_rate: float, last_rate: float, share: float, span: float
) -> float:
    """Hermite's. A straight line would be off by centimetres while the body starts to turn."""
    change = end - start
    bow = (1 - share) * (first_rate * span - change) - share * (last_rate * span - change)
    return start + share * change + share * (1 - share) * bow


@kernel
def pose_then(track: Track, time: float) -> Pose:
    """Where the body was at a recent time."""
    later = track.history[_HISTORY]
    if time >= later.time:
        return pose_in(track.now)
    for index in range(track.count - 1, max(track.count - _HISTORY, 0) - 1, -1):
        earlier = track.history[index % _HISTORY]
        if earlier.time <= time:
            span = later.time - earlier.time
            share = (time - earlier.time) / span
            x = _spline(earlier.x, later.x, earlier.vx, later.vx, share, span)
            y = _spline(earlier.y, later.y, earlier.vy, later.vy, share, span)
            return pose_at(
                x, y, _spline(earlier.yaw, later.yaw, earlier.yaw_rate, later.yaw_rate, share, span)
            )
        later = earlier
    twist = Twist(track.twist[0], track.twist[1], track.twist[2])
    return coast(pose_at(later.x, later.y, later.yaw), twist, max(time - later.time, -1.0))
