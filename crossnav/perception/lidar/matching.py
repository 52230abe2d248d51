"""Where the lidar really is: the shift and turn that lay the last scan's surfaces on the new one's."""

import math

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.perception.lidar.returns import HIT
from crossnav.perception.lidar.ring import BIN_ANGLE, Ring, bin_at, bin_position, wrapped
from crossnav.perception.lidar.surfaces import Surfaces
from crossnav.robot.motion import Pose, from_local, pose_at, to_local

_POINTS, _FARTHEST = 160, 8.0
_BASELINE, _STRAIGHT = 0.05, 0.015
"""A surface's direction is taken over this length on each side, if it bends by less than the second."""
_OUTLIERS = (0.08, 0.03, 0.015)
"""In each round, a point that lies this far off its surface counts a quarter."""
_DEVIATION = 0.02

Vector = tuple[float, float, float]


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
    if distance > _FARTHEST or max(ring.kind[before], ring.kind[index], ring.kind[after]) != HIT:
        return 0.0, 0.0, 0.0
    dx, dy = np.float64(ring.x[after] - ring.x[before]), np.float64(ring.y[after] - ring.y[before])
    length = math.sqrt(dx * dx + dy * dy) + 1e-9
    normal_x, normal_y = dy / length, -dx / length
    bend = (ring.x[index] - ring.x[before]) * normal_x + (ring.y[index] - ring.y[before]) * normal_y
    if abs(bend) > _STRAIGHT + 2 * noise:
        return 0.0, 0.0, 0.0
    return (x - ring.x[index]) * normal_x + (y - ring.y[index]) * normal_y, normal_x, normal_y


@kernel
def match_scan(surfaces: Surfaces, ring: Ring, eye: Pose, slip: tuple[float, float], noise: float) -> Pose:
    """A better `eye`, by point-to-line ICP. `slip` is how far it may be off, in metres and radians."""
    stiffness = (_DEVIATION / max(slip[0], 1e-4)) ** 2, (_DEVIATION / max(slip[1], 1e-4)) ** 2
    stride, moved = (surfaces.count - surfaces.fresh) // _POINTS + 1, (0.0, 0.0, 0.0)
    for outlier in _OUTLIERS:
        along, across, around = (stiffness[0], 0.0, 0.0), (0.0, stiffness[0], 0.0), (0.0, 0.0, stiffness[1])
        pull = -stiffness[0] * moved[0], -stiffness[0] * moved[1], -stiffness[1] * moved[2]
        for point in range(surfaces.fresh, surfaces.count, stride):
            x, y = to_local(eye, np.float64(surfaces.x[point]), np.float64(surfaces.y[point]))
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
