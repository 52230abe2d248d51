"""The nearest obstacle in each sector, exactly.

Within a sector, an edge or a disc is nearest either at its own nearest point or on one of the two rays
that bound the sector. So each obstacle marks one sector, and meets only the bounding rays that it spans.
Rays keep inverse ranges, which edges give without a division.
"""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import nearest_on_segment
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
    maximum,
    minimum,
    scratch,
    sqrt,
    store,
    where,
)
from crossnav.perception.sectors import bearings, block_at, sector_position, sectors_at
from crossnav.robot.motion import Pose, to_local
from crossnav.worlds.obstacles import Bundle, Group, bundle_distances, bundle_in_frame, groups_within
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


_AT_ONCE = 3 * LANES
"""So many capsules are placed before any is cast, since each loop's end is a mispredicted branch."""


class _Placed(NamedTuple):
    """Capsules in the lidar's frame.

    Attributes:
        sector, distance: Of the nearest point.
        first_block, blocks: As from `_span`.
        a, b: For an edge, its inverse range along x and y; for a disc, its squared tangent and the inverse.
    """

    x0: np.ndarray
    y0: np.ndarray
    x1: np.ndarray
    y1: np.ndarray
    sector: np.ndarray
    distance: np.ndarray
    first_block: np.ndarray
    blocks: np.ndarray
    a: np.ndarray
    b: np.ndarray


@inline
def _place(
    capsules: Bundle, first: int, pose: Pose, reach: float, count: int, placed: _Placed, at: int
) -> tuple[int, int, int, int]:
    """Of sixteen capsules: those in sight, those that meet a ray, those that span blocks, and the discs."""
    x0, y0, x1, y1, radius = bundle_in_frame(capsules, first, pose)
    near_x, near_y = nearest_on_segment(x0, y0, x1, y1)
    squared = near_x * near_x + near_y * near_y
    distance, area = maximum(sqrt(squared) - radius, 0), x1 * y0 - x0 * y1
    is_disc, tangent = radius > 0, maximum(squared - radius * radius, 1e-6)
    visible = bits((distance < reach) & (is_disc | (area > 1e-9)))
    half_span = minimum(radius / sqrt(tangent), math.pi / 2) * (count / (2 * math.pi))
    start, end = sector_position(x1, y1, count) - half_span, sector_position(x0, y0, count) + half_span
    first_block, blocks = _span(start, end, count)
    position, scale = sector_position(near_x, near_y, count), 1 / where(is_disc, tangent, area)
    store(placed.x0, at, x0)
    store(placed.y0, at, y0)
    store(placed.x1, at, x1)
    store(placed.y1, at, y1)
    store(placed.sector, at, sectors_at(position, count))
    store(placed.distance, at, distance)
    store(placed.first_block, at, first_block * LANES)
    store(placed.blocks, at, blocks)
    store(placed.a, at, where(is_disc, tangent, (y0 - y1) * scale))
    store(placed.b, at, where(is_disc, 1, x1 - x0) * scale)
    return visible, visible & bits(blocks > 0), visible & bits(blocks > 1), bits(is_disc)


@inline
def _meet_rays(placed: _Placed, index: np.uint64, is_disc: bool, fan: Fan, block: int) -> None:
    cos, sin, a, b = load(fan.cos, block), load(fan.sin, block), placed.a[index], placed.b[index]
    x0, y0 = placed.x0[index], placed.y0[index]
    if is_disc:
        along = cos * x0 + sin * y0
        inside = along * along - a
        nearness = where(inside >= 0, (along + sqrt(maximum(inside, 0))) * b, 0)
    else:
        is_between = (sin * placed.x1[index] >= cos * placed.y1[index]) & (cos * y0 >= sin * x0)
        nearness = where(is_between, cos * a + sin * b, 0)
    store(fan.nearness, block, maximum(load(fan.nearness, block), nearness))


@inline
def _meet_first_blocks(placed: _Placed, chosen: int, is_disc: bool, fan: Fan) -> None:
    while chosen:
        index, chosen = np.uint64(first_bit(chosen)), chosen & chosen - 1
        _meet_rays(placed, index, is_disc, fan, int(placed.first_block[index]))


@kernel
def _cast_bundles(
    capsules: Bundle, bundles: int, pose: Pose, reach: float, fan: Fan, ranges: np.ndarray
) -> None:
    """`bundles` has a bit for each sixteen capsules that are to be cast."""
    count = len(ranges)
    ends = scratch(_AT_ONCE), scratch(_AT_ONCE), scratch(_AT_ONCE), scratch(_AT_ONCE)
    spans = scratch(_AT_ONCE), scratch(_AT_ONCE), scratch(_AT_ONCE), scratch(_AT_ONCE)
    placed = _Placed(*ends, *spans, scratch(_AT_ONCE), scratch(_AT_ONCE))
    while bundles:
        visible = meeting = spanning = discs = at = 0
        while bundles and at < _AT_ONCE:
            found = _place(capsules, first_bit(bundles) * LANES, pose, reach, count, placed, at)
            visible, meeting = visible | found[0] << at, meeting | found[1] << at
            spanning, discs = spanning | found[2] << at, discs | found[3] << at
            bundles, at = bundles & bundles - 1, at + LANES
        while visible:
            index, visible = np.uint64(first_bit(visible)), visible & visible - 1
            sector = np.uint64(int(placed.sector[index]))
            ranges[sector] = min(ranges[sector], placed.distance[index])
        _meet_first_blocks(placed, meeting & ~discs, False, fan)
        _meet_first_blocks(placed, meeting & discs, True, fan)
        while spanning:
            index, is_disc = np.uint64(first_bit(spanning)), bool(discs & spanning & -spanning)
            block, spanning = int(placed.first_block[index]), spanning & spanning - 1
            for _ in range(int(placed.blocks[index]) - 1):
                block = block + LANES if block + LANES < count else 0
                _meet_rays(placed, index, is_disc, fan, block)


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
        end, passing = lane(last, index), 0
        for start in range(int(lane(first, index)), int(end) + 1, LANES):
            passes = load(fan.nearness, start) * lane(distances, index) <= 1
            passing |= bits(passes & (load(LANE_INDICES, 0) + start <= end))
        bundles ^= int(passing == 0) << index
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
    if movers.count:
        _cast_bundles(movers, (1 << (movers.count + LANES - 1) // LANES) - 1, pose, reach, fan, ranges)
    inner, outer = -math.inf, _FIRST_RING if len(groups) > _FEW_GROUPS else np.float64(reach)
    while inner < reach:
        for first in range(0, len(groups), LANES):
            within = groups_within(groups[first], pose.x, pose.y, reach)
            while within:
                group, within = groups[first + first_bit(within)], within & within - 1
                distances = bundle_distances(group, pose.x, pose.y)
                bundles = bits((distances >= inner) & (distances < outer))
                if bundles and len(groups) > _FEW_GROUPS:
                    bundles = _unhidden(group, bundles, distances, pose, fan, count)
                _cast_bundles(group, bundles, pose, reach, fan, ranges)
        inner, outer = outer, min(2 * outer, reach)
    fan.nearness[count] = fan.nearness[0]
    for block in range(0, count, LANES):
        first = block_at(block, count)[0]
        on_rays = 1 / maximum(load(fan.nearness, first), load(fan.nearness, first + 1))
        marked = load(ranges, first)
        store(ranges, first, where((on_rays < marked) & (on_rays < reach * 0.99999), on_rays, marked))
