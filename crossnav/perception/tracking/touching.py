"""A moving thing that touches another shows as one piece with it, which is cut where its outline dips."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.sectors import around
from crossnav.perception.tracking.segments import MAX_SEGMENTS, Segment, describe_segment
from crossnav.perception.tracking.views import View, locate

_DIP, _DIP_PER_NOISE = 0.02, 2.0
_NARROWEST = 0.3
"""A narrower piece is left whole."""
_BESIDE = 0.2
"""A dip counts within this distance of a moving thing's forecast outline."""
_LONGEST_CHORD = 16
"""In bins to either side."""


@inline
def _mark_beside_movers(view: View, bins: int, tracks: np.ndarray, is_beside: np.ndarray) -> None:
    is_beside[:bins] = 0
    for track in tracks:
        if track.is_moving:
            (middle, distance), reach = locate(view, bins, track.x, track.y), track.radius + _BESIDE
            half = math.ceil(math.asin(min(reach / (distance + 1e-6), 1)) * bins / (2 * math.pi))
            for index in range(middle - half, middle + half + 1):
                is_beside[around(index, bins)] |= abs(view.ranges[around(index, bins)] - distance) < reach


@inline
def _deepest_dip(segment: Segment, view: View, bins: int, least: float, is_beside: np.ndarray) -> int:
    """The bin that lies farthest behind a chord of the piece, if by over `least`; otherwise its first."""
    deepest = segment.first
    for index in range(segment.first + 1, segment.last):
        own, side = view.ranges[around(index, bins)], 1
        longest = min(index - segment.first, segment.last - index, _LONGEST_CHORD)
        while is_beside[around(index, bins)] and side <= longest:
            before, after = view.ranges[around(index - side, bins)], view.ranges[around(index + side, bins)]
            angle = side * 2 * math.pi / bins
            depth = own - (2 - angle * angle) / (1 / before + 1 / after)
            if depth > least and max(before, after) < FAR:
                deepest, least = index, depth
            side *= 2
    return deepest


@kernel
def part_touching(
    view: View,
    bins: int,
    noise: float,
    segments: np.ndarray,
    count: int,
    tracks: np.ndarray,
    is_beside: np.ndarray,
) -> int:
    """Cut the first `count` segments, and return how many there are then. `is_beside` is work space."""
    _mark_beside_movers(view, bins, tracks, is_beside)
    index, ranges = 0, view.ranges
    while index < count < MAX_SEGMENTS:
        segment = segments[index]
        first, last = segment.first, segment.last
        is_wide = (last - first + 1) * segment.near * 2 * math.pi / bins > _NARROWEST
        dip = (
            _deepest_dip(segment, view, bins, _DIP + _DIP_PER_NOISE * noise, is_beside) if is_wide else first
        )
        if dip == first:
            index += 1
            continue
        # The dip's own return goes with the side whose range is more like it.
        end = dip - (ranges[around(dip + 1, bins)] > ranges[around(dip - 1, bins)])
        for later in range(count, index, -1):
            segments[later] = segments[later - 1]
        describe_segment(segment, view, bins, first, end)
        describe_segment(segments[index + 1], view, bins, end + 1, last)
        count += 1
    return count
