"""The simulator's scan memory: its ideal sectors, filled in from earlier ones where the lidar is blind.

The memory is the outline of the space known to be free, with one vertex per sector, in the odometry
frame. Vertices keep their coordinates until they are seen again, so moving does not blur them. Real beams
fail in ways that ideal sectors cannot, and go through `perception.lidar`.
"""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.outline import (
    allow_for_blur,
    keep_corner,
    move_vertex,
    recall_edges,
    set_vertex,
)
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Pose, to_local

TURNING_SLACK = 0.03
"""How far the free circle at the start reaches beyond the turning radius and the margin."""
_STILL = 0.002


class LidarView(Record):
    """What a level lidar covers: its place on the body, the middle of its view, and how far that spreads."""

    x = y = cos = sin = cos_half_fov = 0.0


@kernel
def set_planar_view(body: Body, view: LidarView) -> None:
    view.x, view.y, view.cos, view.sin = (
        body.sensor_x,
        body.sensor_y,
        math.cos(body.sensor_yaw),
        math.sin(body.sensor_yaw),
    )
    view.cos_half_fov = math.cos(body.fov / 2) - 1e-6


@inline
def in_view(view: LidarView, x: float, y: float) -> bool:
    """Whether the lidar covers a point in the body's frame."""
    ahead, left = rotate(x - view.x, y - view.y, view.cos, -view.sin)
    return ahead >= view.cos_half_fov * math.sqrt(ahead * ahead + left * left)


@inline
def turning_circle(body: Body) -> float:
    """The radius of the circle that is taken to be free at the start."""
    return envelope_of(body).turning_radius + body.margin + TURNING_SLACK


@kernel
def reset_memory(body: Body, pose: Pose, directions: np.ndarray, outline: np.ndarray) -> None:
    """Start a memory, (2, n) Vertex records, in which only the turning circle is free."""
    for sector in range(directions.shape[1]):
        set_vertex(outline[0, sector], pose, directions, sector, turning_circle(body), 0.0)
        outline[0, sector].solid = outline[0, sector].recalled = True


@inline
def _recall_vertices(
    view: LidarView, pose: Pose, seen: np.ndarray, outline: np.ndarray, ranges: np.ndarray
) -> None:
    count = len(ranges)
    for index in range(count):
        vertex = outline[0, index]
        x, y = to_local(pose, vertex.x, vertex.y)
        vertex.position, vertex.distance = sector_position(x, y, count), math.sqrt(x * x + y * y)
        sector = sector_at(vertex.position, count)
        is_unseen = seen[sector] < 0 or (vertex.solid and not in_view(view, x, y))
        if is_unseen and vertex.distance < ranges[sector]:
            ranges[sector], outline[1, sector] = vertex.distance, vertex
        if vertex.solid and not vertex.recalled and not is_unseen:
            # What it stands for filled its sector, so a part of that may have slipped out of view.
            offset = vertex.position % 1.0 - 0.5
            edge = vertex.position + math.copysign(0.5, offset)
            beside = math.floor(edge) % count
            if seen[beside] < 0 and abs(offset) > _STILL and vertex.distance < ranges[beside]:
                ranges[beside], outline[1, beside] = vertex.distance, vertex
                move_vertex(outline[1, beside], pose, edge % count, np.float64(vertex.distance), count)


@kernel
def update_memory(
    body: Body,
    view: LidarView,
    pose: Pose,
    directions: np.ndarray,
    seen: np.ndarray,
    outline: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Update the memory and write the observation's ranges. With every sector BLIND, it only moves.

    Args:
        pose: The body's pose by odometry.
        directions: `sectors.directions(n)`.
        seen: (n,) the nearest return in each sector, `max_range` for none, or a negative where it is unseen.
        outline: (2, n) Vertex records, begun by `reset_memory`; the second row is work space.
    """
    ranges[:] = FAR
    _recall_vertices(view, pose, seen, outline, ranges)
    recall_edges(body, pose, directions, seen, outline, ranges)
    for index in range(len(ranges)):
        vertex, sector = outline[0, index], sector_at(outline[0, index].position, len(ranges))
        if seen[sector] < 0 and vertex.distance > ranges[sector]:
            keep_corner(pose, seen, outline, ranges, vertex)
    for sector in range(len(ranges)):
        distance: float = np.float64(seen[sector])
        if distance < 0:
            distance = turning_circle(body) if ranges[sector] == FAR else math.inf
        vertex, recalled = outline[0, sector], ranges[sector] < distance
        if recalled:
            outline[0, sector] = outline[1, sector]
        else:
            blur = 0.0 if seen[sector] < 0 else distance * math.pi / len(ranges)
            set_vertex(vertex, pose, directions, sector, distance, blur)
            vertex.solid = 0 <= seen[sector] < body.max_range
        vertex.recalled, ranges[sector] = recalled, min(ranges[sector], distance, body.max_range)
    allow_for_blur(body, directions, seen, outline, ranges)
