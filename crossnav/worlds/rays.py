"""The nearest obstacle in each sector, exactly.

Within a sector, an edge or a disc is nearest either at its own nearest point or on one of the two rays
that bound the sector. So each obstacle marks one sector, and meets only the bounding rays that it spans.
Rays keep inverse ranges, which edges give without a division.
"""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, nearest_on_segment
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    bits,
    first_bit,
    floor,
    lane,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from crossnav.perception.sectors import bearings, sector_at, sector_position
from crossnav.robot.motion import Pose, to_local
from crossnav.worlds.obstacles import Bundle, Group, bundle_distances, bundle_in_frame, is_within
from crossnav.worlds.people import Crowd


class Fan(NamedTuple):
    """The ray on the clockwise side of each sector, padded to whole lanes, and each ray's inverse range."""

    cos: np.ndarray
    sin: np.ndarray
    nearness: np.ndarray


def fan_directions(count: int) -> np.ndarray:
    """(2, padded) float32: `Fan.cos` and `Fan.sin` for `count` sectors. Padding repeats the first ray."""
    angles = np.pad(bearings(count), (0, LANES + -count % LANES), constant_values=-math.pi) - math.pi / count
    return np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


@inline
def _span(start: Lanes, end: Lanes, count: int) -> tuple[Lanes, Lanes]:
    """The blocks of sixteen rays from one sector position to another: the first, and how many."""
    first, last = floor(start + 0.998), floor(end + 0.002)
    # Ray `count` is ray 0 again, so spans are unwrapped before they are cut into blocks.
    rays = last - first + 1
    rays = where(rays < -0.25 * count, rays + count, rays)
    first -= floor((first + 0.5) * (1 / count)) * count
    last = first + rays - 1
    blocks = (count + LANES - 1) // LANES
    last = where(last >= count, last + (blocks * LANES - count), last)
    first_block = floor(first * (1 / LANES))
    return first_block, where(rays > 0, floor(last * (1 / LANES)) - first_block + 1, 0)


@inline
def _next_block(start: int, count: int) -> int:
    return start + LANES if start + LANES < count else 0


@inline
def _cast_bundle(
    capsules: Bundle, first: int, pose: Pose, reach: float, fan: Fan, ranges: np.ndarray
) -> None:
    count = len(ranges)
    x0, y0, x1, y1, radius = bundle_in_frame(capsules, first, pose)
    near_x, near_y = nearest_on_segment(x0, y0, x1, y1)
    squared = near_x * near_x + near_y * near_y
    distance, area = maximum(sqrt(squared) - radius, 0), x1 * y0 - x0 * y1
    discs = bits(radius > 0)
    visible = bits(distance < reach) & (discs | bits(area > 1e-9))
    if not visible:
        return
    position = sector_position(near_x, near_y, count)
    tangent = maximum(squared - radius * radius, 1e-6)
    half_span = minimum(radius / sqrt(tangent), math.pi / 2) * (count / (2 * math.pi))
    start, end = sector_position(x1, y1, count) - half_span, sector_position(x0, y0, count) + half_span
    first_block, blocks = _span(start, end, count)
    crossing = visible & bits(blocks > 0)
    scale = 1 / where(radius > 0, tangent, area)
    normal_x, normal_y = (y0 - y1) * scale, (x1 - x0) * scale

    while visible:
        index = first_bit(visible)
        visible &= visible - 1
        sector = np.uint64(sector_at(lane(position, index), count))
        ranges[sector] = min(ranges[sector], lane(distance, index))
    edges, discs = crossing & ~discs, crossing & discs
    while edges:
        index = first_bit(edges)
        edges &= edges - 1
        block = int(lane(first_block, index)) * LANES
        for _ in range(int(lane(blocks, index))):
            cos, sin = load(fan.cos, block), load(fan.sin, block)
            after_start = sin * lane(x1, index) >= cos * lane(y1, index)
            before_end = cos * lane(y0, index) >= sin * lane(x0, index)
            nearness = where(
                after_start & before_end, cos * lane(normal_x, index) + sin * lane(normal_y, index), 0
            )
            store(fan.nearness, block, maximum(load(fan.nearness, block), nearness))
            block = _next_block(block, count)
    while discs:
        index = first_bit(discs)
        discs &= discs - 1
        block = int(lane(first_block, index)) * LANES
        for _ in range(int(lane(blocks, index))):
            along = load(fan.cos, block) * lane(x0, index) + load(fan.sin, block) * lane(y0, index)
            inside = along * along - lane(tangent, index)
            nearness = where(inside >= 0, (along + sqrt(maximum(inside, 0))) * lane(scale, index), 0)
            store(fan.nearness, block, maximum(load(fan.nearness, block), nearness))
            block = _next_block(block, count)


@inline
def _unhidden(group: Group, bundles: int, distances: Lanes, pose: Pose, fan: Fan, count: int) -> int:
    """Those of `bundles` that do not lie wholly behind what the rays have met so far."""
    x, y = to_local(pose, load(group.bundle_x, 0), load(group.bundle_y, 0))
    radius = load(group.bundle_radius, 0)
    half_span = radius / sqrt(maximum(x * x + y * y - radius * radius, 1e-6)) * (count / (2 * math.pi))
    position = sector_position(x, y, count)
    first, last = floor(position - half_span - 0.01), floor(position + half_span + 1.01)
    undecided = bundles & bits((first >= 0) & (last < count))
    while undecided:
        index = first_bit(undecided)
        undecided &= undecided - 1
        start, end, farthest = int(lane(first, index)), int(lane(last, index)), splat(FAR)
        for block in range(start & -LANES, end + 1, LANES):
            rays = load(LANE_INDICES, 0) + block
            farthest = minimum(
                farthest, where((rays >= start) & (rays <= end), load(fan.nearness, block), FAR)
            )
        if lowest(farthest) * lane(distances, index) > 1:
            bundles &= ~(1 << index)
    return bundles


_FIRST_RING = 2.0
_FEW_GROUPS = 3
"""Up to this many groups, looking for hidden bundles costs more than it saves."""


@kernel
def cast(groups: np.ndarray, movers: Crowd, pose: Pose, reach: float, fan: Fan, ranges: np.ndarray) -> None:
    """Write the range in each sector around `pose`, up to `reach`.

    Args:
        groups: The static obstacles, as Group records.
        movers: The discs that move.
    """
    count = len(ranges)
    ranges[:] = reach
    fan.nearness[:] = 1 / reach
    for first in range(0, movers.count, LANES):
        _cast_bundle(movers, first, pose, reach, fan, ranges)
    inner, outer = -math.inf, _FIRST_RING if len(groups) > _FEW_GROUPS else np.float64(reach)
    while inner < reach:
        for index in range(len(groups)):
            if not is_within(groups[index], pose.x, pose.y, reach):
                continue
            distances = bundle_distances(groups[index], pose.x, pose.y)
            bundles = bits((distances >= inner) & (distances < outer))
            if bundles and len(groups) > _FEW_GROUPS:
                bundles = _unhidden(groups[index], bundles, distances, pose, fan, count)
            while bundles:
                _cast_bundle(groups[index], first_bit(bundles) * LANES, pose, reach, fan, ranges)
                bundles &= bundles - 1
        inner, outer = outer, min(2 * outer, reach)
    fan.nearness[count] = fan.nearness[0]
    for sector in range(count):
        on_rays = np.float32(1) / max(fan.nearness[sector], fan.nearness[sector + 1])
        ranges[sector] = on_rays if on_rays < ranges[sector] and on_rays < reach * 0.99999 else ranges[sector]
