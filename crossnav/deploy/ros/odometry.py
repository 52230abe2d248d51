"""The body's pose and twist, from Odometry messages."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from crossnav.deploy.ros.messages import STOP, Message, Triple, matrix_of, twist_of
from crossnav.perception.odometry import pose_after

_HISTORY = 1.0
_DIFFERENCE_SPAN = 0.04
"""Poses closer in time than this are too noisy to take a twist from."""


class Fix(NamedTuple):
    """One message: the base frame in the odometry frame, as a matrix and as (x, y, yaw), and its twist."""

    stamp: float
    matrix: np.ndarray
    pose: Triple
    twist: Triple


class Odometer:
    """The last second of odometry."""

    def __init__(self) -> None:
        self.fixes: deque[Fix] = deque(maxlen=2000)
        pose_after(STOP, STOP, 0.0)  # It compiles now, not while the robot drives.

    def add(self, message: Message, stamp: float, base: np.ndarray | None = None) -> Fix:
        """Keep a message. `base` is the base frame in the message's child frame, where the two differ."""
        matrix, twist = (
            matrix_of(message.pose.pose.position, message.pose.pose.orientation),
            twist_of(message),
        )
        if base is not None:
            matrix = matrix @ base
        pose = (matrix.item(0, 3), matrix.item(1, 3), math.atan2(matrix[1, 0], matrix[0, 0]))
        if self.fixes and stamp < self.fixes[-1].stamp:
            self.fixes.clear()
        while len(self.fixes) > 1 and self.fixes[0].stamp < stamp - _HISTORY:
            self.fixes.popleft()
        # A body at rest has no twist by its poses either, so an empty field needs no other sign.
        if self.fixes and (base is not None or not any(twist)):
            earlier = self.fix_before(stamp - _DIFFERENCE_SPAN)
            twist = _twist_between(earlier.pose, pose, stamp - earlier.stamp)
        self.fixes.append(Fix(stamp, matrix, pose, twist))
        return self.fixes[-1]

    def fix_before(self, time: float) -> Fix:
        """The last fix up to `time`, or else the first."""
        return next((fix for fix in reversed(self.fixes) if fix.stamp <= time), self.fixes[0])

    def pose_at(self, time: float) -> Triple:
        """(x, y, yaw), carried on from the fix before `time` at that fix's twist."""
        stamp, _, pose, twist = self.fix_before(time)
        elapsed = min(max(time - stamp, -_HISTORY), _HISTORY)
        return pose_after(pose, twist, elapsed) if math.isfinite(sum(twist)) else pose


def _twist_between(start: Triple, end: Triple, duration: float) -> Triple:
    if duration <= 0:
        return 0.0, 0.0, 0.0
    dx, dy, turn = end[0] - start[0], end[1] - start[1], math.remainder(end[2] - start[2], math.tau)
    cos, sin = math.cos(start[2] + turn / 2), math.sin(start[2] + turn / 2)
    return (cos * dx + sin * dy) / duration, (cos * dy - sin * dx) / duration, turn / duration
