"""What a lidar gives the Navigator: a planar scan or a point cloud."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.perception.returns import MAX_BEAMS

MAX_POINTS = 10_000_000


def as_numbers(field: str, values: Any, count: int, form: str) -> tuple[float, ...]:
    """`count` floats, finite or not, or an error that gives their `form`."""
    try:
        numbers = tuple(map(float, values.tolist() if isinstance(values, np.ndarray) else values))
    except (TypeError, ValueError, OverflowError):
        numbers = ()
    if len(numbers) != count or isinstance(values, str):
        raise CrossnavError(f"{field} is {values!r:.80}; give {form}.")
    return numbers


def _as_array(field: str, values: Any, form: str) -> np.ndarray:
    try:
        return np.asarray(values, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise CrossnavError(f"{field} is not an array of numbers; give {form}.") from error


def _as_sensor_pose(pose: Sequence[float] | None) -> tuple[float, ...] | None:
    return None if pose is None else as_numbers("sensor_pose", pose, 6, "(x, y, z, roll, pitch, yaw)")


class Scan:
    """A planar scan, with the fields of a ROS LaserScan.

    Args:
        ranges: Metres. By REP 117, +inf is no return, -inf is too close to measure and NaN is an error.
        angle_min, angle_increment: The first beam's angle and the step to the next, in radians.
        range_min, range_max: Readings outside them are no returns.
        stamp: When it was taken, in seconds on the clock of `Navigator.step`'s `now`.
        sensor_pose: (x, y, z, roll, pitch, yaw) of the lidar in the body's frame, with z from the ground.
            Default: the descriptor's.
    """

    __slots__ = ("angle_increment", "angle_min", "range_max", "range_min", "ranges", "sensor_pose", "stamp")

    def __init__(
        self,
        ranges: Any,
        angle_min: float,
        angle_increment: float,
        range_min: float = 0.0,
        range_max: float = math.inf,
        *,
        stamp: float,
        sensor_pose: Sequence[float] | None = None,
    ) -> None:
        self.ranges = _as_array("ranges", ranges, "one range per beam")
        if self.ranges.ndim != 1 or len(self.ranges) > MAX_BEAMS:
            raise CrossnavError(
                f"ranges has the shape {self.ranges.shape}; give a row of at most {MAX_BEAMS}."
            )
        self.angle_min, self.angle_increment, self.range_min, self.range_max, self.stamp = as_numbers(
            "(angle_min, angle_increment, range_min, range_max, stamp)",
            (angle_min, angle_increment, range_min, range_max, stamp),
            5,
            "a number for each",
        )
        if abs(self.angle_increment) * (len(self.ranges) - 1) > 4 * math.pi:
            raise CrossnavError(
                "angle_increment makes the scan span over two turns; give radians, not degrees."
            )
        self.sensor_pose = _as_sensor_pose(sensor_pose)


class Cloud:
    """A point cloud. Only what the body could hit counts: not the floor, nor what is above its height.

    Args:
        points: (n, 3) in metres, in the sensor's frame. Further columns, such as intensity, are ignored.
        stamp: When it was taken, in seconds on the clock of `Navigator.step`'s `now`.
        sensor_pose: (x, y, z, roll, pitch, yaw) of the points' frame in the body's, with z from the ground.
            Default: the descriptor's lidar.
        roll, pitch: The base's, in radians, to level the points by. Pitch is positive nose down.
    """

    __slots__ = ("pitch", "points", "roll", "sensor_pose", "stamp")

    def __init__(
        self,
        points: Any,
        stamp: float,
        sensor_pose: Sequence[float] | None = None,
        roll: float = 0.0,
        pitch: float = 0.0,
    ) -> None:
        array = _as_array("points", points, "rows of x, y and z")
        self.points = array.reshape(0, 3) if array.size == 0 else array
        if self.points.ndim != 2 or self.points.shape[1] < 3 or len(self.points) > MAX_POINTS:
            raise CrossnavError(
                f"points has the shape {array.shape}; give (n, 3), with n at most {MAX_POINTS}."
            )
        self.stamp, self.roll, self.pitch = as_numbers(
            "(stamp, roll, pitch)", (stamp, roll, pitch), 3, "a number for each"
        )
        self.sensor_pose = _as_sensor_pose(sensor_pose)
