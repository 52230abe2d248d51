"""The one clearance test: how far the body's rounded rectangle is from points and capsules."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import squared_distance_to_segment
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import Lanes, maximum, minimum, sqrt, where
from crossnav.robot.body import Body
from crossnav.robot.motion import Twist


class Envelope(NamedTuple):
    """All within `rounding` of a core rectangle, whose centre lies `centre` ahead of the origin."""

    centre: float
    half_length: float
    half_width: float
    rounding: float
    turning_radius: float


@inline
def envelope_of(body: Body) -> Envelope:
    rounding = np.float64(body.corner_radius)
    centre, half_length = (body.front - body.rear) / 2, (body.front + body.rear) / 2 - rounding
    half_width = body.half_width - rounding
    corner = math.sqrt((abs(centre) + half_length) ** 2 + half_width**2)
    return Envelope(centre, half_length, half_width, rounding, corner + rounding)


@inline
def squared_gap(envelope: Envelope, x: Lanes, y: Lanes) -> Lanes:
    """The squared distance from the core to a point given relative to the core's centre."""
    dx, dy = maximum(abs(x) - envelope.half_length, 0), maximum(abs(y) - envelope.half_width, 0)
    return dx * dx + dy * dy


@inline
def point_clearance(envelope: Envelope, x: Lanes, y: Lanes) -> Lanes:
    """The distance to a point in the body's frame; 0 or less on the body."""
    return sqrt(squared_gap(envelope, x - envelope.centre, y)) - envelope.rounding


@inline
def capsule_clearance(envelope: Envelope, x0: Lanes, y0: Lanes, x1: Lanes, y1: Lanes, radius: Lanes) -> Lanes:
    """The distance to all within `radius` of a segment in the body's frame; 0 or less in contact."""
    length, width = envelope.half_length, envelope.half_width
    x0, x1 = x0 - envelope.centre, x1 - envelope.centre
    squared = minimum(squared_gap(envelope, x0, y0), squared_gap(envelope, x1, y1))
    for x, y in ((length, width), (length, -width), (-length, width), (-length, -width)):
        squared = minimum(squared, squared_distance_to_segment(x, y, x0, y0, x1, y1))
    dx, dy = abs(x1 - x0), abs(y1 - y0)
    # No separating axis: the segment crosses the core with both of its ends outside.
    crosses = (
        (abs(x0 + x1) <= 2 * length + dx)
        & (abs(y0 + y1) <= 2 * width + dy)
        & (abs(x0 * y1 - x1 * y0) <= length * dy + width * dx)
    )
    return where(crosses, 0, sqrt(squared)) - envelope.rounding - radius


@inline
def swing_speed(envelope: Envelope, twist: Twist) -> Lanes:
    """A bound on how fast the outline moves other than along the body's own length."""
    return abs(twist.vy) + abs(twist.yaw_rate) * (envelope.turning_radius - envelope.rounding)


@inline
def sweep_allowance(envelope: Envelope, before: Twist, after: Twist, duration: float) -> Lanes:
    """How far the swept area can reach beyond the envelope at two poses that are `duration` apart."""
    swing = maximum(swing_speed(envelope, before), swing_speed(envelope, after)) * duration
    stride = maximum(abs(before.vx), abs(after.vx)) * duration
    return 0.5 * (swing + maximum(stride - 2 * envelope.half_length - envelope.rounding, 0))
