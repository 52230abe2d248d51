"""The outline of the space known to be free, with a vertex per sector. Moving must never enlarge it."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import FLOAT32, Record
from crossnav.perception.sectors import sector_at
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance
from crossnav.robot.motion import Pose, from_local, to_local

BLIND = -1.0
"""The reading of a sector that the lidar does not cover."""
PASSING = -2.0
"""For a map, that of a sector which shows something that is under way."""
LEAST_CLEARANCE = 0.012
"""Blur brings no range nearer to the body than this."""
_FLAT = 1.002
_SHARPEST = 1.05


class Vertex(Record):
    """A solid vertex stays until the lidar looks at it again; any other only bounds the blind sectors.

    What it stands for lies within `blur` of it. `distance` and `position` (in sectors) say where it was last
    `recalled`.
    """

    x = y = 0.0
    blur = distance = position = FLOAT32
    solid = recalled = False


@inline
def set_vertex(
    vertex: Vertex, pose: Pose, directions: np.ndarray, sector: int, distance: float, blur: float
) -> None:
    vertex.x, vertex.y = from_local(pose, distance * directions[0, sector], distance * directions[1, sector])
    vertex.blur, vertex.distance, vertex.position = blur, distance, sector + 0.5


@inline
def move_vertex(vertex: Vertex, pose: Pose, position: float, distance: float, count: int) -> None:
    angle = (position - 0.5) * (2 * math.pi / count) - math.pi
    vertex.x, vertex.y = from_local(pose, distance * math.cos(angle), distance * math.sin(angle))
    vertex.position, vertex.distance = position, distance


@inline
def _polar(seen: np.ndarray, outline: np.ndarray, ranges: np.ndarray, unwrapped: int) -> tuple[float, float]:
    """The position and inverse distance of a sector's next vertex. In these terms an edge is a line."""
    count = len(ranges)
    sector = unwrapped % count
    if ranges[sector] == FAR or 0 <= seen[sector] <= ranges[sector]:
        return unwrapped + 0.5, 1 / np.float64(seen[sector]) if seen[sector] > 0 else 0.0
    return unwrapped + outline[1, sector].position % 1.0, 1 / np.float64(outline[1, sector].distance)


@kernel
def keep_corner(pose: Pose, seen: np.ndarray, outline: np.ndarray, ranges: np.ndarray, lost: Vertex) -> None:
    """Make the vertex that a sector keeps stand for one that it loses, so that no corner wears away."""
    count = len(ranges)
    sector = sector_at(lost.position, count)
    kept, (kept_at, kept_near) = outline[1, sector], _polar(seen, outline, ranges, sector)
    lost_at, lost_near = sector + lost.position % 1.0, 1 / np.float64(lost.distance)
    side = 1 if lost_at > kept_at else -1
    next_at, next_near = _polar(seen, outline, ranges, sector + side)
    if lost_near <= _FLAT * (kept_near + (next_near - kept_near) * (lost_at - kept_at) / (next_at - kept_at)):
        return
    last_at, last_near = _polar(seen, outline, ranges, sector - side)
    rise, fall = (kept_near - last_near) / (kept_at - last_at), (next_near - lost_near) / (next_at - lost_at)
    at: float = lost_at
    near: float = lost_near
    if kept_near + rise * (lost_at - kept_at) > lost_near:
        # Both are corners: go to where their outer edges meet.
        at = kept_at + (lost_near - kept_near + fall * (kept_at - lost_at)) / (rise - fall)
        at = clip(at, min(kept_at, lost_at), max(kept_at, lost_at))
        near = min(max(kept_near + rise * (at - kept_at), lost_near), kept_near * _SHARPEST)
    move_vertex(kept, pose, at, 1 / near, count)
    kept.blur = max(kept.blur, lost.blur * lost_near / near)
    kept.solid |= lost.solid


@inline
def _off_body(body: Body, cos: float, sin: float, distance: float, clearance: float, limit: float) -> float:
    """The first range from `distance` on, up to `limit`, that leaves `clearance` around the body."""
    envelope = envelope_of(body)
    while distance < limit and point_clearance(envelope, distance * cos, distance * sin) < clearance:
        distance += 0.01
    return min(distance, limit)


@inline
def recall_edges(
    body: Body, pose: Pose, directions: np.ndarray, seen: np.ndarray, outline: np.ndarray, ranges: np.ndarray
) -> None:
    """Close the blind sectors that have opened between two vertices."""
    count = len(ranges)
    for index in range(count):
        before, after = outline[0, index - 1], outline[0, index]
        start, end = sector_at(before.position, count), sector_at(after.position, count)
        steps = end - start + (count if end < start else 0)
        if steps < 2:
            continue
        (x0, y0), (x1, y1) = to_local(pose, before.x, before.y), to_local(pose, after.x, after.y)
        area, blur = x0 * y1 - x1 * y0, min(before.blur, after.blur)
        for step in range(1, steps if area > 0 else 0):
            sector = start + step - (count if start + step >= count else 0)
            cos, sin = directions[0, sector], directions[1, sector]
            distance = area / (cos * (y1 - y0) - sin * (x1 - x0))
            if seen[sector] >= 0 or not 0 < distance < ranges[sector]:
                continue
            # Where the body stands is free, whatever the outline says.
            distance = _off_body(body, cos, sin, distance, LEAST_CLEARANCE, np.float64(ranges[sector]))
            if distance < ranges[sector]:
                ranges[sector], outline[1, sector].solid = distance, False
                set_vertex(outline[1, sector], pose, directions, sector, distance, blur)


@inline
def allow_for_blur(
    body: Body, directions: np.ndarray, seen: np.ndarray, outline: np.ndarray, ranges: np.ndarray
) -> None:
    """Shorten the ranges around each recalled vertex: seen from afar, its place is known only roughly."""
    count = len(ranges)
    for index in range(count):
        vertex = outline[0, index]
        if not (vertex.recalled and vertex.blur > 0):
            continue
        spread = min(vertex.blur / vertex.distance, 0.5) * (count / (2 * math.pi))
        nearest = np.float64(max(vertex.distance - vertex.blur, 0))
        for unwrapped in range(
            int(vertex.position - spread + count), int(vertex.position + spread + count) + 1
        ):
            sector = unwrapped - count * ((unwrapped >= count) + (unwrapped >= 2 * count))
            if nearest < ranges[sector] and (seen[sector] < 0 or outline[0, sector].recalled):
                cos, sin = directions[0, sector], directions[1, sector]
                ranges[sector] = _off_body(
                    body, cos, sin, nearest, LEAST_CLEARANCE, np.float64(ranges[sector])
                )
