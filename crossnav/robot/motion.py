"""The one motion model: a twist that follows its command with lag, within acceleration limits."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import clip, rotate
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import Lanes, maximum, minimum, splat
from crossnav.robot.body import Body


class Twist(NamedTuple):
    """A velocity in the body's frame (m/s, m/s, rad/s)."""

    vx: Lanes
    vy: Lanes
    yaw_rate: Lanes


class Pose(NamedTuple):
    """A position and a heading, with the heading's cosine and sine."""

    x: Lanes
    y: Lanes
    yaw: Lanes
    cos: Lanes
    sin: Lanes


class Tick(NamedTuple):
    """How far a body's twist can follow a command in one time step.

    Attributes:
        response: The share of the error that the lag lets through by the end of the step.
        mean_share: The mean change over the step, as a share of the change at its end.
        max_change: What the acceleration limits allow.
    """

    duration: float
    response: float
    mean_share: float
    max_change: Twist


@inline
def pose_at(x: float, y: float, yaw: float) -> Pose:
    return Pose(
        np.float64(x), np.float64(y), np.float64(yaw), math.cos(np.float64(yaw)), math.sin(np.float64(yaw))
    )


@inline
def origin_lanes() -> Pose:
    return Pose(splat(0), splat(0), splat(0), splat(1), splat(0))


@inline
def twist_lanes(vx: float, vy: float, yaw_rate: float) -> Twist:
    return Twist(splat(vx), splat(vy), splat(yaw_rate))


@inline
def is_stop(twist: Twist) -> bool:
    return twist.vx == 0 and twist.vy == 0 and twist.yaw_rate == 0


@inline
def scaled(twist: Twist, share: Lanes) -> Twist:
    """The same arc at a share of the speed."""
    return Twist(twist.vx * share, twist.vy * share, twist.yaw_rate * share)


@inline
def to_local(pose: Pose, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """A point as seen from `pose`."""
    return rotate(x - pose.x, y - pose.y, pose.cos, -pose.sin)


@inline
def from_local(pose: Pose, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    dx, dy = rotate(x, y, pose.cos, pose.sin)
    return pose.x + dx, pose.y + dy


@inline
def tick_of(body: Body, duration: float) -> Tick:
    """`duration` is positive, and turns the body by at most 1.5 rad."""
    response = 1 - math.exp(-duration / body.lag) if body.lag > 0 else 1.0
    limits = Twist(body.max_ax * duration, body.max_ay * duration, body.max_yaw_accel * duration)
    return Tick(duration, response, 1 / response - body.lag / duration, limits)


@inline
def _follow(speed: Lanes, command: Lanes, tick: Tick, max_change: float) -> tuple[Lanes, Lanes]:
    """One component's value at the end of the step, and its mean over the step."""
    change = clip((command - speed) * tick.response, -max_change, max_change)
    ramp_share = 1 - abs(change) * (0.5 / maximum(max_change, 1e-9))
    return speed + change, speed + change * minimum(ramp_share, tick.mean_share)


@inline
def displace(pose: Pose, twist: Twist, duration: float) -> Pose:
    """The pose after an arc at a constant twist."""
    half = twist.yaw_rate * (0.5 * duration)
    square = half * half
    chord = 1 + square * (-1 / 6 + square * (1 / 120))
    half_cos, half_sin = 1 + square * (-0.5 + square * (1 / 24 - square * (1 / 720))), half * chord
    mid_cos, mid_sin = rotate(pose.cos, pose.sin, half_cos, half_sin)
    dx, dy = rotate(twist.vx, twist.vy, mid_cos, mid_sin)
    cos, sin = rotate(mid_cos, mid_sin, half_cos, half_sin)
    return Pose(pose.x + dx * chord * duration, pose.y + dy * chord * duration, pose.yaw + 2 * half, cos, sin)


@inline
def advance(pose: Pose, twist: Twist, command: Twist, tick: Tick) -> tuple[Pose, Twist]:
    """The pose and twist after holding `command` for one tick."""
    vx, mean_vx = _follow(twist.vx, command.vx, tick, tick.max_change.vx)
    vy, mean_vy = _follow(twist.vy, command.vy, tick, tick.max_change.vy)
    yaw_rate, mean_yaw_rate = _follow(twist.yaw_rate, command.yaw_rate, tick, tick.max_change.yaw_rate)
    return displace(pose, Twist(mean_vx, mean_vy, mean_yaw_rate), tick.duration), Twist(vx, vy, yaw_rate)


@inline
def stopping_time(body: Body, twist: Twist) -> float:
    """How long braking takes, until the lag's tail is under 2% of the speed."""
    linear = max(abs(twist.vx) / body.max_ax, abs(twist.vy) / max(body.max_ay, 1e-3))
    return max(linear, abs(twist.yaw_rate) / body.max_yaw_accel) + 4 * body.lag
