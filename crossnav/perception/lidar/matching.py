"""Where the lidar really is: the shift and turn that lay a recent scan's points on the new one's surfaces."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.lidar.returns import HIT
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, Ring, bin_at, bin_position, wrapped
from crossnav.robot.motion import Pose, from_local, pose_at, to_local

_POINTS, _GLANCE = 128, 4
"""How many points a key frame has, and the stride at which they are first tried."""
_KEY_AGE = 0.18
_BASELINE, _STRAIGHT = 0.035, 0.015
"""A surface's direction is taken over this length on each side, if it bends by less than the second."""
_OUTLIERS = (0.25, 0.1, 0.04, 0.015)
"""In each round, a point that lies this far off its surface counts a quarter."""
_DEVIATION, _ON_SURFACE = 0.02, 0.012
_AGREES, _FITS, _GAIN = 0.8, 0.55, 0.2
"""Odometry stands if the first share of the points fit. A match overrules it if the second share do, and the
third more than before."""
_FEWEST, _WIDE, _MENDED, _NEAR = 20, 5, 3, 0.5
"""So many points must fit, in so many sixteenths of the circle, of which so many did not before. That is more
than one thing explains. Nearer points than the last number have no say in it."""

Vector = tuple[float, float, float]


class Fit(NamedTuple):
    """How many of the points that have a surface lie on it; and a bit for each sixteenth with either kind."""

    points: float
    share: float
    fits: int
    misses: int


class KeyFrame(Record):
    """Points of what stood at `time`, by odometry."""

    x = y = np.zeros(_POINTS)
    count, time = 0, 0.0


@kernel
def renew_key_frame(key: KeyFrame, ring: Ring, eye: Pose, time: float) -> None:
    if key.count and 0 <= time - key.time < _KEY_AGE:
        return
    hits = 0
    for index in range(BINS):
        hits += ring.kind[index] == HIT and not ring.moves[index]
    key.count, key.time, owed = 0, time, 0
    for index in range(BINS):
        owed += _POINTS if ring.kind[index] == HIT and not ring.moves[index] else 0
        if owed >= max(hits, _POINTS):
            key.x[key.count], key.y[key.count] = from_local(eye, ring.x[index], ring.y[index])
            key.count, owed = key.count + 1, owed - max(hits, _POINTS)


@inline
def _plus(total: Vector, vector: Vector, weight: float) -> Vector:
    return total[0] + weight * vector[0], total[1] + weight * vector[1], total[2] + weight * vector[2]


@inline
def _volume(a: Vector, b: Vector, c: Vector) -> float:
    return (
        a[0] * (b[1] * c[2] - b[2] * c[1])
        + a[1] * (b[2] * c[0] - b[0] * c[2])
        + a[2] * (b[0] * c[1] - b[1] * c[0])
    )


@inline
def _offset_from_surface(ring: Ring, x: float, y: float, noise: float) -> tuple[float, float, float]:
    """A point's offset along the normal of the surface in its direction, and that normal; zeros for none."""
    index, distance = bin_at(bin_position(x, y)), math.sqrt(x * x + y * y)
    side = int(min((_BASELINE + 3 * noise) / (distance * BIN_ANGLE + 1e-9), 30)) + 1
    before, after = wrapped(index - side), wrapped(index + side)
    if max(ring.kind[before], ring.kind[index], ring.kind[after]) != HIT:
        return 0.0, 0.0, 0.0
    dx, dy = np.float64(ring.x[after] - ring.x[before]), np.float64(ring.y[after] - ring.y[before])
    length = math.sqrt(dx * dx + dy * dy) + 1e-9
    normal_x, normal_y = dy / length, -dx / length
    bend = (ring.x[index] - ring.x[before]) * normal_x + (ring.y[index] - ring.y[before]) * normal_y
    if abs(bend) > _STRAIGHT + 2 * noise or length > 10 * side * distance * BIN_ANGLE:
        return 0.0, 0.0, 0.0
    return (x - ring.x[index]) * normal_x + (y - ring.y[index]) * normal_y, normal_x, normal_y


@inline
def _count(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@kernel
def _fit(key: KeyFrame, ring: Ring, eye: Pose, noise: float, stride: int) -> Fit:
    fitting, tried, fits, misses = 0.0, 1e-9, 0, 0
    for point in range(0, key.count, stride):
        x, y = to_local(eye, key.x[point], key.y[point])
        offset, normal_x, normal_y = _offset_from_surface(ring, x, y, noise)
        if normal_x or normal_y:
            weight = 1 / (1 + (offset / (_ON_SURFACE + 2 * noise)) ** 4)
            direction = (x * x + y * y > _NEAR**2) << (bin_at(bin_position(x, y)) * 16 // BINS)
            fitting, tried = fitting + weight, tried + 1
            fits, misses = (fits | direction, misses) if weight > 0.5 else (fits, misses | direction)
    return Fit(fitting, fitting / tried, fits, misses)


@kernel
def match_scan(key: KeyFrame, ring: Ring, eye: Pose, slip: tuple[float, float], noise: float) -> Pose:
    """A better `eye`, by point-to-line ICP. `slip` is how far it may be off, in metres and radians."""
    stiffness, moved = (
        ((_DEVIATION / max(slip[0], 1e-4)) ** 2, (_DEVIATION / max(slip[1], 1e-4)) ** 2),
        (0.0, 0.0, 0.0),
    )
    for outlier in _OUTLIERS:
        if outlier > max(4 * slip[0] + 8 * slip[1], _OUTLIERS[-2]):
            continue
        along, across, around = (stiffness[0], 0.0, 0.0), (0.0, stiffness[0], 0.0), (0.0, 0.0, stiffness[1])
        pull = -stiffness[0] * moved[0], -stiffness[0] * moved[1], -stiffness[1] * moved[2]
        for point in range(key.count):
            x, y = to_local(eye, key.x[point], key.y[point])
            offset, normal_x, normal_y = _offset_from_surface(ring, x, y, noise)
            slope = normal_x, normal_y, x * normal_y - y * normal_x
            weight = 1 / (1 + (offset / (outlier + noise)) ** 2) ** 2
            along, across = _plus(along, slope, weight * slope[0]), _plus(across, slope, weight * slope[1])
            around, pull = _plus(around, slope, weight * slope[2]), _plus(pull, slope, weight * offset)
        volume = _volume(along, across, around)
        step = (
            _volume(pull, across, around) / volume,
            _volume(along, pull, around) / volume,
            _volume(along, across, pull) / volume,
        )
        if not abs(step[0]) + abs(step[1]) + abs(step[2]) < 1:
            break
        eye, moved = pose_at(*from_local(eye, step[0], step[1]), eye.yaw + step[2]), _plus(moved, step, 1.0)
    return eye


@kernel
def check_odometry(key: KeyFrame, ring: Ring, eye: Pose, elapsed: float, noise: float, skids: bool) -> Pose:
    """`eye`, unless the scan clearly puts the lidar elsewhere. While the base `skids`, any gain will do."""
    if not skids and _fit(key, ring, eye, noise, _GLANCE).share >= _AGREES:
        return eye
    better = match_scan(key, ring, eye, (0.01 + elapsed, 0.005 + elapsed / 2), noise)
    before, after = _fit(key, ring, eye, noise, 1), _fit(key, ring, better, noise, 1)
    is_sound = (
        after.points >= _FEWEST and _count(after.fits) >= _WIDE and after.share >= max(_FITS, before.share)
    )
    mended = _count(before.misses & after.fits & ~after.misses)
    return (
        better if is_sound and (skids or (after.share >= before.share + _GAIN and mended >= _MENDED)) else eye
    )
