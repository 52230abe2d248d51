"""One thing's Kalman filter: a disc at a constant velocity, measured along and across the line of sight."""

import math

import numpy as np

from crossnav.kernels.geometry import rotate, unit_vector
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.tracking.segments import Segment
from crossnav.perception.tracking.views import View, point_at

_ACCELERATION = 0.2
"""The spectral density of a walker's acceleration, in square metres per cubed second."""
_FIRST_SPEED = 1.3
_JUMP = 2.0
"""In deviations."""
_BIAS_GAIN, _CHANCE_BIAS, _TURN = 0.3, 0.7, 0.3
"""A bias takes the first share of each error. Its excess over the second, times the third, is variance."""
_SHAPE, _STRIDE = 0.025, 0.11
"""How far a measured centre is off because the thing is no disc, and because it is a pair of legs."""
_USUAL_RADIUS, _HIDDEN_RADIUS = 0.2, 0.3
"""The second is taken for a thing that is first seen in part."""
_RADIUS_TIME, _YOUNG = 0.4, 0.5
"""A radius follows what is seen over the first of these times, and faster in a track's first seconds."""
_INDEPENDENT = 0.1
"""The errors of scans that are fewer seconds apart than this are much alike."""


class Spread(Record):
    """The covariance along one axis, and the recent mean of its errors, in deviations."""

    position = both = velocity = bias = 0.0


class ObjectTrack(Record):
    """A thing at (x, y) by odometry.

    Attributes:
        radial, lateral: The covariance along and across the line of sight.
        seen_at, proven_at: When it last had a segment, and last was seen to have moved.
        proof: For how long it has been seen to move, in seconds.
        marks: Time, x and y of two points on its surface: an older and a newer one.
        rest_x, rest_y: Where it was when it last stood, or was first seen.
        is_moving, is_under_way: Whether it was lately seen to move, and whether it is too fast to be mapped.
        has_trail: Whether a map may hold its points from there on.
    """

    x = y = vx = vy = radius = rest_x = rest_y = 0.0
    radial, lateral, marks = Spread(), Spread(), np.zeros((2, 3))
    begun_at = seen_at = proven_at = proof = cost = 0.0
    segment = 0
    is_moving = is_under_way = has_walked = has_trail = has_legs = is_partly_hidden = False


@inline
def _begin_spread(spread: Spread, deviation: float) -> None:
    spread.position, spread.both, spread.velocity, spread.bias = deviation**2, 0, _FIRST_SPEED**2, 0


@inline
def _widen(spread: Spread, elapsed: float, acceleration: float) -> None:
    growth = acceleration * elapsed
    spread.position += elapsed * (2 * spread.both + elapsed * (spread.velocity + growth / 3))
    spread.both += elapsed * (spread.velocity + growth / 2)
    spread.velocity += growth


@inline
def _correct(spread: Spread, error: float, variance: float) -> tuple[float, float]:
    """The change of position and of velocity.

    One large error is a jump of the visible outline, and no motion. A run of errors to one side is a turn.
    """
    spread.position += max(error * error - _JUMP**2 * (spread.position + variance), 0)
    total = spread.position + variance
    spread.bias += (error / math.sqrt(total) - spread.bias) * _BIAS_GAIN
    gain, speed_gain = spread.position / total, spread.both / total
    spread.velocity += _TURN * max(abs(spread.bias) - _CHANCE_BIAS, 0) - speed_gain * spread.both
    spread.position, spread.both = (1 - gain) * spread.position, (1 - gain) * spread.both
    return gain * error, speed_gain * error


@inline
def predict(track: ObjectTrack, elapsed: float) -> None:
    track.x, track.y = track.x + track.vx * elapsed, track.y + track.vy * elapsed
    # A longer average evens out the stride.
    acceleration = _ACCELERATION / 2 if track.has_legs else _ACCELERATION
    _widen(track.radial, elapsed, acceleration)
    _widen(track.lateral, elapsed, acceleration)


@inline
def centre_of(segment: Segment, view: View, bins: int, radius: float, has_legs: bool) -> tuple[float, float]:
    """The centre of a disc of this radius, of which a segment shows all or one side."""
    if segment.partner >= 0 or has_legs:
        return segment.x, segment.y
    angle, distance = 2 * math.pi / bins, segment.near + radius
    middle = (segment.first + segment.last) / 2
    if segment.hides_first != segment.hides_last and radius > segment.radius:
        half = math.asin(radius / distance) / angle
        middle = segment.last - half if segment.hides_first else segment.first + half
        cos, sin = unit_vector(max(abs(middle - segment.nearest) - 0.5, 0) * angle)
        across = segment.near * sin
        distance = segment.near * cos + math.sqrt(max(radius * radius - across * across, 0))
    return point_at(view, middle * angle, distance)


@inline
def _deviations(track: ObjectTrack, segment: Segment, bins: int, noise: float) -> tuple[float, float]:
    """Of a measured centre, along and across the line of sight."""
    spacing, shape = segment.near * 2 * math.pi / bins, _STRIDE if track.has_legs else _SHAPE
    radial, lateral = shape + noise, shape + 0.25 * spacing
    missing = track.radius - segment.radius
    if segment.partner >= 0:
        return radial / 2, lateral / 2
    if track.has_legs:
        return 1.5 * radial, 1.5 * lateral
    if segment.hides_first and segment.hides_last:
        return radial + max(missing, 0) / 2, lateral + track.radius
    if segment.hides_first or segment.hides_last:
        return radial + max(missing, 0) / 3, lateral + 0.15 * spacing + abs(missing) / 6
    # A change of width beyond what the bins explain means that things have joined or parted.
    return radial + abs(missing) / 2, lateral + max(abs(missing) - spacing / 2, 0)


@kernel
def begin_track(track: ObjectTrack, segment: Segment, view: View, bins: int, noise: float) -> None:
    track.is_partly_hidden = segment.hides_first or segment.hides_last
    track.has_legs = segment.partner >= 0
    track.radius = max(segment.radius, _HIDDEN_RADIUS * track.is_partly_hidden)
    track.x, track.y = track.rest_x, track.rest_y = centre_of(
        segment, view, bins, track.radius, track.has_legs
    )
    track.vx = track.vy = track.proof = 0
    track.is_moving, track.has_walked, track.has_trail = False, False, True
    track.begun_at = track.seen_at = view.time
    track.proven_at = track.marks[:, 0] = -math.inf
    radial, lateral = _deviations(track, segment, bins, noise)
    _begin_spread(track.radial, radial)
    _begin_spread(track.lateral, lateral)


@kernel
def update_track(track: ObjectTrack, segment: Segment, view: View, bins: int, noise: float) -> None:
    elapsed, track.seen_at = view.time - track.seen_at, view.time
    track.has_legs = segment.partner >= 0 or (track.has_legs and segment.radius < _USUAL_RADIUS)
    track.is_partly_hidden = segment.hides_first or segment.hides_last
    x, y = centre_of(segment, view, bins, track.radius, track.has_legs)
    distance = math.sqrt((x - view.x) ** 2 + (y - view.y) ** 2) + 1e-9
    cos, sin, alike = (
        (x - view.x) / distance,
        (y - view.y) / distance,
        max(_INDEPENDENT / (elapsed + 1e-3), 1),
    )
    errors, deviations = rotate(x - track.x, y - track.y, cos, -sin), _deviations(track, segment, bins, noise)
    along = _correct(track.radial, errors[0], alike * deviations[0] ** 2)
    across = _correct(track.lateral, errors[1], alike * deviations[1] ** 2)
    (dx, dy), (dvx, dvy) = rotate(along[0], across[0], cos, sin), rotate(along[1], across[1], cos, sin)
    track.vx, track.vy = track.vx + dvx, track.vy + dvy
    if segment.radius > track.radius or not (track.is_partly_hidden or track.has_legs):
        settling = _RADIUS_TIME / 3 if view.time - track.begun_at < _YOUNG else _RADIUS_TIME
        track.radius += (segment.radius - track.radius) * min(elapsed / settling, 0.5)
    # A new radius moves the centre, which is no motion.
    resized = centre_of(segment, view, bins, track.radius, track.has_legs)
    track.x, track.y = track.x + dx + resized[0] - x, track.y + dy + resized[1] - y
