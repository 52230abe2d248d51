"""A path that the user gives: progress along it in order, and the stretches that obstacles close."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, load, splat
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import clearance_among
from crossnav.robot.envelope import Envelope
from crossnav.robot.motion import Pose, from_local
from crossnav.routing.explorer import ObstacleMap

MAX_PATH_POINTS = 32768
_STEP, _PROBE = 0.02, 0.1
"""Metres between the places tried for progress, and for obstacles."""
_SAME_PLACE = 0.35
_START_PREFERRED, _EARLIER_PREFERRED = 1.0, 0.15
"""A path is joined at its start, or at an earlier pass, unless another place is this much nearer."""
_LEAST_OPENING, _LONGEST_CLOSURE = 0.8, 16.0


class Path(Record):
    """`count` points, `spacing` apart. Every place on it is named by its distance from the start.

    Attributes:
        position, offset: How far the body has come, and how far it is from that place.
        left, x, y: The length beyond `position`, and that place. They outlast the points.
        is_new: The points are still in the body's frame.
        resumes: Whether new points may be the old path, sent again.
    """

    points, probes = floats(MAX_PATH_POINTS, 2), floats(4, LANES)
    count = 0
    spacing = position = offset = left = x = y = 0.0
    is_new = resumes = False


@inline
def length_of(path: Path) -> float:
    return (path.count - 1) * path.spacing


@kernel
def point_at(path: Path, place: float) -> tuple[float, float]:
    steps = min(max(place / path.spacing, 0.0), path.count - 1.0)
    index, points = min(int(steps), path.count - 2), path.points
    share = steps - index
    return (
        points[index, 0] + share * (points[index + 1, 0] - points[index, 0]),
        points[index, 1] + share * (points[index + 1, 1] - points[index, 1]),
    )


@kernel
def distance_from(path: Path, place: float, x: float, y: float) -> float:
    path_x, path_y = point_at(path, place)
    return math.sqrt((path_x - x) ** 2 + (path_y - y) ** 2)


@kernel
def direction(path: Path, start: float, end: float) -> tuple[float, float]:
    """The unit vector from one place to another."""
    (x0, y0), (x1, y1) = point_at(path, start), point_at(path, end)
    length = math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2)
    return ((x1 - x0) / length, (y1 - y0) / length) if length > 1e-6 else (1.0, 0.0)


@kernel
def join(path: Path, pose: Pose) -> bool:
    """Place new points, and the body on them. True if they are the old path, whose progress then stays."""
    nearest, path.is_new = FAR, False
    for index in range(path.count):
        x, y = np.float64(path.points[index, 0]), np.float64(path.points[index, 1])
        nearest = min(nearest, math.sqrt(x * x + y * y))
        path.points[index, 0], path.points[index, 1] = from_local(pose, x, y)
    # A planner may have dropped what lies behind, or added to the end.
    for place in (length_of(path) - path.left, path.position):
        is_on = -_SAME_PLACE <= place <= min(length_of(path), path.position + _SAME_PLACE)
        if path.resumes and is_on and distance_from(path, place, path.x, path.y) < _SAME_PLACE:
            path.position = max(place, 0.0)
            return True
    path.position, path.resumes = 0.0, True
    if distance_from(path, 0.0, pose.x, pose.y) > nearest + _START_PREFERRED:
        while distance_from(path, path.position, pose.x, pose.y) > nearest + _EARLIER_PREFERRED:
            path.position += path.spacing
    return False


@kernel
def advance_along(path: Path, x: float, y: float, slack: float, farthest: float) -> None:
    """Move on, up to the place `farthest`, for as long as the path comes nearer to (x, y).

    A later pass counts only once all the path before it lies within `slack` more than the present offset.
    So a cusp or a hairpin is driven to its tip, however close its legs are.
    """
    place, end = path.position, min(length_of(path), farthest)
    last = least = path.offset = distance_from(path, place, x, y)
    while place < end and last <= least + slack:
        place = min(place + _STEP, end)
        distance = distance_from(path, place, x, y)
        if distance < last:
            path.position, path.offset, least = place, distance, min(least, distance)
        last = distance
    path.left = length_of(path) - path.position
    path.x, path.y = point_at(path, path.position)


@kernel
def look_ahead(path: Path, start: float, reach: float) -> float:
    """The place `reach` beyond `start`, or the nearer one where the path ends or turns back."""
    (x, y), place, last = point_at(path, start), start, 0.0
    end = min(start + reach, length_of(path))
    while place < end:
        onward = min(place + 2 * _STEP, end)
        distance = distance_from(path, onward, x, y)
        if distance < last:
            break
        place, last = onward, distance
    return place


@kernel
def _closed_probes(path: Path, known: ObstacleMap, envelope: Envelope, gap: float, start: float) -> int:
    """A bit for each of sixteen places from `start` on, set if the body does not fit there."""
    probes = path.probes
    for index in range(LANES):
        place = min(start + index * _PROBE, length_of(path))
        x, y = point_at(path, place)
        probes[0, index], probes[1, index] = x - known.anchor_x, y - known.anchor_y
        probes[2, index], probes[3, index] = direction(path, place - 2 * _PROBE, place + 2 * _PROBE)
    poses = Pose(load(probes[0], 0), load(probes[1], 0), splat(0), load(probes[2], 0), load(probes[3], 0))
    return bits(clearance_among(envelope, poses, known, 2 * gap) < gap)  # type: ignore[arg-type]


@kernel
def find_closure(
    path: Path, known: ObstacleMap, envelope: Envelope, gap: float, start: float, reach: float
) -> tuple[float, float]:
    """Where the first closed stretch within `reach` of `start` begins and ends; FAR if there is none."""
    begin = end = FAR
    place, closed, step = start, 0, 0
    while place < min(length_of(path) + _PROBE, start + reach if begin == FAR else end + _LEAST_OPENING):
        if step % LANES == 0:
            closed = _closed_probes(path, known, envelope, gap, place)
        if closed >> step % LANES & 1:
            begin = min(begin, place)
            end = min(place + _PROBE, begin + _LONGEST_CLOSURE)
        place, step = place + _PROBE, step + 1
    return begin, end
