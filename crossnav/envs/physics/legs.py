"""A quadruped's kinematics, and how its feet share a load. Vectors are tuples, which cost no allocation."""

import math

import numpy as np

from crossnav.envs.physics.quadrupeds import Build
from crossnav.kernels.jit import inline, kernel

Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]
"""A matrix, by its columns."""

FRICTION = 0.6
SWEEPS = 40
EFFORT_COST = 2e-3


@inline
def vector(array: np.ndarray) -> Vector:
    return array[0], array[1], array[2]


@inline
def store(array: np.ndarray, a: Vector) -> None:
    array[0], array[1], array[2] = a


@inline
def add(a: Vector, b: Vector, scale: float = 1.0) -> Vector:
    """a + scale * b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inline
def scaled(a: Vector, scale: float) -> Vector:
    return scale * a[0], scale * a[1], scale * a[2]


@inline
def weighted(weights: Vector, a: Vector) -> Vector:
    return weights[0] * a[0], weights[1] * a[1], weights[2] * a[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def times(axes: Axes, a: Vector) -> Vector:
    return add(add(scaled(axes[0], a[0]), axes[1], a[1]), axes[2], a[2])


@kernel
def transposed_times(axes: Axes, a: Vector) -> Vector:
    return dot(axes[0], a), dot(axes[1], a), dot(axes[2], a)


@kernel
def turned(a: Vector, yaw: float) -> Vector:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return cos * a[0] - sin * a[1], sin * a[0] + cos * a[1], a[2]


@kernel
def rotation(quaternion: np.ndarray) -> Axes:
    w, x, y, z = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )


@kernel
def foot_and_jacobian(build: Build, leg: int, angles: np.ndarray) -> tuple[Vector, Axes]:
    """A foot's position in the base's frame, and its derivative by each of the leg's joints."""
    roll, thigh = angles[3 * leg], angles[3 * leg + 1]
    calf = thigh + angles[3 * leg + 2]
    left = (0.0, math.cos(roll), math.sin(roll))
    down = (0.0, math.sin(roll), -math.cos(roll))
    shin = add((-build.link * math.sin(calf), 0.0, 0.0), down, build.link * math.cos(calf))
    limb = add(add(shin, (-build.link * math.sin(thigh), 0.0, 0.0)), down, build.link * math.cos(thigh))
    reach = add(limb, left, math.copysign(build.thigh_offset, build.hips[leg, 1]))
    jacobian = cross((1.0, 0.0, 0.0), reach), cross(left, limb), cross(left, shin)
    return add(vector(build.hips[leg]), reach), jacobian


@kernel
def share_load(
    arms: np.ndarray, limits: np.ndarray, force: Vector, moment: Vector, weights: Vector, forces: np.ndarray
) -> None:
    """Improve the feet's (4, 3) `forces` towards a force and a moment, within friction.

    Two feet cannot give every wrench, so this is least squares, by coordinate descent. `arms` lead from the
    centre of mass to the feet, `limits` cap their vertical forces, and `weights` price each moment's error.
    """
    for leg in range(4):
        force = add(force, vector(forces[leg]), -1.0)
        moment = add(moment, cross(vector(arms[leg]), vector(forces[leg])), -1.0)
    for _ in range(SWEEPS):
        for leg in range(4):
            for axis in (2, 0, 1):
                push = (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2))
                lever = cross(vector(arms[leg]), push)
                priced = weighted(weights, lever)
                slope = force[axis] + dot(priced, moment) - EFFORT_COST * forces[leg, axis]
                best = forces[leg, axis] + slope / (1 + dot(priced, lever) + EFFORT_COST)
                high = limits[leg] if axis == 2 else FRICTION * forces[leg, 2]
                change = min(max(best, 0.0 if axis == 2 else -high), high) - forces[leg, axis]
                forces[leg, axis] += change
                force, moment = add(force, push, -change), add(moment, lever, -change)
