"""What a lidar gives the Navigator: a planar scan or a point cloud."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError

MAX_BEAMS = 65536
MAX_POINTS = 10_000_000
_LONGEST_SWEEP = 2.0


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
    if type(values) is np.ndarray and values.dtype == np.float32 and values.flags.carray:
        return values
    try:
        with np.errstate(over="ignore"):
            return np.array(values, np.float32, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise CrossnavError(f"{field} is not an array of numbers; give {form}.") from error


def _as_sensor_pose(pose: Sequence[float] | None) -> tuple[float, ...] | None:
    return None if pose is None else as_numbers("sensor_pose", pose, 6, "(x, y, z, roll, pitch, yaw)")


class Scan:
    """A planar scan, with the fields of a ROS LaserScan.

    Args:
        ranges: Metres. By REP 117, +inf is no return, -inf is too close to measure and NaN is an error.
        angle_min, angle_increment: The first beam's angle and the step to the next, in radians.
        range_min, range_max: Readings under the first are errors, and over the second no returns.
        stamp: When its first beam was taken, in seconds on the clock of `Navigator.step`'s `now`.
        sensor_pose: (x, y, z, roll, pitch, yaw) of the lidar in the body's frame, with z from the ground.
            Default: the descriptor's.
        time_increment: Seconds from one beam to the next.
    """

    __slots__ = (
        "angle_increment",
        "angle_min",
        "range_max",
        "range_min",
        "ranges",
        "sensor_pose",
        "stamp",
        "time_increment",
    )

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
        time_increment: float = 0.0,
    ) -> None:
        self.ranges, self.angle_min, self.angle_increment = ranges, angle_min, angle_increment
        self.range_min, self.range_max, self.stamp = range_min, range_max, stamp
        self.sensor_pose, self.time_increment = sensor_pose, time_increment
        self.check()

    def check(self) -> tuple[float, ...]:
        """Bring the fields into the form that kernels trust, and return the numbers among them."""
        ranges = self.ranges = _as_array("ranges", self.ranges, "one range per beam")
        if ranges.ndim != 1 or len(ranges) > MAX_BEAMS:
            raise CrossnavError(f"ranges has the shape {ranges.shape}; give a row of at most {MAX_BEAMS}.")
        names = "(angle_min, angle_increment, range_min, range_max, time_increment, stamp)"
        fields = (
            self.angle_min,
            self.angle_increment,
            self.range_min,
            self.range_max,
            self.time_increment,
            self.stamp,
        )
        numbers = as_numbers(names, fields, 6, "a number for each")
        (
            self.angle_min,
            self.angle_increment,
            self.range_min,
            self.range_max,
            self.time_increment,
            self.stamp,
        ) = numbers
        if abs(self.angle_increment) * (len(ranges) - 1) > 4 * math.pi:
            raise CrossnavError(
                "angle_increment makes the scan span over two turns; give radians, not degrees."
            )
        if abs(self.time_increment) * (len(ranges) - 1) > _LONGEST_SWEEP:
            raise CrossnavError(
                f"time_increment makes the scan last over {_LONGEST_SWEEP:g} s; give seconds a beam."
            )
        self.sensor_pose = _as_sensor_pose(self.sensor_pose)
        return numbers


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
        self.points, self.stamp, self.sensor_pose, self.roll, self.pitch = (
            points,
            stamp,
            sensor_pose,
            roll,
            pitch,
        )
        self.check()

    def check(self) -> tuple[float, ...]:
        """Bring the fields into the form that kernels trust, and return the numbers among them."""
        array = _as_array("points", self.points, "rows of x, y and z")
        points = self.points = array.reshape(0, 3) if array.size == 0 else array
        if points.ndim != 2 or points.shape[1] < 3 or len(points) > MAX_POINTS:
            raise CrossnavError(
                f"points has the shape {array.shape}; give (n, 3), with n at most {MAX_POINTS}."
            )
        fields = self.roll, self.pitch, self.stamp
        self.roll, self.pitch, self.stamp = numbers = as_numbers(
            "(roll, pitch, stamp)", fields, 3, "a number for each"
        )
        self.sensor_pose = _as_sensor_pose(self.sensor_pose)
        return numbers
