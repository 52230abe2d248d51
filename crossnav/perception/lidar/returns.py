"""A scan as beams around the lidar: what each one met, and how far it shows space to be free."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, bits, load, maximum, minimum, sqrt, store, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.scans import MAX_BEAMS
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of

HIT, DOUBTFUL, OPEN, TOO_CLOSE, OWN, MISSING, UNSEEN = map(float, range(7))
"""A beam met an obstacle, what may yet prove to be the robot, nothing that counts, something under its least
range, or the robot; it failed; or there is none. Those up to OPEN are valid."""

_FLOOR, _FLOOR_RISE = 0.04, 0.01
"""The floor's returns lie under this height, and higher per metre, as the lidar's tilt is never exact."""
_LEVEL = 0.005
"""A lidar that is tilted by fewer radians than this counts as level."""
_HEADROOM = 0.05
"""A rising beam shows free space until it is this far above the body, or above a lidar that is higher."""
_CREEP = 0.3
"""It always does for this far beyond the turning circle, or such a lidar could not drive at all."""
_OVERHEAD = 0.6
"""A plane's returns up to this far above the body are taken for walls, which reach down to it."""


class Mounting(NamedTuple):
    """A sensor's pose in the body's frame, whose origin is on the ground."""

    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float


class ScanFields(NamedTuple):
    """The fields of a LaserScan that say what its ranges mean."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    time_increment: float


class SensorFrame(Record):
    """A frame in the body's. The columns of `axes` are its own."""

    x = y = z = 0.0
    axes = np.zeros((3, 3))


class Returns(Record):
    """`count` beams, counter-clockwise from above and about `step` radians apart. Distances are level ones.

    Attributes:
        distance, slope: Where a beam ends, and how far it rises per metre.
        sight: How far it shows free space, or would if its lack of a return were trusted.
        low, high: The heights between which it met an obstacle.
        first_time, time_step: When the first beam was taken, after the stamp, and each next one.
        is_planar, is_empty: Whether the beams lie in one plane, and whether none has a valid reading.
        marks_open_space: Whether open space has been seen to read otherwise than a failed beam does.
    """

    lidar, count, fan = SensorFrame(), 0, np.zeros(3)
    step = range_min = reach = first_time = time_step = 0.0
    is_planar = is_cloud = is_empty = marks_open_space = False
    kind = cos = sin = distance = slope = sight = low = high = fan_cos = fan_sin = floats(
        MAX_BEAMS + 2 * LANES
    )


@inline
def turn_frame(frame: SensorFrame, axis: int, angle: float) -> None:
    """Turn a frame's axes about one of the body's."""
    first, second, cos, sin = (axis + 1) % 3, (axis + 2) % 3, math.cos(angle), math.sin(angle)
    for column in range(3):
        a, b = frame.axes[first, column], frame.axes[second, column]
        frame.axes[first, column], frame.axes[second, column] = cos * a - sin * b, sin * a + cos * b


@kernel
def mount(frame: SensorFrame, mounting: Mounting, middle: float) -> None:
    """Place a frame, whose x axis lies at the angle `middle` in the sensor's own."""
    frame.x, frame.y, frame.z = mounting.x, mounting.y, mounting.z
    for row in range(3):
        for column in range(3):
            frame.axes[row, column] = row == column
    turn_frame(frame, 2, middle)
    turn_frame(frame, 0, mounting.roll)
    turn_frame(frame, 1, mounting.pitch)
    turn_frame(frame, 2, mounting.yaw)


@inline
def floor_height(lidar: SensorFrame, distance: Lanes) -> Lanes:
    """Returns less high than this above the ground, `distance` from the lidar, are the floor's."""
    return minimum(_FLOOR + _FLOOR_RISE * distance, 0.5 * lidar.z if lidar.z > 0.01 else -FAR)


@inline
def begin_returns(returns: Returns, is_cloud: bool) -> None:
    returns.marks_open_space &= returns.is_cloud == is_cloud
    returns.is_cloud, returns.first_time, returns.time_step = is_cloud, 0, 0


@kernel
def follow_plane(body: Body, returns: Returns) -> None:
    """Give the beams of a plane their slopes and their sight. The floor and the ceiling are no obstacles."""
    lidar, up = returns.lidar, returns.lidar.axes[:, 2]
    lean = 0.0 if abs(up[2]) > math.cos(_LEVEL) else -1 / math.copysign(max(abs(up[2]), 1e-3), up[2])
    top = max(body.height, lidar.z)
    creep = envelope_of(body).turning_radius + math.hypot(lidar.x, lidar.y) + _CREEP
    for first in range(0, returns.count, LANES):
        slope = (load(returns.cos, first) * up[0] + load(returns.sin, first) * up[1]) * lean
        kind, distance = load(returns.kind, first), load(returns.distance, first)
        z, steepness = lidar.z + slope * distance, maximum(abs(slope), 1e-9)
        to_floor = (lidar.z - floor_height(lidar, minimum(distance, lidar.z / steepness))) / steepness
        sight = where(slope < 0, to_floor, maximum((top + _HEADROOM - lidar.z) / steepness, creep))
        is_obstacle = (
            (z >= floor_height(lidar, distance)) & (z <= top + _OVERHEAD) & (distance < returns.reach)
        )
        store(returns.kind, first, where(kind == HIT, where(is_obstacle, HIT, OPEN), kind))
        store(returns.sight, first, minimum(minimum(sight, distance), returns.reach))
        store(returns.slope, first, slope)
        store(returns.low, first, z)
        store(returns.high, first, z)
    returns.is_planar = True


@inline
def _aim(returns: Returns, start: float, step: float, count: int) -> None:
    if (returns.fan[0], returns.fan[1], returns.fan[2]) != (start, step, count):
        returns.fan[0], returns.fan[1], returns.fan[2] = start, step, count
        for beam in range(count):
            angle = start + beam * step
            returns.fan_cos[beam], returns.fan_sin[beam] = math.cos(angle), math.sin(angle)


@kernel
def read_scan(
    body: Body, mounting: Mounting, fields: ScanFields, ranges: np.ndarray, returns: Returns
) -> None:
    """Fill `returns` from 1 to MAX_BEAMS ranges, read as REP 117 says."""
    count, step, readings = len(ranges), abs(fields.angle_increment), returns.distance
    begin_returns(returns, False)
    mount(returns.lidar, mounting, fields.angle_min + fields.angle_increment * (count - 1) / 2)
    axes, nearest, farthest = returns.lidar.axes, max(fields.range_min, 1e-6), min(fields.range_max, FAR)
    returns.count, returns.step, returns.range_min = count, step, nearest
    returns.reach = min(farthest, body.max_range + math.hypot(mounting.x, mounting.y))
    upright = 1 if axes[2, 2] > 0 else -1
    _aim(returns, -upright * step * (count - 1) / 2, upright * step, count)
    if upright * fields.angle_increment > 0:
        returns.time_step = fields.time_increment
        for beam in range(count):
            readings[beam] = ranges[beam]
    else:
        returns.first_time, returns.time_step = fields.time_increment * (count - 1), -fields.time_increment
        for beam in range(count):
            readings[beam] = ranges[count - 1 - beam]
    readings[count : count + LANES + 1] = math.nan
    valid = codes = 0
    for first in range(0, count, LANES):
        reading, cos, sin = load(readings, first), load(returns.fan_cos, first), load(returns.fan_sin, first)
        x, y = axes[0, 0] * cos + axes[0, 1] * sin, axes[1, 0] * cos + axes[1, 1] * sin
        level, is_open = maximum(sqrt(x * x + y * y), 1e-6), reading >= farthest
        kind = where(reading < -FAR, TOO_CLOSE, where(is_open, OPEN, where(reading >= nearest, HIT, MISSING)))
        # A code for open space repeats exactly, which true returns from beyond range_max do not.
        codes |= bits(is_open & ((reading == load(readings, first + 1)) | (reading > FAR)))
        valid |= bits(kind < MISSING)
        distance = where(kind == HIT, reading, where(kind == TOO_CLOSE, nearest, returns.reach))
        store(returns.kind, first, kind)
        store(returns.cos, first, x / level)
        store(returns.sin, first, y / level)
        store(returns.distance, first, distance * level)
    returns.is_empty, returns.marks_open_space = valid == 0, returns.marks_open_space or codes != 0
    follow_plane(body, returns)
