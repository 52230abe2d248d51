"""Returns that are too close to measure: obstacles somewhere under the least range, or the robot itself."""

import math

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, lane, load
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.free_space import FreeSpace, is_free
from crossnav.perception.lidar.returns import MISSING, OPEN, OWN, TOO_CLOSE, Returns
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, Ring, bin_at, bin_position, wrapped
from crossnav.perception.lidar.surfaces import FLEETING, GONE, Surfaces, add_point
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Pose, from_local, to_local

_WIDEST_PART = 0.35
"""A leg or a mast spans fewer radians than this."""
_NEGLIGIBLE, _NO_RETURN, _DOUBTED_BINS = 0.1, 0.9, BINS // 5
_ACCOUNTED = 0.1
"""A known surface up to this far beyond the least range is what the beam met."""


class TooClose(Record):
    """For each bin: how far the lidar has `turned` and `travelled` while it has read too close."""

    turned = travelled = floats(BINS)


@inline
def _width(ring: Ring, index: int) -> float:
    before = after = 1
    while (before + after) * BIN_ANGLE < 2 * _WIDEST_PART and ring.kind[wrapped(index - before)] == TOO_CLOSE:
        before += 1
    while (before + after) * BIN_ANGLE < 2 * _WIDEST_PART and ring.kind[wrapped(index + after)] == TOO_CLOSE:
        after += 1
    return (before + after - 1) * BIN_ANGLE


@kernel
def add_too_close(
    close: TooClose,
    ring: Ring,
    returns: Returns,
    surfaces: Surfaces,
    space: FreeSpace,
    envelope: Envelope,
    eye: Pose,
    motion: Pose,
) -> None:
    """Add an obstacle at the least range for each such bin, unless it is narrow and moves with the body.

    A wide one in space that was taken as free could be anywhere, so it is put right beside the body.
    """
    lidar = returns.lidar
    for index in range(BINS):
        is_close = ring.kind[index] == TOO_CLOSE
        if not (is_close or ring.kind[index] == OWN or (ring.between_beams[index] and not ring.end[index])):
            close.turned[index] = close.travelled[index] = 0
        if not is_close:
            continue
        x, y, width = ring.x[index], ring.y[index], _width(ring, index)
        distance, has_turned = math.hypot(x, y), abs(close.turned[index]) > width + _WIDEST_PART / 2
        close.turned[index] += 0 if has_turned else motion.yaw
        close.travelled[index] += math.hypot(motion.x, motion.y)
        if width < _WIDEST_PART and (has_turned or close.travelled[index] > distance):
            continue
        is_unknown = surfaces.nearest[index] > distance + _ACCOUNTED and is_free(
            space, *from_local(eye, x, y)
        )
        while (
            is_unknown
            and width >= _WIDEST_PART
            and distance > 0.01
            and point_clearance(envelope, lidar.x + x, lidar.y + y) > 0.01
        ):
            x, y, distance = 0.95 * x, 0.95 * y, 0.95 * distance
        add_point(surfaces, *from_local(eye, x, y), lidar.z, lidar.z, 0.0, FLEETING)


@inline
def _doubt_run(ring: Ring, index: int, step: int) -> None:
    for _ in range(_DOUBTED_BINS):
        index = wrapped(index + step)
        if ring.kind[index] < OPEN:
            break
        if ring.kind[index] == OPEN:
            ring.kind[index], ring.end[index], ring.sight[index] = MISSING, 0, 0


@kernel
def doubt_open_beams(ring: Ring, returns: Returns, surfaces: Surfaces, eye: Pose, deviation: float) -> None:
    """Some drivers report what is too near as open space. Beside a surface that is, open beams are faults."""
    limit = returns.range_min + 2 * deviation
    for first in range(0, surfaces.count if returns.is_planar and limit > _NEGLIGIBLE else 0, LANES):
        xs, ys = to_local(eye, load(surfaces.x, first), load(surfaces.y, first))
        misses = load(surfaces.misses, first)
        near = bits((xs * xs + ys * ys < limit * limit) & (misses >= 0) & (misses < GONE))
        near &= (1 << min(surfaces.count - first, LANES)) - 1
        while near:
            index = bin_at(bin_position(lane(xs, first_bit(near)), lane(ys, first_bit(near))))
            near &= near - 1
            if ring.kind[index] == OPEN and ring.end[index] >= _NO_RETURN * returns.reach:
                _doubt_run(ring, index - 1, 1)
                _doubt_run(ring, index, -1)
