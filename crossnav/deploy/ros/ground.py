"""Where the ground lies in a cloud, for robots that do not say how high their base stands."""

import math

import numpy as np

from crossnav.perception.scans import Cloud
from crossnav.robot.descriptor import Descriptor

GROUND_ERROR = 0.15
_SAMPLE = 2000
_STEEP = math.tan(math.radians(30))
"""Rays that fall more steeply than this land by the robot's feet."""
_BODY_MARGIN = 0.02
_ROUGHNESS = 0.04
_LEAST_POINTS = 20
_LEAST_ON_A_FLANK = 3
_STEEPEST_FLOOR = 0.1


def sample(points: np.ndarray) -> np.ndarray:
    """A few thousand of the points, less those that stand for no return."""
    points = points[:: len(points) // _SAMPLE + 1]
    return points[np.isfinite(points).all(axis=1) & points.any(axis=1)]


def floor_depth(robot: Descriptor, points: np.ndarray, frame: np.ndarray, eye: np.ndarray) -> float | None:
    """How far below the base the cloud shows the floor; None unless it does so beyond doubt.

    The floor is the lowest layer by the feet, thin and level, and seen on both flanks, as no box's top is.

    Args:
        frame: The (4, 4) matrix from the points' frame to the base's, levelled.
        eye: The lidar's place in the latter.
    """
    x, y, z = frame[:3, :3] @ points.T + frame[:3, 3:]
    is_alongside, is_aside = (
        (-robot.rear < x) & (x < robot.front),
        np.abs(y) > robot.half_width + _BODY_MARGIN,
    )
    is_outside = is_aside | (x > robot.front + _BODY_MARGIN) | (x < -robot.rear - _BODY_MARGIN)
    near = is_outside & (eye[2] - z > _STEEP * np.hypot(x - eye[0], y - eye[1]))
    if np.count_nonzero(near) < _LEAST_POINTS:
        return None
    level = float(np.median(z[near & (z < np.quantile(z[near], 0.1) + 2 * _ROUGHNESS)]))
    layer = near & (np.abs(z - level) < _ROUGHNESS)
    # A wall has as many points in one layer as in the next.
    above = near & (np.abs(z - level - 2 * _ROUGHNESS) < _ROUGHNESS)
    flanks = y[layer & is_alongside & is_aside]
    if layer.sum() < max(_LEAST_POINTS, 2 * int(above.sum())) or any(
        np.count_nonzero(side * flanks > 0) < _LEAST_ON_A_FLANK for side in (1, -1)
    ):
        return None
    plane = np.c_[x[layer], y[layer], np.ones(np.count_nonzero(layer))]
    slope_x, slope_y, _ = np.linalg.lstsq(plane, z[layer], rcond=None)[0]
    return -level if math.hypot(slope_x, slope_y) < _STEEPEST_FLOOR and level < _ROUGHNESS else None


def is_sunken(cloud: Cloud) -> bool:
    """Whether so much of a cloud lies under the ground that low obstacles would pass for floor."""
    x, y, z = sample(cloud.points).T
    near = np.hypot(x, y) < 3
    depths = x[near] * math.sin(cloud.pitch) - y[near] * math.sin(cloud.roll) - z[near]
    return int(np.count_nonzero(depths > GROUND_ERROR)) > 0.25 * len(depths)
