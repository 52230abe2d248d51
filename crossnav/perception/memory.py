"""The simulator's scan memory: its ideal sectors, filled in from earlier ones where the lidar is blind.

The memory is the outline of the space known to be free, with one vertex per sector, in the odometry
frame. Vertices keep their coordinates until they are seen again, so moving does not blur them. Real beams
fail in ways that ideal sectors cannot, and go through `perception.lidar`.
"""

import math
from typing import Any

import numpy as np

from crossnav.kernels.geometry import FAR, fraction, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    bits,
    first_bit,
    gather,
    lane,
    load,
    minimum,
    sqrt,
    store,
    where,
)
from crossnav.kernels.records import Record
from crossnav.perception.outline import (
    Outline,
    allow_for_blur,
    copy_vertex,
    keep_corner,
    move_vertex,
    outline_of,
    recall_edges,
    set_vertex,
)
from crossnav.perception.sectors import block_at, sector_position, sectors_at
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Pose, from_local, to_local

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
def in_view(view: LidarView, x: Lanes, y: Lanes) -> Lanes:
    """Whether the lidar covers a point in the body's frame."""
    ahead, left = rotate(x - view.x, y - view.y, view.cos, -view.sin)
    return ahead >= view.cos_half_fov * sqrt(ahead * ahead + left * left)


@inline
def turning_circle(body: Body) -> float:
    """The radius of the circle that is taken to be free at the start."""
    return envelope_of(body).turning_radius + body.margin + TURNING_SLACK


@kernel
def reset_memory(body: Body, pose: Pose, directions: np.ndarray, outlines: np.ndarray) -> None:
    """Start a memory in which only the turning circle is free."""
    outline = outline_of(outlines[0])
    for sector in range(directions.shape[1]):
        set_vertex(outline, pose, directions, sector, turning_circle(body), 0.0)
        outline.solid[sector] = outline.recalled[sector] = 1


@inline
def _recall_vertices(
    view: LidarView, pose: Pose, seen: np.ndarray, old: Outline, new: Outline, ranges: np.ndarray
) -> None:
    """Give each sector the nearest vertex in it that the lidar cannot see now."""
    count = len(ranges)
    for block in range(0, count, LANES):
        first, fresh = block_at(block, count)
        x, y = to_local(pose, load(old.x, first), load(old.y, first))
        positions, is_solid = sector_position(x, y, count), load(old.solid, first) > 0
        store(old.position, first, positions)
        store(old.distance, first, sqrt(x * x + y * y))
        sectors, offsets = sectors_at(positions, count), fraction(positions) - 0.5
        is_unseen = (gather(seen, sectors) < 0) | (is_solid & ~in_view(view, x, y))
        # What a vertex stands for filled its sector, so a part of that may have slipped out of view.
        edges = positions + where(offsets < 0, -0.5, 0.5)
        edges = where(edges < 0, edges + count, where(edges >= count, edges - count, edges))
        is_new = is_solid & (load(old.recalled, first) == 0) & (abs(offsets) > _STILL)
        slipped = bits(is_new & (gather(seen, sectors_at(edges, count)) < 0) & ~is_unseen)
        places, waiting = (
            where(is_unseen, sectors, sectors_at(edges, count)),
            (bits(is_unseen) | slipped) & fresh,
        )
        while waiting:
            at, waiting = first_bit(waiting), waiting & waiting - 1
            sector: Any = np.uint64(int(lane(places, at)))
            distance = old.distance[np.uint64(first + at)]
            if distance < ranges[sector]:
                ranges[sector] = distance
                copy_vertex(old, first + at, new, sector)
                if slipped >> at & 1:
                    move_vertex(new, sector, pose, np.float64(lane(edges, at)), np.float64(distance), count)


@inline
def _keep_corners(pose: Pose, seen: np.ndarray, old: Outline, new: Outline, ranges: np.ndarray) -> None:
    for block in range(0, len(ranges), LANES):
        first, fresh = block_at(block, len(ranges))
        sectors = sectors_at(load(old.position, first), len(ranges))
        lost = bits(load(old.distance, first) > gather(ranges, sectors)) & fresh
        while lost:
            at, lost = first_bit(lost), lost & lost - 1
            if seen[int(lane(sectors, at))] < 0:
                keep_corner(pose, seen, old, first + at, new, ranges)


@inline
def _renew(
    body: Body,
    pose: Pose,
    directions: np.ndarray,
    seen: np.ndarray,
    old: Outline,
    new: Outline,
    ranges: np.ndarray,
) -> None:
    """Keep for each sector the nearer of what is recalled and what is seen."""
    count = len(ranges)
    for block in range(0, count, LANES):
        first = block_at(block, count)[0]
        sight, memory = load(seen, first), load(ranges, first)
        distance = where(sight >= 0, sight, where(memory == FAR, turning_circle(body), FAR))
        is_recalled = memory < distance
        x, y = from_local(
            pose, distance * load(directions, first), distance * load(directions, count + first)
        )
        blur, position = (
            where(sight >= 0, sight * (math.pi / count), 0),
            load(LANE_INDICES, 0) + (first + 0.5),
        )
        solid = where((sight >= 0) & (sight < body.max_range), 1, 0)
        for field, values in enumerate((x, y, blur, distance, position, solid)):
            store(old[field], first, where(is_recalled, load(new[field], first), values))
        store(old.recalled, first, where(is_recalled, 1, 0))
    for block in range(0, count, LANES):
        first = block_at(block, count)[0]
        nearest = where(load(old.recalled, first) > 0, load(ranges, first), load(old.distance, first))
        store(ranges, first, minimum(nearest, body.max_range))


@kernel
def update_memory(
    body: Body,
    view: LidarView,
    pose: Pose,
    directions: np.ndarray,
    seen: np.ndarray,
    outlines: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Update the memory and write the observation's ranges. With every sector BLIND, it only moves.

    Args:
        pose: The body's pose by odometry.
        directions: `sectors.directions(n)`.
        seen: (n,) the nearest return in each sector, `max_range` for none, or a negative where it is unseen.
        outlines: Two from `new_outlines`, begun by `reset_memory`; the second is work space.
    """
    old, new, envelope = outline_of(outlines[0]), outline_of(outlines[1]), envelope_of(body)
    ranges[:] = FAR
    _recall_vertices(view, pose, seen, old, new, ranges)
    recall_edges(envelope, pose, directions, seen, old, new, ranges)
    _keep_corners(pose, seen, old, new, ranges)
    _renew(body, pose, directions, seen, old, new, ranges)
    allow_for_blur(envelope, directions, seen, old, ranges)
