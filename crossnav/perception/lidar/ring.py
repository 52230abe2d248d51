"""A scan at one instant: its beams moved by the body's motion while it was taken, at fixed fine bearings."""

import math

import numpy as np

from crossnav.kernels.geometry import bearing
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANE_INDICES, LANES, Lanes, load, sqrt, store, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.returns import DOUBTFUL, HIT, MISSING, OPEN, TOO_CLOSE, UNSEEN, Returns
from crossnav.perception.odometry import Track, pose_then, relative
from crossnav.perception.points import SECTORS
from crossnav.perception.scans import MAX_BEAMS
from crossnav.perception.sectors import around, directions
from crossnav.robot.motion import Pose, from_local

BINS = 6 * SECTORS
BIN_ANGLE = 2 * math.pi / BINS
COS, SIN = directions(2 * BINS)[:, 1::2].copy()
"""The middle of each bin. Bins begin where the observation's sectors do, so that none lies in two."""
ADJACENT = 1.6
"""Beams up to this many steps apart are neighbours."""
_BRIDGED_STEPS, _BRIDGED_ANGLE = 3.2, math.radians(1.5)
"""Two failed beams in a row, or a gap of this angle, hide nothing that the lidar could promise to see."""
_GRAZING = 8.0
"""Neighbouring returns lie on one surface if their ranges differ by less than this times their spacing."""
_NOMINAL_RANGE = 1.5
"""A beam with no end takes its bearing, from where the lidar was later, at this range."""


class Ring(Record):
    """What lies at each bearing from the lidar, along the body's axes.

    Attributes:
        end: How far a beam passed; 0 where none did, so that nothing is erased there.
        sight: How far space is free.
        x, y: The obstacle, from the lidar. One that is `between_beams` is only inferred.
        moves: Whether the tracker has seen that obstacle move.
    """

    kind = end = sight = slope = low = high = x = y = floats(BINS)
    between_beams = moves = np.zeros(BINS, np.uint8)
    beam_x = beam_y = beam_end = beam_position = floats(MAX_BEAMS + LANES)


@inline
def bin_position(x: Lanes, y: Lanes) -> Lanes:
    return (bearing(x, y) + math.pi) * (1 / BIN_ANGLE)


@inline
def bin_at(position: float) -> int:
    return int(position) if 0 <= position < BINS else 0


@inline
def wrapped(index: int) -> int:
    return around(index, BINS)


@inline
def _deskew(ring: Ring, returns: Returns, track: Track, stamp: float, pose: Pose) -> None:
    """Write where each beam ends, seen from the lidar at `pose`."""
    lidar, shares = returns.lidar, load(LANE_INDICES, 0) * (1 / LANES)
    then = relative(pose, pose_then(track, stamp + returns.first_time))
    for first in range(0, returns.count, LANES):
        distance = load(returns.distance, first)
        distance = where(load(returns.kind, first) > TOO_CLOSE, _NOMINAL_RANGE, distance)
        x, y = distance * load(returns.cos, first), distance * load(returns.sin, first)
        if returns.time_step:
            x0, y0 = from_local(then, x + lidar.x, y + lidar.y)
            then = relative(
                pose, pose_then(track, stamp + returns.first_time + (first + LANES) * returns.time_step)
            )
            x1, y1 = from_local(then, x + lidar.x, y + lidar.y)
            x, y = x0 + shares * (x1 - x0) - lidar.x, y0 + shares * (y1 - y0) - lidar.y
        store(ring.beam_x, first, x)
        store(ring.beam_y, first, y)
        store(ring.beam_end, first, sqrt(x * x + y * y))
        store(ring.beam_position, first, bin_position(x, y))


@inline
def _sight(ring: Ring, returns: Returns, beam: int) -> float:
    """A beam that shows free space all the way to its end does so from the lidar's new place too."""
    is_whole = returns.sight[beam] >= returns.distance[beam]
    return ring.beam_end[beam] if is_whole else min(returns.sight[beam], ring.beam_end[beam])


@inline
def _enter(ring: Ring, returns: Returns, beam: int, index: int) -> None:
    """Of a bin's beams, one that met an obstacle comes first, and then the shortest."""
    kind, end = returns.kind[beam], ring.beam_end[beam]
    is_first = ring.kind[index] > OPEN or ring.between_beams[index] != 0
    if is_first or ((kind == OPEN), end) < ((ring.kind[index] == OPEN), ring.end[index]):
        ring.kind[index], ring.end[index], ring.sight[index] = kind, end, _sight(ring, returns, beam)
        ring.x[index], ring.y[index], ring.slope[index] = (
            ring.beam_x[beam],
            ring.beam_y[beam],
            returns.slope[beam],
        )
        ring.low[index], ring.high[index], ring.between_beams[index] = (
            returns.low[beam],
            returns.high[beam],
            False,
        )


@kernel
def _bridge(ring: Ring, returns: Returns, before: int, after: int) -> None:
    """Fill the bins between two valid beams, if those are near enough to vouch for them."""
    start, span = ring.beam_position[before], ring.beam_position[after] - ring.beam_position[before]
    angle = (span + BINS if span < 0 else span) * BIN_ANGLE
    if not angle <= min(max(_BRIDGED_STEPS * returns.step, _BRIDGED_ANGLE + returns.step), 4.5):
        return
    first, last = ring.beam_end[before], ring.beam_end[after]
    are_neighbours = (after - before) % returns.count == 1 and angle < ADJACENT * returns.step + BIN_ANGLE
    are_hits = max(returns.kind[before], returns.kind[after]) <= DOUBTFUL
    is_surface = (
        are_neighbours and are_hits and angle < 1 and abs(first - last) < _GRAZING * angle * min(first, last)
    )
    x0, y0, x1, y1 = ring.beam_x[before], ring.beam_y[before], ring.beam_x[after], ring.beam_y[after]
    sight = min(_sight(ring, returns, before), _sight(ring, returns, after))
    index, stop = wrapped(bin_at(start) + 1), bin_at(ring.beam_position[after])
    while index != stop:
        if ring.kind[index] > TOO_CLOSE:
            ring.kind[index], ring.between_beams[index], ring.slope[index] = OPEN, True, returns.slope[before]
            ring.end[index], ring.sight[index] = min(first, last) if are_neighbours else 0, sight
            if is_surface:
                end = abs((x0 * y1 - x1 * y0) / (COS[index] * (y1 - y0) - SIN[index] * (x1 - x0)))
                ring.kind[index], ring.end[index] = HIT, end
                ring.x[index], ring.y[index] = end * COS[index], end * SIN[index]
                ring.low[index], ring.high[index] = returns.low[before], returns.high[before]
                ring.sight[index] = end if sight >= min(first, last) else sight
        index = wrapped(index + 1)


@inline
def _enter_failed(ring: Ring, returns: Returns, beam: int, start: int, stop: int) -> None:
    """Mark the empty bins from one to another with a beam that has no valid reading."""
    steps = wrapped(stop - start)
    for step in range(steps + 1 if steps * BIN_ANGLE < ADJACENT * returns.step + 2 * BIN_ANGLE else 0):
        index, kind = wrapped(start + step), returns.kind[beam]
        if ring.kind[index] > max(kind, OPEN) or (kind == TOO_CLOSE and ring.between_beams[index]):
            ring.kind[index], ring.slope[index], ring.end[index] = kind, returns.slope[beam], 0
            ring.sight[index] = returns.sight[beam] if kind == MISSING else 0
            ring.x[index], ring.y[index] = ring.beam_x[beam], ring.beam_y[beam]


@kernel
def build_ring(ring: Ring, returns: Returns, track: Track, stamp: float, pose: Pose) -> None:
    """Fill the ring for the body at `pose`. A MISSING bin gets the sight that it would have if trusted."""
    _deskew(ring, returns, track, stamp, pose)
    ring.kind[:] = UNSEEN
    ring.end[:] = ring.sight[:] = ring.between_beams[:] = 0
    first_valid = last_valid = -1
    previous = valid_index = bin_at(ring.beam_position[0])
    for beam in range(returns.count):
        index = bin_at(ring.beam_position[beam])
        if returns.kind[beam] > OPEN:
            _enter_failed(ring, returns, beam, previous, index)
        else:
            if beam and last_valid != beam - 1:
                _enter_failed(ring, returns, beam - 1, previous, index)
            _enter(ring, returns, beam, index)
            if last_valid < 0:
                first_valid = beam
            elif wrapped(index - valid_index) > 1:
                _bridge(ring, returns, last_valid, beam)
            last_valid, valid_index = beam, index
        previous = index
    if last_valid > first_valid and wrapped(bin_at(ring.beam_position[first_valid]) - valid_index) > 1:
        _bridge(ring, returns, last_valid, first_valid)
    for beam in (0, returns.count - 1):
        if returns.kind[beam] > OPEN:
            _enter_failed(ring, returns, beam, previous, bin_at(ring.beam_position[0]))
