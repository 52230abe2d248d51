"""The surfaces that have been seen, as points. Each stays until a beam passes through its place."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, lane, load, sqrt
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.cloud.beams import CloudWork
from crossnav.perception.lidar.cloud.ground import ground_at
from crossnav.perception.lidar.cloud.range_image import is_crossed
from crossnav.perception.lidar.returns import DOUBTFUL, HIT, MISSING, OPEN, Returns, floor_height
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, Ring, bin_at, bin_position, wrapped
from crossnav.perception.lidar.thin_things import dark_run, has_dropout, is_thin
from crossnav.perception.points import MEMORY_SCANS
from crossnav.robot.motion import Pose, from_local, to_local

REACH = 12.0
"""Farther surfaces are forgotten."""
CAPACITY = 8192
FLEETING, GONE = -1.0, 0.5
"""A point's `misses` if it holds for one scan only, and from which on policies no longer see it."""
_CONFIRMED, _DOUBT_FADES = 1.5, 0.25
"""A point that was seen through twice is on its way out. Once may be chance, and fades by this a scan."""
_SAME_SURFACE = 0.03
"""With three deviations of noise, how far two returns from one surface can lie apart."""
_FINE, _COARSE, _TILE = 0.0125, 0.05, 512
"""One old point is kept in each square of these sides, the finer as far as a tile of them reaches."""
_LARGEST_RADIUS, _ASTRAY = 0.04, 0.05
_SAME_HEIGHT, _JUST_UNDER = 1e-4, 0.005
_SAME_PLANE = 0.05
"""A planar lidar judges another's points only if its beam passes within this height of them."""
_STANDING = 0.2
"""What is lower than this stands on the floor, so a ray that passes under it has seen through it."""
_LONGEST_DORMANT = 400
"""A thin point that has been seen through is kept for this many scans, in case it has only gone dark."""
BEHIND, EXPECTED = 1, 3


class Surfaces(Record):
    """Points in the frame of the free space. Those from `fresh` on are the last scan's.

    Attributes:
        low, high: The heights between which it was seen.
        radius: How far it stands for its surface.
        misses: How many scans have seen through it.
        source: Twice the index of the lidar that saw it, plus 1 while it is of that lidar's last scan.
        lidar: The index of the lidar whose scan is being taken in.
        nearest: In each of the ring's bins, the nearest old point that the scan did not account for.
        expected: EXPECTED where such a point should have given a return, BEHIND if beams may pass over it.
    """

    x = y = low = high = radius = misses = floats(CAPACITY + 2 * BINS + LANES)
    thin = source = np.zeros(len(x), np.uint8)
    count = fresh = lidar = 0
    reach = 0.0
    nearest, expected = floats(BINS), np.zeros(BINS, np.uint8)
    taken = np.zeros((2, _TILE * _TILE // 64), np.int64)


@inline
def add_point(
    surfaces: Surfaces, x: float, y: float, low: float, high: float, radius: float, misses: float
) -> None:
    at = np.uint64(surfaces.count)
    surfaces.x[at], surfaces.y[at], surfaces.low[at], surfaces.high[at] = x, y, low, high
    surfaces.radius[at], surfaces.misses[at], surfaces.thin[at] = radius, misses, False
    surfaces.source[at] = 2 * surfaces.lidar + 1
    surfaces.count += 1


@inline
def _claim_square(surfaces: Surfaces, x: float, y: float, is_coarse: bool) -> bool:
    """False if a point is already kept there."""
    per_metre = 1 / _COARSE if is_coarse else 1 / _FINE
    square = (math.floor(x * per_metre) & (_TILE - 1)) * _TILE + (math.floor(y * per_metre) & (_TILE - 1))
    word, bit = np.uint64(square >> 6), 1 << (square & 63)
    was_free = not surfaces.taken[int(is_coarse), word] & bit
    surfaces.taken[int(is_coarse), word] |= bit
    return was_free


@inline
def _is_seen_again(ring: Ring, index: int, distance: float, low: float, tolerance: float) -> bool:
    """Whether a new return can stand for an old point. Nothing may wear away as it leaves the view."""
    before, after = wrapped(index - 1), wrapped(index + 1)
    if ring.kind[index] != HIT or max(ring.kind[wrapped(index - 2)], ring.kind[wrapped(index + 2)]) > OPEN:
        return False
    end = ring.end[index]
    if ring.kind[before] == HIT and ring.kind[after] == HIT:
        tolerance += min(abs(ring.end[before] - end), abs(ring.end[after] - end), 0.15)
    return abs(end - distance) < tolerance and (end <= distance or ring.low[index] <= low + _SAME_HEIGHT)


@inline
def _is_seen_through(
    ring: Ring,
    returns: Returns,
    cloud: CloudWork,
    index: int,
    distance: float,
    low: float,
    high: float,
    tolerance: float,
) -> bool:
    if distance < returns.range_min:
        return False
    # A thing that has gone dark may lie a little beside its remembered place.
    beside = int(min(_ASTRAY / (distance * BIN_ANGLE), BINS / 16)) + 1
    for other in range(index - beside, index + beside + 1):
        if ring.kind[wrapped(other)] > OPEN and (other == index or ring.kind[wrapped(other)] == MISSING):
            return False
    if not returns.is_planar:
        ground = ground_at(cloud.ground, index, distance)
        if ground > 0 and high < ground + floor_height(returns.lidar, distance):
            return True
        if ring.kind[index] == HIT and abs(ring.end[index] - distance) < tolerance:
            return False
        low = ground if high - ground < _STANDING else low - _JUST_UNDER
        return is_crossed(cloud.image, returns.lidar, index, distance, low, high + _SAME_HEIGHT, tolerance)
    # A beam that passes over a thing, or just beside it, says nothing of it.
    passed = min(ring.end[wrapped(index - 1)], ring.end[index], ring.end[wrapped(index + 1)])
    return (
        passed > distance + tolerance
        and returns.lidar.z + ring.slope[index] * distance <= high + _SAME_HEIGHT
    )


@inline
def _block_bins(surfaces: Surfaces, position: float, distance: float, radius: float, expected: int) -> None:
    spread = min(radius / (distance * BIN_ANGLE + 1e-9), BINS / 8)
    for unwrapped in range(math.floor(position - spread), math.floor(position + spread) + 1):
        index = np.uint64(wrapped(unwrapped))
        surfaces.nearest[index] = min(surfaces.nearest[index], distance)
        surfaces.expected[index] |= expected


@inline
def _keep(
    surfaces: Surfaces,
    ring: Ring,
    returns: Returns,
    old: int,
    position: float,
    distance: float,
    misses: float,
) -> None:
    """Carry an old point over, unless another stands for it."""
    at, is_coarse = np.uint64(old), distance > 0.45 * _TILE * _FINE
    x, y, high, thin = surfaces.x[at], surfaces.y[at], surfaces.high[at], surfaces.thin[at]
    is_dormant = thin and misses < _LONGEST_DORMANT and surfaces.count < CAPACITY // 2
    if surfaces.count >= CAPACITY or (misses > MEMORY_SCANS and not is_dormant):
        return
    if misses < GONE and not _claim_square(surfaces, x, y, is_coarse):
        return
    radius = (
        surfaces.radius[at] if old < surfaces.fresh else min(0.5 * returns.step * distance, _LARGEST_RADIUS)
    )
    radius, index = max(radius, 0.7 * (_COARSE if is_coarse else _FINE)), bin_at(position)
    source = surfaces.source[at] & ~1
    add_point(surfaces, x, y, surfaces.low[at], high, radius, misses)
    surfaces.thin[surfaces.count - 1], surfaces.source[surfaces.count - 1] = thin, source
    if misses < GONE and (
        ring.kind[index] > DOUBTFUL or distance < returns.range_min or not returns.is_planar
    ):
        is_met = (
            returns.lidar.z + ring.slope[index] * distance <= high + _SAME_HEIGHT or not returns.is_planar
        )
        expected = 0 if distance >= 0.9 * returns.reach else EXPECTED if is_met else BEHIND
        _block_bins(surfaces, position, distance, radius, expected)


@kernel
def _leave_to_its_lidar(surfaces: Surfaces, at: int, returns: Returns, rise: float) -> bool:
    """Carry another lidar's point over as it is, if that lidar still sees it or this one cannot."""
    x, y, low, high = surfaces.x[at], surfaces.y[at], surfaces.low[at], surfaces.high[at]
    source, thin = surfaces.source[at], surfaces.thin[at]
    is_in_plane = low - _SAME_PLANE <= returns.lidar.z + rise <= high + _SAME_PLANE
    if not source & 1 and (is_in_plane or not returns.is_planar):
        return False
    if surfaces.count < CAPACITY:
        add_point(surfaces, x, y, low, high, surfaces.radius[at], surfaces.misses[at])
        surfaces.thin[surfaces.count - 1], surfaces.source[surfaces.count - 1] = thin, source
    return True


@inline
def _move_into_run(
    surfaces: Surfaces, at: int, eye: Pose, middle: float, half: float, distance: float
) -> None:
    angle = middle * BIN_ANGLE - math.pi
    surfaces.x[at], surfaces.y[at] = from_local(eye, distance * math.cos(angle), distance * math.sin(angle))
    surfaces.radius[at] = min(half * BIN_ANGLE * distance, _LARGEST_RADIUS)


@kernel
def update_surfaces(
    surfaces: Surfaces, ring: Ring, returns: Returns, cloud: CloudWork, eye: Pose, deviation: float
) -> None:
    """Keep the points that a scan from `eye` neither shows again nor sees through."""
    tolerance, total, surfaces.count = _SAME_SURFACE + 3 * deviation, surfaces.count, 0
    surfaces.nearest[:], surfaces.expected[:], surfaces.taken[:] = FAR, False, 0
    with_dropout = has_dropout(ring)
    for first in range(0, total, LANES):
        xs, ys = to_local(eye, load(surfaces.x, first), load(surfaces.y, first))
        distances, positions = sqrt(xs * xs + ys * ys), bin_position(xs, ys)
        for old in range(first, min(first + LANES, total)):
            at, distance = np.uint64(old), np.float64(lane(distances, old - first))
            position = np.float64(lane(positions, old - first))
            misses: float = np.float64(surfaces.misses[at])
            index, low, high = bin_at(position), surfaces.low[at], surfaces.high[at]
            if not distance < surfaces.reach or (
                surfaces.source[at] >> 1 != surfaces.lidar
                and _leave_to_its_lidar(surfaces, old, returns, ring.slope[index] * distance)
            ):
                continue
            if misses == FLEETING or _is_seen_again(ring, index, distance, low, tolerance):
                continue
            may_be_dark = surfaces.thin[at] and returns.is_planar and distance > returns.range_min
            start, length = dark_run(ring, index, distance, with_dropout) if may_be_dark else (0, 0)
            if length:
                _move_into_run(surfaces, old, eye, start + length / 2, length / 2, distance)
                misses = 0.0
            elif misses >= _CONFIRMED or _is_seen_through(
                ring, returns, cloud, index, distance, low, high, tolerance
            ):
                misses += 1
            else:
                misses = max(misses - _DOUBT_FADES, 0)
            _keep(surfaces, ring, returns, old, position, distance, misses)
    # A full memory gives up its farthest points.
    is_full = surfaces.count > 0.75 * CAPACITY
    surfaces.reach, surfaces.fresh = (
        0.9 * surfaces.reach if is_full else min(1.02 * surfaces.reach, REACH),
        surfaces.count,
    )


@kernel
def add_returns(surfaces: Surfaces, ring: Ring, eye: Pose) -> None:
    for index in range(BINS):
        if ring.kind[index] <= DOUBTFUL and not ring.moves[index]:
            x, y = from_local(eye, ring.x[index], ring.y[index])
            radius = min(0.5 * BIN_ANGLE * ring.end[index], _LARGEST_RADIUS)
            is_fleeting = ring.between_beams[index] != 0 or ring.kind[index] == DOUBTFUL
            add_point(
                surfaces, x, y, ring.low[index], ring.high[index], radius, FLEETING if is_fleeting else 0.0
            )
            surfaces.thin[surfaces.count - 1] = is_thin(ring, index)
