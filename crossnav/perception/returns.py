"""A laser scan as a ring of beams' ends in the body's frame, each an obstacle, free space or unusable."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, bits, load, minimum, sqrt, store, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.memory import LidarView
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance

MAX_BEAMS = 65536
HIT, FREE, UNUSABLE = 0.0, 1.0, 2.0
OWN_BODY = 0.005
"""Returns this near the envelope, or inside it, come from the robot itself."""
_FLOOR = 0.04
_FLOOR_RISE = 0.01
"""The floor's returns scatter higher with distance, as the lidar's tilt is never exact."""
_LEVEL = 0.03
"""A lidar that is tilted by less than this many radians counts as level."""
_IN_PLANE = 2e-4


class Returns(Record):
    """`count` beams in counter-clockwise order, `closed` if the last is followed by the first.

    The lidar saw no farther than `reach`. `cos` and `sin` are the last fan's, and `ranges` is work space.
    """

    lidar = LidarView()
    count = fan_count = 0
    closed = False
    reach = fan_start = fan_step = 0.0
    x = y = z = kind = cos = sin = ranges = floats(MAX_BEAMS + LANES)


class Mounting(NamedTuple):
    """A sensor's pose in the body's frame, whose origin is on the ground."""

    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float


class Beams(NamedTuple):
    """The fields of a LaserScan that say what its ranges mean."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


@inline
def turn_view(view: LidarView, axis: int, angle: float) -> None:
    """Turn the lidar's axes about one of the body's."""
    first, second, cos, sin = (axis + 1) % 3, (axis + 2) % 3, math.cos(angle), math.sin(angle)
    for column in range(3):
        a, b = view.rotation[first, column], view.rotation[second, column]
        view.rotation[first, column], view.rotation[second, column] = cos * a - sin * b, sin * a + cos * b


@kernel
def mount(view: LidarView, mounting: Mounting, middle: float) -> None:
    """Place a view, whose x axis lies at the angle `middle` in the sensor's own frame."""
    view.position[0], view.position[1], view.position[2] = mounting.x, mounting.y, mounting.z
    for row in range(3):
        for column in range(3):
            view.rotation[row, column] = row == column
    turn_view(view, 2, middle)
    turn_view(view, 0, mounting.roll)
    turn_view(view, 1, mounting.pitch)
    turn_view(view, 2, mounting.yaw)


@inline
def set_plane(view: LidarView) -> None:
    """Make a view that of a lidar with one plane of beams."""
    view.tilted = abs(view.rotation[2, 2]) < math.cos(_LEVEL)
    view.min_slope, view.max_slope = -_IN_PLANE if view.tilted else -FAR, FAR


@inline
def floor_height(view: LidarView, distance: Lanes) -> Lanes:
    """Returns below this, `distance` from the lidar, are the floor's."""
    return minimum(
        _FLOOR + _FLOOR_RISE * distance, 0.5 * view.position[2] if view.position[2] > 0.01 else -FAR
    )


@inline
def _aim(returns: Returns, start: float, step: float, count: int) -> None:
    if (returns.fan_start, returns.fan_step, returns.fan_count) != (start, step, count):
        returns.fan_start, returns.fan_step, returns.fan_count = start, step, count
        for beam in range(count):
            returns.cos[beam], returns.sin[beam] = (
                math.cos(start + beam * step),
                math.sin(start + beam * step),
            )


@kernel
def read_scan(body: Body, mounting: Mounting, beams: Beams, ranges: np.ndarray, returns: Returns) -> bool:
    """Fill `returns` from 1 to MAX_BEAMS ranges, read as REP 117 says. False if none is a valid reading."""
    view, envelope, count, step = returns.lidar, envelope_of(body), len(ranges), abs(beams.angle_increment)
    span = step * (count - 1)
    mount(view, mounting, beams.angle_min + beams.angle_increment * (count - 1) / 2)
    set_plane(view)
    axes, origin = view.rotation, view.position
    returns.count, returns.closed = count, count > 2 and span + 2.5 * step > 2 * math.pi and step < 2.1
    returns.reach = min(beams.range_max, body.max_range)
    view.cos_half_fov = (-1 if returns.closed else math.cos(min(span / 2, math.pi))) - 1e-6
    view.range_min = beams.range_min
    upright = 1 if axes[2, 2] > 0 else -1
    _aim(returns, -upright * span / 2, upright * step, count)
    if upright * beams.angle_increment > 0:
        for beam in range(count):
            returns.ranges[beam] = ranges[beam]
    else:
        for beam in range(count):
            returns.ranges[beam] = ranges[count - 1 - beam]
    # A level lidar above the body sees the walls that the body would hit.
    ceiling = max(body.height, origin[2] + 0.01) if view.tilted else FAR
    far, nearest, valid = body.max_range + abs(origin[0]) + abs(origin[1]), max(beams.range_min, 1e-6), 0
    for first in range(0, count, LANES):
        reading, cos, sin = load(returns.ranges, first), load(returns.cos, first), load(returns.sin, first)
        too_close = reading < -FAR
        measured = too_close | ((reading >= nearest) & (reading < min(beams.range_max, FAR)))
        distance = where(too_close, nearest, where(measured, reading, far))
        x = origin[0] + distance * (axes[0, 0] * cos + axes[0, 1] * sin)
        y = origin[1] + distance * (axes[1, 0] * cos + axes[1, 1] * sin)
        z = origin[2] + distance * (axes[2, 0] * cos + axes[2, 1] * sin)
        is_obstacle = measured & (z >= floor_height(view, distance)) & (z <= ceiling)
        # Many drivers write no return as 0, so a reading under range_min is missing; NaN is unusable.
        kind = where(is_obstacle, HIT, where(reading == reading, FREE, UNUSABLE))
        kind = where(measured & (point_clearance(envelope, x, y) <= OWN_BODY), UNUSABLE, kind)
        usable = (kind < UNUSABLE) & (too_close | (reading >= nearest))
        valid |= bits(usable) & ((1 << min(count - first, LANES)) - 1)
        # The end of a beam that met no obstacle only marks its bearing.
        stretch = where(
            kind > HIT,
            far / sqrt((x - origin[0]) * (x - origin[0]) + (y - origin[1]) * (y - origin[1]) + 1e-12),
            1,
        )
        store(returns.x, first, origin[0] + (x - origin[0]) * stretch)
        store(returns.y, first, origin[1] + (y - origin[1]) * stretch)
        store(returns.z, first, z)
        store(returns.kind, first, kind)
    return valid != 0
