"""An observation's moving sectors as discs, and the clearance of poses from where those will be."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, clip, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    Lanes,
    bits,
    first_bit,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    splat,
    sqrt,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import COS, SECTORS, SIN, resample
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Pose, Twist, to_local

MAX_MOVERS = 64
_LEG, _PERSON, _WIDEST = 0.13, 0.22, 1.25
"""A disc under the first radius may be a leg, and gets the second. A wider thing becomes several discs."""
_SAME_VELOCITY, _SAME_RANGE = 0.2, 0.6
_IN_FRONT = 0.15
_ANGLE = 2 * math.pi / SECTORS


class Movers(Record):
    """Discs in the body's frame, with their velocities over the ground.

    `standing` has the ranges of all else, at SECTORS bearings. The rest is work space: `shown` is the radius
    that a disc's sectors span, and `hidden_side` is 1 or -1 if it may go on unseen to their left or right.
    """

    x = y = vx = vy = radius = shown = hidden_side = floats(MAX_MOVERS)
    standing = sector_vx = sector_vy = floats(SECTORS)
    count = 0


@inline
def disc_radius(near: float, sectors: int, angle: float, chord: float) -> float:
    """Of a disc that touches some sectors of an `angle`, with its outer returns `chord` apart."""
    sine = math.sin(min(max(sectors - 1, 0.5) * angle / 2, 1.4))
    return min(near * sine / (1 - sine), 0.7 * chord + near * angle / 2)


@inline
def resample_velocities(observed: np.ndarray, velocities: np.ndarray, movers: Movers) -> bool:
    """Give each sector the velocity of its nearest return. False if nothing moves."""
    count, found = len(observed), False
    for sector in range(SECTORS):
        source = sector
        if count != SECTORS:
            source, side = (sector * count + SECTORS // 2) // SECTORS % count, count // (2 * SECTORS) + 1
            for other in range(source - side, source + side + 1):
                source = other % count if observed[other % count] == movers.standing[sector] else source
        vx, vy = velocities[source, 0], velocities[source, 1]
        is_moving = 0 < abs(vx) + abs(vy) < FAR
        movers.sector_vx[sector], movers.sector_vy[sector] = (vx, vy) if is_moving else (0, 0)
        found |= is_moving
    return found


@inline
def _moves(movers: Movers, sector: int, max_range: float) -> bool:
    is_moving = movers.sector_vx[sector] != 0 or movers.sector_vy[sector] != 0
    return is_moving and movers.standing[sector] < max_range


@inline
def _point(movers: Movers, sector: int) -> tuple[float, float]:
    distance = np.float64(movers.standing[sector % SECTORS])
    return distance * COS[sector % SECTORS], distance * SIN[sector % SECTORS]


@inline
def _continues(movers: Movers, first: int, last: int, max_range: float) -> bool:
    """Whether the sector after `last` shows the same thing."""
    own, other = last % SECTORS, (last + 1) % SECTORS
    change = abs(movers.sector_vx[own] - movers.sector_vx[other]) + abs(
        movers.sector_vy[own] - movers.sector_vy[other]
    )
    (x0, y0), (x1, y1) = _point(movers, first), _point(movers, other)
    return (
        _moves(movers, other, max_range)
        and change < _SAME_VELOCITY
        and abs(movers.standing[own] - movers.standing[other]) < _SAME_RANGE
        and (x1 - x0) ** 2 + (y1 - y0) ** 2 < _WIDEST**2
        and last - first < SECTORS // 3
    )


@inline
def _hides(movers: Movers, end: int, side: int) -> int:
    return int(movers.standing[(end + side) % SECTORS] < movers.standing[end % SECTORS] - _IN_FRONT)


@inline
def _add_disc(movers: Movers, first: int, last: int) -> None:
    near, at = FAR, movers.count
    for sector in range(first, last + 1):
        near = min(near, movers.standing[sector % SECTORS])
    (x0, y0), (x1, y1) = _point(movers, first), _point(movers, last)
    radius = disc_radius(near, last - first + 1, _ANGLE, math.hypot(x1 - x0, y1 - y0))
    direction = (first + last) / 2 * _ANGLE - math.pi
    x, y = (near + radius) * math.cos(direction), (near + radius) * math.sin(direction)
    movers.shown[at], movers.hidden_side[at] = radius, _hides(movers, last, 1) - _hides(movers, first, -1)
    radius = _PERSON if radius < _LEG else radius
    for sector in range(first, last + 1):
        x0, y0 = _point(movers, sector)
        # A return may lie anywhere across its sector.
        radius = max(radius, math.hypot(x0 - x, y0 - y) - near * _ANGLE / 4)
    movers.x[at], movers.y[at], movers.radius[at], movers.count = x, y, radius, at + 1
    middle = (first + last) // 2 % SECTORS
    movers.vx[at], movers.vy[at] = movers.sector_vx[middle], movers.sector_vy[middle]


@inline
def _complete_hidden(movers: Movers) -> None:
    """Take a disc that peeps out from behind something to be as large as those in full view."""
    total, whole = _PERSON, 1
    for index in range(movers.count):
        if not movers.hidden_side[index] and movers.shown[index] > _LEG:
            total, whole = total + min(movers.shown[index], _WIDEST / 2), whole + 1
    usual = total / whole
    for index in range(movers.count):
        if movers.hidden_side[index] and movers.radius[index] < usual:
            x, y, missing = movers.x[index], movers.y[index], usual - movers.shown[index]
            step = missing / math.sqrt(x * x + y * y)
            dx, dy = rotate(x, y, step * movers.shown[index] / usual, step * movers.hidden_side[index])
            movers.x[index], movers.y[index], movers.radius[index] = x + dx, y + dy, usual


@kernel
def find_movers(observed: np.ndarray, velocities: np.ndarray, max_range: float, movers: Movers) -> None:
    """Fill `movers` from an observation's ranges and velocities. With no velocities, all stands."""
    resample(observed, movers.standing)
    movers.count = start = 0
    if not len(velocities) or not resample_velocities(observed, velocities, movers):
        return
    while start < SECTORS and _moves(movers, start, max_range):
        start += 1
    first = start
    while first < start + SECTORS and movers.count < MAX_MOVERS:
        last = first
        if _moves(movers, first % SECTORS, max_range):
            while _continues(movers, first, last, max_range):
                last += 1
            _add_disc(movers, first, last)
        first = last + 1
    for sector in range(start, first):
        if _moves(movers, sector % SECTORS, max_range):
            movers.standing[sector % SECTORS] = max_range
    _complete_hidden(movers)


@kernel
def keep_movers_within(movers: Movers, reach: float, speed: float, horizon: float) -> None:
    """Drop those that stay beyond `reach` of a body that drives at `speed` for `horizon` seconds."""
    kept = 0
    for index in range(movers.count):
        x, y, vx, vy, least = movers.x[index], movers.y[index], movers.vx[index], movers.vy[index], FAR
        for step in range(9):
            time = horizon * step / 8
            least = min(least, math.sqrt((x + vx * time) ** 2 + (y + vy * time) ** 2) - speed * time)
        movers.x[kept], movers.y[kept], movers.vx[kept], movers.vy[kept] = x, y, vx, vy
        movers.radius[kept] = movers.radius[index]
        kept += least < reach + movers.radius[index]
    movers.count = kept


@inline
def movers_near(movers: Movers, pose: Pose, time: float, reach: float) -> int:
    """A bit for each mover that will be within `reach` of any of sixteen poses."""
    left, right, bottom, top, near = lowest(pose.x), highest(pose.x), lowest(pose.y), highest(pose.y), 0
    for first in range(0, movers.count, LANES):
        x = load(movers.x, first) + load(movers.vx, first) * time
        y = load(movers.y, first) + load(movers.vy, first) * time
        dx, dy, within = (
            x - clip(x, left, right),
            y - clip(y, bottom, top),
            load(movers.radius, first) + reach,
        )
        is_mover = load(LANE_INDICES, 0) < movers.count - first
        near |= bits(is_mover & (dx * dx + dy * dy < within * within)) << first
    return near


@inline
def mover_from(movers: Movers, index: int, pose: Pose, time: float) -> tuple[Lanes, Lanes]:
    """Where a mover's centre will be, as seen from sixteen poses."""
    return to_local(
        pose, movers.x[index] + movers.vx[index] * time, movers.y[index] + movers.vy[index] * time
    )


@inline
def speed_towards(twist: Twist, x: Lanes, y: Lanes) -> Lanes:
    """How fast the body drives towards a point in its frame; 0 if it drives away."""
    return maximum((twist.vx * x + twist.vy * y) / sqrt(x * x + y * y + 1e-6), 0)


@inline
def clearance_from_movers(envelope: Envelope, pose: Pose, movers: Movers, time: float, cap: float) -> Lanes:
    """The envelope's distance from the nearest mover after `time`, up to `cap`, at sixteen poses."""
    least, near = splat(cap), movers_near(movers, pose, time, envelope.turning_radius + cap)
    while near:
        index = first_bit(near)
        near &= near - 1
        x, y = mover_from(movers, index, pose, time)
        least = minimum(least, point_clearance(envelope, x, y) - movers.radius[index])
    return least
