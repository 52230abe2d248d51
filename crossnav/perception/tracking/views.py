"""Scans as the tracker takes them, and what one proves about a point that was seen at another time."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, unit_vector, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, load, store
from crossnav.kernels.records import Record, floats
from crossnav.perception.sectors import around, sector_at, sector_position
from crossnav.robot.motion import Pose, to_local

MAX_BINS = 384
_MARGIN = 0.05
_DRIFT = 0.08
"""How wrong odometry may be, as a share of the distance and of the turn."""
_WIDEST_DOUBT = 8


class View(Record):
    """One scan, from a pose by odometry. Its bins lie as sectors do.

    Attributes:
        ranges: The return in each bin, or FAR.
        free: How far each bin is known to be free; 0 where the lidar is blind.
    """

    x = y = yaw = cos = sin = time = 0.0
    ranges = free = floats(MAX_BINS)


@inline
def pose_of_view(view: View) -> Pose:
    return Pose(view.x, view.y, view.yaw, view.cos, view.sin)


@inline
def place_view(view: View, pose: Pose, time: float) -> None:
    view.x, view.y, view.yaw, view.cos, view.sin = pose
    view.time = time


@inline
def copy_view(source: View, copy: View, bins: int) -> None:
    place_view(copy, pose_of_view(source), source.time)
    for first in range(0, bins, LANES):
        store(copy.ranges, first, load(source.ranges, first))
        store(copy.free, first, load(source.free, first))


@inline
def point_at(view: View, angle: float, distance: float) -> tuple[float, float]:
    """By odometry, of a point that is `angle` on from the first bin."""
    cos, sin = unit_vector(view.yaw - math.pi + angle)
    return view.x + distance * cos, view.y + distance * sin


@inline
def locate(view: View, bins: int, x: float, y: float) -> tuple[int, float]:
    """A point's bin and range."""
    x, y = to_local(pose_of_view(view), x, y)
    return sector_at(sector_position(x, y, bins), bins), math.sqrt(x * x + y * y)


@inline
def drift_between(first: View, second: View) -> tuple[float, float]:
    """How far odometry may have gone wrong between two views, in metres and in radians."""
    travel = math.sqrt((first.x - second.x) ** 2 + (first.y - second.y) ** 2)
    return _DRIFT * travel, _DRIFT * (abs(wrap(first.yaw - second.yaw)) + travel / 2)


@inline
def shows_free(view: View, bins: int, place: tuple[int, float], doubt: tuple[float, float]) -> bool:
    """Whether beams passed a place from `locate`, wherever within `doubt` (metres and radians) it lies."""
    beyond = place[1] + _MARGIN + doubt[0]
    return view.free[np.uint64(place[0])] > beyond and _is_free_around(view, bins, place, beyond, doubt)


@kernel
def _is_free_around(
    view: View, bins: int, place: tuple[int, float], beyond: float, doubt: tuple[float, float]
) -> bool:
    index, distance = place
    side = int(min((doubt[1] + doubt[0] / (distance + 1e-6)) * bins / (2 * math.pi) + 1.3, _WIDEST_DOUBT))
    for other in range(index - side, index + side + 1):
        if view.free[around(other, bins)] <= beyond:
            return False
    # A short run with no return, between two that have one, is dropout.
    if view.ranges[index] == FAR:
        before = min(view.ranges[around(index - side - 1, bins)], view.ranges[around(index - side - 2, bins)])
        after = min(view.ranges[around(index + side + 1, bins)], view.ranges[around(index + side + 2, bins)])
        return max(before, after) == FAR or min(before, after) > beyond
    return True


@inline
def shows_surface(view: View, bins: int, place: tuple[int, float], doubt: float) -> bool:
    """Whether a view had a return at a place from `locate`."""
    least = FAR
    for other in range(place[0] - 1, place[0] + 2):
        least = min(least, abs(view.ranges[np.uint64(around(other, bins))] - place[1]))
    return least < _MARGIN + doubt
