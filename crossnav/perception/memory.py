"""The scan memory: what the lidar sees now, filled in from memory where it is blind.

The memory is the outline of the space known to be free, with one vertex per sector, in the odometry
frame. Vertices keep their coordinates until they are seen again, so moving does not blur them.
"""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.outline import (
    BLIND,
    UNSURE,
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
    """What the lidar can see. `rotation` turns its frame, with x in the middle of its view, into the body's.

    The slopes are the tangents of its least and greatest elevation. For a `tilted` plane they are measured
    from the plane to a point, towards the lidar's level: a beam that has risen over a box no longer sees it.
    """

    position, rotation = np.zeros(3), np.zeros((3, 3))
    cos_half_fov = range_min = min_slope = max_slope = 0.0
    tilted = False


@kernel
def set_planar_view(body: Body, view: LidarView) -> None:
    """The view of a level lidar that meets every obstacle in its field of view."""
    view.position[0], view.position[1], view.position[2] = body.sensor_x, body.sensor_y, body.sensor_height
    view.rotation[:] = 0
    view.rotation[0, 0] = view.rotation[1, 1] = math.cos(body.sensor_yaw)
    view.rotation[1, 0] = math.sin(body.sensor_yaw)
    view.rotation[0, 1] = -view.rotation[1, 0]
    view.rotation[2, 2] = 1
    view.cos_half_fov = math.cos(body.fov / 2) - 1e-6
    view.range_min, view.min_slope, view.max_slope, view.tilted = 0, -FAR, FAR, False


@inline
def in_view(view: LidarView, x: float, y: float, z: float) -> bool:
    """Whether the lidar covers a point in the body's frame."""
    dx, dy, dz, axes = x - view.position[0], y - view.position[1], z - view.position[2], view.rotation
    has_height = not math.isnan(z)
    dz = dz if has_height else 0.0
    ahead = axes[0, 0] * dx + axes[1, 0] * dy + axes[2, 0] * dz
    left = axes[0, 1] * dx + axes[1, 1] * dy + axes[2, 1] * dz
    up = axes[0, 2] * dx + axes[1, 2] * dy + axes[2, 2] * dz
    distance = math.sqrt(ahead * ahead + left * left)
    if view.tilted and (dz > 0) == (axes[2, 2] > 0):
        up = -up
    within_reach = distance >= view.range_min and view.min_slope * distance <= up <= view.max_slope * distance
    return ahead >= view.cos_half_fov * distance and (within_reach or not has_height)


@inline
def turning_circle(body: Body) -> float:
    """The radius of the circle that is taken to be free at the start."""
    return envelope_of(body).turning_radius + body.margin + TURNING_SLACK


@kernel
def reset_memory(body: Body, pose: Pose, directions: np.ndarray, outline: np.ndarray) -> None:
    """Start a memory, (2, n) Vertex records, in which only the turning circle is free."""
    for sector in range(directions.shape[1]):
        set_vertex(outline[0, sector], pose, directions, sector, turning_circle(body), math.nan, 0.0)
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
        is_hidden = seen[sector] == UNSURE and not math.isnan(vertex.z)
        is_unseen = seen[sector] == BLIND or (
            vertex.solid and (is_hidden or not in_view(view, x, y, vertex.z))
        )
        if is_unseen and vertex.distance < ranges[sector]:
            ranges[sector], outline[1, sector] = vertex.distance, vertex
        if vertex.solid and not vertex.recalled and not is_unseen:
            # What it stands for filled its sector, so a part of that may have slipped out of view.
            offset = vertex.position % 1.0 - 0.5
            edge = vertex.position + math.copysign(0.5, offset)
            beside = math.floor(edge) % count
            if seen[beside] == BLIND and abs(offset) > _STILL and vertex.distance < ranges[beside]:
                ranges[beside], outline[1, beside] = vertex.distance, vertex
                move_vertex(outline[1, beside], pose, edge % count, np.float64(vertex.distance), count)


@kernel
def update_memory(
    body: Body,
    view: LidarView,
    pose: Pose,
    directions: np.ndarray,
    seen: np.ndarray,
    heights: np.ndarray,
    outline: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Update the memory and write the observation's ranges. With every sector BLIND, it only moves.

    Args:
        pose: The body's pose by odometry.
        directions: `sectors.directions(n)`.
        seen: (n,) the nearest return in each sector, `max_range` for none, UNSURE or BLIND.
        heights: (n,) each return's height above the ground.
        outline: (2, n) Vertex records, begun by `reset_memory`; the second row is work space.
    """
    ranges[:] = FAR
    _recall_vertices(view, pose, seen, outline, ranges)
    recall_edges(body, pose, directions, seen, outline, ranges)
    for index in range(len(ranges)):
        vertex, sector = outline[0, index], sector_at(outline[0, index].position, len(ranges))
        if seen[sector] == BLIND and vertex.distance > ranges[sector]:
            keep_corner(pose, seen, outline, ranges, vertex)
    for sector in range(len(ranges)):
        distance: float = np.float64(seen[sector])
        z: float = np.float64(heights[sector])
        if distance == BLIND:
            distance, z = turning_circle(body) if ranges[sector] == FAR else math.inf, math.nan
        elif distance == UNSURE:
            distance = body.max_range
        vertex, recalled = outline[0, sector], ranges[sector] < distance
        if recalled:
            outline[0, sector] = outline[1, sector]
        else:
            blur = 0.0 if seen[sector] == BLIND else distance * math.pi / len(ranges)
            set_vertex(vertex, pose, directions, sector, distance, z, blur)
            vertex.solid = 0 <= seen[sector] < body.max_range
        vertex.recalled, ranges[sector] = recalled, min(ranges[sector], distance, body.max_range)
    allow_for_blur(body, directions, seen, outline, ranges)
