"""A low lidar sees a person as two legs, each of which stands and swings in turn. Only a pair is steady."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.perception.tracking.proof import has_stood
from crossnav.perception.tracking.segments import Segment
from crossnav.perception.tracking.views import View

_WIDEST, _LONGEST_STEP = 0.3, 0.8
_BULKY = 0.24
"""Two legs together look like a disc of less than this radius."""
_SPAN = 8
"""Other people's legs may show between a person's own, but fewer segments than this."""
_EXPECTED, _OFF_CENTRE = 0.6, 2.0
"""A pair's cost is its step: less the first on a person's forecast, and plus the second per metre from it."""


@inline
def _cost(first: Segment, second: Segment, tracks: np.ndarray) -> float:
    step, bonus = math.sqrt((first.x - second.x) ** 2 + (first.y - second.y) ** 2), 0.0
    if step > _LONGEST_STEP:
        return FAR
    x, y = (first.x + second.x) / 2, (first.y + second.y) / 2
    for track in tracks:
        if track.has_legs and abs(track.x - x) + abs(track.y - y) < _EXPECTED:
            bonus = max(bonus, _EXPECTED - _OFF_CENTRE * math.sqrt((track.x - x) ** 2 + (track.y - y) ** 2))
    return step / 2 - bonus


@inline
def _is_edge(segment: Segment, tracks: np.ndarray) -> bool:
    """Whether a piece is what shows of a partly hidden thing that is known to be wide."""
    for track in tracks:
        if track.is_moving and not track.has_legs and track.radius > _BULKY:
            reach = track.radius + _WIDEST / 2
            if (track.x - segment.x) ** 2 + (track.y - segment.y) ** 2 < reach * reach:
                return segment.hides_first or segment.hides_last
    return False


@kernel
def pair_legs(
    view: View, history: np.ndarray, bins: int, noise: float, segments: np.ndarray, tracks: np.ndarray
) -> None:
    """Join legs that are each other's best match. The first of a pair gets their common centre."""
    count, legs = len(segments), 0
    for segment in segments:
        width = (segment.last - segment.first + 1) * segment.near * 2 * math.pi / bins
        segment.is_leg = width < _WIDEST and not (
            _is_edge(segment, tracks) or has_stood(view, history, bins, segment, noise)
        )
        legs += segment.is_leg
    for _ in range(2 if legs > 1 else 0):
        for segment in segments:
            segment.match, segment.cost = -1, FAR
        for index in range(count):
            leg = segments[index]
            for later in range(index + 1, index + min(_SPAN, count) if leg.is_leg else 0):
                other = segments[later % count]
                cost = _cost(leg, other, tracks) if other.is_leg else FAR
                if cost < leg.cost:
                    leg.match, leg.cost = later % count, cost
                if cost < other.cost:
                    other.match, other.cost = index, cost
        for index in range(count):
            leg = segments[index]
            if leg.match > index and segments[leg.match].match == index:
                other = segments[leg.match]
                leg.radius += math.sqrt((leg.x - other.x) ** 2 + (leg.y - other.y) ** 2) / 2
                leg.x, leg.y, leg.partner, other.partner = (
                    (leg.x + other.x) / 2,
                    (leg.y + other.y) / 2,
                    leg.match,
                    index,
                )
                leg.is_leg = other.is_leg = False
