"""What a stretch of missing returns means. Many drivers have no other way to say that nothing is in range.

From a driver that has marked open space otherwise, it means a fault. From any other it means open space,
which erases nothing, unless something speaks against that.
"""

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.lidar.free_space import FreeSpace, is_free
from crossnav.perception.lidar.returns import DOUBTFUL, MISSING, OPEN, UNSEEN, Returns
from crossnav.perception.lidar.ring import BINS, COS, SIN, Ring, wrapped
from crossnav.perception.lidar.surfaces import BEHIND, EXPECTED, Surfaces
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Pose, from_local

_DARK_SHARE, _DARK_BINS = 0.4, 3
"""A gap is dark if known surfaces should have filled this share of it; or this many bins, until open space
is first met. A lidar is dead if it loses that many near returns at once, and has none left."""
_ENCLOSED = 0.6
"""Where over this share of the view has returns, a gap is more likely a fault than open space."""
_RECEDING = 0.8
"""Unless a return beside it lies at this share of the reach: a wall that runs out of range."""
_CLOSING_IN = 1.2
_UNDECLARED_MINIMUM = 1.0
"""A gap in an enclosed place may be something that is too near, up to this range."""


class Gaps(Record):
    """What earlier scans have shown of the lidar. A `suspect` bin's gaps are faults until it has a return.

    Once it `has_lost_a_surface` before meeting open space, only a gap beside a receding wall is open.
    """

    suspect = np.ones(BINS, np.uint8)
    near_returns = 0
    has_begun = has_met_open_space = began_in_the_open = has_lost_a_surface = False
    is_dead = True


@inline
def _is_known_free(
    space: FreeSpace, envelope: Envelope, returns: Returns, eye: Pose, index: int, distance: float
) -> bool:
    """Whether a bin is free from the body out to `distance`, by earlier scans."""
    while distance > 0:
        x, y = distance * COS[index], distance * SIN[index]
        if point_clearance(envelope, returns.lidar.x + x, returns.lidar.y + y) > 0 and not is_free(
            space, *from_local(eye, x, y)
        ):
            return False
        distance -= 2 * space.cell
    return True


@inline
def _recedes(ring: Ring, index: int, reach: float) -> bool:
    return ring.kind[index] <= OPEN and ring.end[index] > _RECEDING * reach


@kernel
def is_dead(gaps: Gaps, ring: Ring, returns: Returns, surfaces: Surfaces) -> bool:
    """Whether a scan is a dead lidar's. An empty one is an open hall's if the last returns left the view."""
    near, lost, near_returns = _RECEDING * returns.reach, 0, 0
    for index in range(BINS):
        lost += (
            ring.kind[index] < UNSEEN
            and surfaces.expected[index] == EXPECTED
            and surfaces.nearest[index] < near
        )
        near_returns += ring.kind[index] <= DOUBTFUL and ring.end[index] < near
    is_sudden = min(lost, gaps.near_returns) >= _DARK_BINS
    gaps.is_dead = returns.is_empty and (gaps.is_dead or returns.marks_open_space or is_sudden)
    gaps.near_returns = near_returns
    return gaps.is_dead


@inline
def _closes_in(ring: Ring, index: int, range_min: float) -> bool:
    """Whether a surface runs in under the least range there."""
    return ring.kind[index] <= DOUBTFUL and ring.end[index] < _CLOSING_IN * range_min


@inline
def _survey(gaps: Gaps, ring: Ring) -> tuple[int, bool]:
    """A bin that is not missing, if there is one, and whether the place is enclosed."""
    in_view = missing = start = 0
    for index in range(BINS):
        gaps.suspect[index] &= ring.kind[index] > OPEN
        is_fault = gaps.suspect[index] != 0 and gaps.has_begun and not gaps.has_met_open_space
        in_view += ring.kind[index] < UNSEEN
        missing += ring.kind[index] == MISSING and not is_fault
        start = start if ring.kind[index] == MISSING else index
    return start, in_view - missing > _ENCLOSED * in_view


@kernel
def judge_gaps(
    gaps: Gaps,
    ring: Ring,
    returns: Returns,
    surfaces: Surfaces,
    space: FreeSpace,
    envelope: Envelope,
    eye: Pose,
) -> None:
    """Make the MISSING bins that mean open space OPEN."""
    start, is_enclosed = _survey(gaps, ring)
    offset, is_first, gaps.has_begun = 0, not gaps.has_begun, True
    # In the open, what lies under the least range at the start reads as all else does, and is taken as free.
    is_at_start = (eye.x - space.start_x) ** 2 + (eye.y - space.start_y) ** 2 < space.start_radius**2
    while offset < BINS:
        first, length, expected, suspects = wrapped(start + offset), 0, 0, 0
        least_sign = EXPECTED if gaps.has_met_open_space else BEHIND
        while offset + length < BINS and ring.kind[wrapped(first + length)] == MISSING:
            index, length = wrapped(first + length), length + 1
            expected += surfaces.expected[index] >= least_sign
            suspects += int(gaps.suspect[index])
        offset += max(length, 1)
        if not length:
            continue
        before, after = wrapped(first - 1), wrapped(first + length)
        is_dark = expected >= (_DARK_SHARE * length if gaps.has_met_open_space else _DARK_BINS)
        gaps.has_lost_a_surface |= is_dark and not gaps.has_met_open_space
        is_wary = gaps.has_lost_a_surface and not gaps.has_met_open_space
        is_open = _recedes(ring, before, returns.reach) or _recedes(ring, after, returns.reach)
        is_open |= not (is_enclosed or is_wary)
        if _closes_in(ring, before, returns.range_min) or _closes_in(ring, after, returns.range_min):
            is_open &= gaps.has_met_open_space
        gaps.has_met_open_space |= (
            length >= _DARK_BINS and is_open and not expected and (is_first or not suspects)
        )
        gaps.began_in_the_open |= is_first and is_open
        blind_zone = 0.0 if is_at_start and gaps.began_in_the_open else returns.range_min
        blind_zone = blind_zone if is_open else max(returns.range_min, _UNDECLARED_MINIMUM)
        for step in range(length):
            index = wrapped(first + step)
            gaps.suspect[index] = is_dark or (gaps.suspect[index] != 0 and not (is_first and is_open))
            near, is_trusted = min(blind_zone, surfaces.nearest[index]), is_open or not is_wary
            if (
                is_trusted
                and not gaps.suspect[index]
                and _is_known_free(space, envelope, returns, eye, index, near)
            ):
                ring.kind[index], ring.sight[index] = OPEN, min(ring.sight[index], surfaces.nearest[index])
