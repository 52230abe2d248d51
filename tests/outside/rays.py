"""Rays in three dimensions, from a lidar that moves while it sweeps."""

import math

import numpy as np
from numba import njit

from tests.outside.base import TICK
from tests.outside.world import point_distance

HIT = np.dtype([("range", float), ("solid", int), ("x", float), ("y", float), ("z", float)])
"""`solid` is -1 for the floor or for nothing."""
LEVEL = (0.0, 0.0)
"""The floor: from which x on it rises, and by what grade."""
_BINS = 64
_HALF_BIN = 4 / _BINS
"""No ray is farther than this angle from the middle of its bin."""


@njit(cache=True, inline="always")
def _slab(start, step, low, high, enter, leave):
    inverse = 1 / (step if step else 1e-30)
    first, second = (low - start) * inverse, (high - start) * inverse
    return max(enter, min(first, second)), min(leave, max(first, second))


@njit(cache=True, inline="always")
def _through_box(solid, x, y, dx, dy, padding):
    x, y, cos, sin = x - solid.x, y - solid.y, solid.cos, solid.sin
    length, width = solid.half_length + padding, solid.half_width + padding
    enter, leave = _slab(x * cos + y * sin, dx * cos + dy * sin, -length, length, 0.0, np.inf)
    return _slab(y * cos - x * sin, dy * cos - dx * sin, -width, width, enter, leave)


@njit(cache=True, inline="always")
def _through_circle(solid, x, y, dx, dy):
    x, y, square = solid.x - x, solid.y - y, dx * dx + dy * dy + 1e-30
    along, depth = x * dx + y * dy, square * solid.radius**2 - (x * dy - y * dx) ** 2
    if depth < 0:
        return 1.0, 0.0
    return max((along - math.sqrt(depth)) / square, 0.0), (along + math.sqrt(depth)) / square


@njit(cache=True, inline="always")
def _bin_of(dx, dy):
    """Bins are equal parts of a diamond's outline, which needs no arctangent."""
    share = dx / (abs(dx) + abs(dy) + 1e-30)
    return min(int((1 - share if dy >= 0 else 3 + share) * (_BINS / 4)), _BINS - 1)


@njit(cache=True, error_model="numpy")
def _candidates(solids, x, y, drift, reach):
    """For each bin, the solids that a ray from within `drift` of (x, y) could meet."""
    lists, counts = np.empty((_BINS, len(solids)), np.int32), np.zeros(_BINS, np.int32)
    for index, solid in enumerate(solids):
        distance = point_distance(solid, x, y)
        if distance > reach + drift:
            continue
        farthest = min(reach, distance + drift + 2 * (solid.half_length + solid.half_width + solid.radius))
        for bin_ in range(_BINS):
            place = (bin_ + 0.5) * (4 / _BINS)
            dx = 1 - place if place < 2 else place - 3
            dy = 1 - abs(dx) if place < 2 else abs(dx) - 1
            enter, leave = _through_box(solid, x, y, dx, dy, solid.radius + drift + farthest * _HALF_BIN)
            if enter <= leave:
                lists[bin_, counts[bin_]] = index
                counts[bin_] += 1
    return lists, counts


@njit(cache=True, inline="always")
def _lidar_at(track, time, mount):
    """The lidar's (x, y), and the body's (cos, sin)."""
    tick = int(time / TICK)
    share = time / TICK - tick
    later = tick + (share > 1e-6)
    x = track[tick, 0] + share * (track[later, 0] - track[tick, 0])
    y = track[tick, 1] + share * (track[later, 1] - track[tick, 1])
    cos = track[tick, 2] + share * (track[later, 2] - track[tick, 2])
    sin = track[tick, 3] + share * (track[later, 3] - track[tick, 3])
    return x + mount[0] * cos - mount[1] * sin, y + mount[0] * sin + mount[1] * cos, cos, sin


@njit(cache=True, error_model="numpy")
def cast(solids, floor, track, stamp, time_increment, mount, directions, reach, hits):
    """Fill `hits` for unit `directions` in the body's frame. Ray i leaves at stamp + i * time_increment."""
    x, y, cos, sin = _lidar_at(track, stamp, mount)
    z, drift, (foot, grade) = mount[2], 0.0, floor
    if time_increment:
        for i in range(0, len(hits), 8):
            later = _lidar_at(track, stamp + i * time_increment, mount)
            drift = max(drift, abs(later[0] - x) + abs(later[1] - y) + 0.05)
    lists, counts = _candidates(solids, x, y, drift, reach)
    for i in range(len(hits)):
        if time_increment:
            x, y, cos, sin = _lidar_at(track, stamp + i * time_increment, mount)
        forward, left, dz = directions[i, 0], directions[i, 1], directions[i, 2]
        dx, dy = forward * cos - left * sin, forward * sin + left * cos
        least, found, bin_ = -z / dz if dz < 0 else np.inf, -1, _bin_of(dx, dy)
        if grade and grade * dx > dz:
            least = min(least, max(z + grade * (foot - x), 0.0) / (grade * dx - dz))
        for k in range(counts[bin_]):
            solid = solids[lists[bin_, k]]
            if solid.radius:
                enter, leave = _through_circle(solid, x, y, dx, dy)
            else:
                enter, leave = _through_box(solid, x, y, dx, dy, 0.0)
            if enter <= leave and enter < least:
                enter, leave = _slab(z, dz, solid.bottom, solid.top, enter, leave)
                if enter <= leave and enter < least:
                    least, found = enter, lists[bin_, k]
        hit = hits[i]
        hit.range, hit.solid = (least, found) if least <= reach else (np.inf, -1)
        hit.x, hit.y, hit.z = x + least * dx, y + least * dy, z + least * dz
