"""A scan cut into convex pieces, each of which may be a thing that moves."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANES,
    Lanes,
    bits,
    first_bit,
    highest,
    last_bit,
    load,
    maximum,
    minimum,
    scratch,
    splat,
    store,
)
from crossnav.kernels.records import Record
from crossnav.perception.movers import disc_radius
from crossnav.perception.sectors import around, block_at
from crossnav.perception.tracking.views import MAX_BINS, View, point_at

REACH = 10.0
"""Farther things are not tracked."""
MAX_SEGMENTS = 127
_LARGEST = 2.6
"""A longer piece is a wall."""
_JUMP, _JUMP_PER_SPACING, _NOTCH = 0.2, 1.5, 0.04
_SKIPPED_BINS, _SKIPPED_GAP = 2, 0.3
"""A piece goes on across this many bins with no return, if they span less than this."""
_ROW = 3 * MAX_BINS + 2 * LANES


class Segment(Record):
    """The bins from `first` to `last`, which may lie past the last bin and so wrap round.

    Attributes:
        nearest: The bin with the least range, `near`.
        radius: That of the disc which would look so.
        x, y: That disc's centre, by odometry.
        hides_first, hides_last: Whether the thing may go on unseen beyond that end.
        partner: The other leg's segment, or -1. `match` and `cost` are those of its best candidate.
        track: The track that it belongs to, or -1.
    """

    first = last = nearest = partner = track = match = 0
    near = radius = x = y = cost = 0.0
    hides_first = hides_last = is_leg = is_wall = False


@inline
def _continues_line(before: float, own: float, after: float) -> bool:
    """Along a flat surface, the inverse range changes evenly."""
    if before == FAR:
        return False
    return abs(2 / own - 1 / before - 1 / after) < 0.3 * abs(1 / own - 1 / after)


@inline
def _is_notch(before: Lanes, own: Lanes, after: Lanes, depth: float) -> Lanes:
    """Whether a return lies behind its neighbours' chord, which no convex thing's does."""
    return (own - depth) * (before + after) > 2 * before * after


@inline
def _parts(ranges: np.ndarray, bins: int, last: int, index: int, noise: float) -> bool:
    """Whether two returns in a row belong to different things."""
    own, other = np.float64(ranges[around(last, bins)]), np.float64(ranges[around(index, bins)])
    step, spacing = abs(own - other), min(own, other) * (2 * math.pi / bins)
    if step < _NOTCH + 2 * noise and index == last + 1:
        return False
    if (index - last - 1) * spacing > _SKIPPED_GAP:
        return True
    before, after = np.float64(ranges[around(last - 1, bins)]), np.float64(ranges[around(index + 1, bins)])
    jump = _JUMP + _JUMP_PER_SPACING * spacing * (index - last) + 3 * noise
    if step > jump:
        return not (_continues_line(before, own, other) or _continues_line(after, other, own))
    depth = _NOTCH + 4 * noise
    if own > other:
        return bool(abs(own - before) <= step) and _is_notch(before, own, other, depth)
    return bool(abs(other - after) < step) and _is_notch(own, other, after, depth)


@inline
def _hides(view: View, bins: int, end: int, outside: int) -> bool:
    return view.free[around(outside, bins)] < view.ranges[around(end, bins)]


@kernel
def describe_segment(segment: Segment, view: View, bins: int, first: int, last: int) -> None:
    angle, ranges = 2 * math.pi / bins, view.ranges
    start, end = np.float64(ranges[around(first, bins)]), np.float64(ranges[around(last, bins)])
    chord = math.sqrt((start - end) ** 2 + start * end * min((last - first) * angle, 2.0) ** 2)
    segment.is_wall = chord > _LARGEST or (last - first) * angle > math.pi
    nearest, least = first, ranges[around(first, bins)]
    for index in range(first + 1, last + 1):
        distance = ranges[np.uint64(around(index, bins))]
        nearest, least = index if distance < least else nearest, min(distance, least)
    segment.first, segment.last, segment.nearest, segment.partner, segment.track = (
        first,
        last,
        nearest,
        -1,
        -1,
    )
    segment.near = ranges[around(nearest, bins)]
    segment.radius = disc_radius(segment.near, last - first + 1, angle, chord)
    segment.hides_first = _hides(view, bins, first, first - 1)
    segment.hides_last = _hides(view, bins, last, last + 1)
    direction, distance = (first + last) / 2 * angle, segment.near + segment.radius
    segment.x, segment.y = point_at(view, direction, distance)


@inline
def drop_walls(segments: np.ndarray, count: int) -> int:
    """Keep those of the first `count` segments that are to be tracked, and return how many they are."""
    kept = 0
    for index in range(count):
        if not segments[index].is_wall and segments[index].near < REACH:
            if kept != index:
                segments[kept] = segments[index]
            kept += 1
    return kept


@inline
def _farthest_bin(ranges: np.ndarray, bins: int) -> int:
    farthest = splat(0)
    for block in range(0, bins, LANES):
        farthest = maximum(farthest, load(ranges, block_at(block, bins)[0]))
    for block in range(0, bins, LANES):
        found = bits(load(ranges, block) == highest(farthest))
        if found:
            return block + first_bit(found)
    return 0


@inline
def _plainly_joined(row: np.ndarray, first: int, bins: int, noise: float) -> int:
    """Of sixteen bins in a row, those that `_parts` could not part from the one before."""
    before, own, other, after = (
        load(row, first - 2),
        load(row, first - 1),
        load(row, first),
        load(row, first + 1),
    )
    step, depth = abs(own - other), 0.999 * (_NOTCH + 4 * noise)
    is_smooth = step < 0.999 * (_JUMP + _JUMP_PER_SPACING * minimum(own, other) * (2 * math.pi / bins))
    is_notch = ((own > other) & _is_notch(before, own, other, depth)) | (
        (own <= other) & _is_notch(own, other, after, depth)
    )
    return bits((maximum(own, other) < REACH + _LARGEST) & is_smooth & ((step < 0.999 * _NOTCH) | ~is_notch))


@kernel
def find_segments(view: View, bins: int, noise: float, segments: np.ndarray) -> int:
    """Fill `segments`, and return how many there are. `noise` is a range's standard deviation."""
    # Beginning at the farthest bin cuts nothing in two.
    ranges, start, row = view.ranges, _farthest_bin(view.ranges, bins), scratch(_ROW)
    for block in range(0, 2 * bins + 2 * LANES, bins):
        for index in range(0, bins, LANES):
            store(row, block + index, load(ranges, index))
    offset, start = start + bins * (start < 2), start - bins * (start > bins // 2)
    count, first, last = 0, -1, -1
    for block in range(0, bins, LANES):
        is_return, inside = load(row, offset + block) < REACH + _LARGEST, (1 << min(bins - block, LANES)) - 1
        joined = _plainly_joined(row, offset + block, bins, noise) & ~int(block == 0) & inside
        others = bits(is_return) & ~joined & inside
        while others:
            at, others = first_bit(others), others & others - 1
            index, earlier = block + at, bits(is_return) & (1 << at) - 1
            last = block + last_bit(earlier) if earlier else last
            if first >= 0 and (
                index - last > _SKIPPED_BINS + 1 or _parts(ranges, bins, start + last, start + index, noise)
            ):
                count, first = _add_segment(segments, count, view, bins, start + first, start + last), -1
            first = index if first < 0 else first
        last = block + last_bit(bits(is_return) & inside) if bits(is_return) & inside else last
    return _add_segment(segments, count, view, bins, start + first, start + last) if first >= 0 else count


@inline
def _add_segment(segments: np.ndarray, count: int, view: View, bins: int, first: int, last: int) -> int:
    if count < MAX_SEGMENTS:
        describe_segment(segments[count], view, bins, first, last)
    return min(count + 1, MAX_SEGMENTS)
