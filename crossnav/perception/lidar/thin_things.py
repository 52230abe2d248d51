"""Things that beams can pass on both sides. One that was seen through may only have been missed.

If it has gone dark meanwhile, all that shows it again is a narrow run of failed beams.
"""

from crossnav.kernels.jit import inline, kernel
from crossnav.perception.lidar.returns import HIT, MISSING, OPEN
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, Ring, wrapped

_THIN, _APART = 0.1, 0.15
"""A thin thing is no wider than the first, and the second away from what lies beside it."""
_ASTRAY = 0.08
_RARE_DROPOUT = 0.015


@inline
def _bins_across(width: float, distance: float) -> int:
    return int(min(width / (distance * BIN_ANGLE + 1e-9), BINS / 16)) + 1


@kernel
def is_thin(ring: Ring, index: int) -> bool:
    end = ring.end[index]
    side = _bins_across(_THIN, end) + 1
    for other in (wrapped(index - side), wrapped(index + side)):
        if ring.kind[other] == HIT and abs(ring.end[other] - end) < _APART + _THIN:
            return False
    return True


@inline
def _is_bridged(ring: Ring, index: int) -> bool:
    return ring.kind[index] == OPEN and ring.end[index] == 0


@inline
def has_dropout(ring: Ring) -> bool:
    bridged = valid = 0
    for index in range(BINS):
        bridged, valid = bridged + _is_bridged(ring, index), valid + (ring.kind[index] <= OPEN)
    return bridged > _RARE_DROPOUT * valid


@inline
def _has_failed(ring: Ring, index: int, with_dropout: bool) -> bool:
    return ring.kind[wrapped(index)] == MISSING or (not with_dropout and _is_bridged(ring, wrapped(index)))


@kernel
def dark_run(ring: Ring, index: int, distance: float, with_dropout: bool) -> tuple[int, int]:
    """The first bin and the length of the failed run that a thin thing there would explain; 0 for none."""
    widest = _bins_across(_THIN + _ASTRAY, distance) + 1
    for step in range(2 * _bins_across(_ASTRAY, distance) + 1):
        first = index + (step // 2 if step % 2 == 0 else -1 - step // 2)
        if _has_failed(ring, first, with_dropout):
            length = 1
            while length <= widest and _has_failed(ring, first - 1, with_dropout):
                first, length = first - 1, length + 1
            while length <= widest and _has_failed(ring, first + length, with_dropout):
                length += 1
            return first, length if length <= widest else 0
    return 0, 0
