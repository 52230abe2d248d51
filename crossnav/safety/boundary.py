"""The edge of the space that a scan shows to be free, as segments, with those that lately vanished.

A range says only that nothing in its sector is nearer, so the edge is an arc across each sector, and a
shadow along the ray between two sectors whose ranges differ.
"""

import math

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, lane, load, maximum, sqrt
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import MEMORY_SCANS, SECTORS, bridge_gaps, resample
from crossnav.perception.sectors import bearings, sector_position
from crossnav.robot.motion import Pose, to_local

_MAX_REMEMBERED = 3 * SECTORS
CAPACITY = _MAX_REMEMBERED + 3 * SECTORS + LANES
_SAME_SURFACE = 0.06
"""A return within this many metres of an old surface is that surface, seen again."""
_STRAIGHTNESS = 0.004
"""Three returns that lie within this many metres of a line are one wall."""
_SHORTEST_SHADOW = 0.01
"""A shorter step between two sectors is covered by the gap kept from their arcs."""
_ROOT = 1.2
"""A shadow may hide more of its obstacle, so it is remembered out to this many times the obstacle's range."""


class Boundary(Record):
    """Segments in the body's frame. `doubt` is how far odometry may have misplaced one.

    Old ones come up to `remembered`, the scan's arcs up to `arcs`, its shadows' roots up to `surfaces`, and
    their rest up to `count`.
    """

    x0 = y0 = x1 = y1 = doubt = misses = floats(CAPACITY)
    ranges = starts = ends = floats(SECTORS)
    remembered = arcs = surfaces = count = 0


_RAYS = bearings(SECTORS) - math.pi / SECTORS
_COS, _SIN = np.cos(_RAYS), np.sin(_RAYS)
_LAST = SECTORS - 1


@inline
def _on_ray(ray: int, distance: float) -> tuple[float, float]:
    """A point on the ray on the clockwise side of a sector."""
    return distance * _COS[ray & _LAST], distance * _SIN[ray & _LAST]


@inline
def _append(boundary: Boundary, start: tuple[float, float], end: tuple[float, float]) -> None:
    index = boundary.count
    boundary.x0[index], boundary.y0[index] = start
    boundary.x1[index], boundary.y1[index] = end
    boundary.doubt[index] = boundary.misses[index] = 0
    boundary.count += 1


@inline
def _is_unaccounted(ranges: np.ndarray, first: float, last: float, distance: float, missing: float) -> bool:
    """Whether the scan may have dropped a surface that lay between two sector positions."""
    nearest, farthest = missing, 0.0
    for sector in range(math.floor(first), math.floor(min(last, first + SECTORS / 4)) + 1):
        nearest, farthest = min(nearest, ranges[sector & _LAST]), max(farthest, ranges[sector & _LAST])
    return farthest >= missing or nearest > distance + _SAME_SURFACE


@inline
def _carry_over(
    boundary: Boundary, motion: Pose, slip: tuple[float, float], missing: float, fresh: bool
) -> None:
    """Move the old surfaces into the present frame, and keep those that a fresh scan does not account for."""
    kept, end = 0, boundary.surfaces if fresh else boundary.remembered
    for first in range(0, end, LANES):
        x0, y0 = to_local(motion, load(boundary.x0, first), load(boundary.y0, first))
        x1, y1 = to_local(motion, load(boundary.x1, first), load(boundary.y1, first))
        distance = sqrt(maximum(x0 * x0 + y0 * y0, x1 * x1 + y1 * y1))
        doubt = load(boundary.doubt, first) + slip[0] + slip[1] * distance
        spread = doubt / maximum(distance, 0.01) * (SECTORS / (2 * math.pi)) + 0.01
        start, stop = sector_position(x0, y0, SECTORS), sector_position(x1, y1, SECTORS)
        for index in range(min(LANES, end - first)):
            misses = boundary.misses[first + index] + fresh
            if fresh:
                low, high = np.float64(lane(start, index)), np.float64(lane(stop, index))
                high += SECTORS * round((low - high) / SECTORS)
                low, high = min(low, high) - lane(spread, index), max(low, high) + lane(spread, index)
                if misses > MEMORY_SCANS or not _is_unaccounted(
                    boundary.ranges, low, high, lane(distance, index), missing
                ):
                    continue
            boundary.x0[kept], boundary.y0[kept] = lane(x0, index), lane(y0, index)
            boundary.x1[kept], boundary.y1[kept] = lane(x1, index), lane(y1, index)
            boundary.doubt[kept], boundary.misses[kept] = lane(doubt, index), misses
            kept += kept < _MAX_REMEMBERED
    boundary.remembered = boundary.count = kept


@inline
def _is_straight(nearer: float, own: float, farther: float) -> bool:
    """Whether three ranges in a row lie on one wall that recedes."""
    # Twice the area of their triangle, over a lower bound on its base.
    area = abs(own * (nearer + farther) - 2 * math.cos(2 * math.pi / SECTORS) * nearer * farther)
    return nearer < own < farther and area * (2 * math.pi / SECTORS) < _STRAIGHTNESS * (farther - nearer)


@inline
def _ends(ranges: np.ndarray, sector: int) -> tuple[float, float]:
    """The edge's range on each side of a sector. Along a wall it slants, as an arc would jut out."""
    before, own = np.float64(ranges[(sector - 1) & _LAST]), np.float64(ranges[sector])
    after = np.float64(ranges[(sector + 1) & _LAST])
    start = before if _is_straight(after, own, before) else own
    return start, after if _is_straight(before, own, after) else own


@inline
def _add_shadows(boundary: Boundary, reach: float, roots: bool) -> None:
    """Add either the shadows' roots, which are remembered with the surfaces, or the rest of them."""
    for ray in range(SECTORS):
        start, end = boundary.starts[ray], boundary.ends[(ray - 1) & _LAST]
        near, far = np.float64(min(start, end)), min(max(start, end), reach)
        near, far = (near, min(far, _ROOT * near)) if roots else (_ROOT * near, far)
        if far - near > _SHORTEST_SHADOW:
            _append(boundary, _on_ray(ray, near), _on_ray(ray, far))


@kernel
def trace_boundary(
    boundary: Boundary,
    ranges: np.ndarray,
    max_range: float,
    reach: float,
    motion: Pose,
    slip: tuple[float, float],
    fresh: bool,
) -> None:
    """Bring the boundary up to date, as far as `reach`.

    Args:
        motion: The body's pose in the frame of the last call.
        slip: How wrong `motion` may be, in metres and in radians.
        fresh: False if `ranges` come from the same scan as last time.
    """
    missing = 0.999 * max_range
    reach = min(reach, missing)
    resample(ranges, boundary.ranges)
    _carry_over(boundary, motion, slip, missing, fresh)
    bridge_gaps(boundary.ranges, max_range)
    for sector in range(SECTORS):
        boundary.starts[sector], boundary.ends[sector] = _ends(boundary.ranges, sector)
        if boundary.ranges[sector] < reach:
            _append(
                boundary, _on_ray(sector, boundary.starts[sector]), _on_ray(sector + 1, boundary.ends[sector])
            )
    boundary.arcs = boundary.count
    _add_shadows(boundary, reach, True)
    boundary.surfaces = boundary.count
    _add_shadows(boundary, reach, False)


@kernel
def forget_movers(boundary: Boundary, velocities: np.ndarray) -> None:
    """Let the scan's segments in moving sectors vanish with the next scan."""
    count = len(velocities)
    for index in range(boundary.remembered, boundary.surfaces if count else 0):
        position = sector_position(
            boundary.x0[index] + boundary.x1[index], boundary.y0[index] + boundary.y1[index], count
        )
        for sector in (math.floor(position - 0.25) % count, math.floor(position + 0.25) % count):
            if velocities[sector, 0] != 0 or velocities[sector, 1] != 0:
                boundary.misses[index] = MEMORY_SCANS
