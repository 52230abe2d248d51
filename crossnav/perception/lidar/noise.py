"""A lidar's range noise, measured from its own returns, and the allowance that is made for it."""

import math

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, lane, load, maximum
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.returns import DOUBTFUL, HIT, Returns
from crossnav.perception.scans import MAX_BEAMS

_BUCKETS, _BUCKET = 48, 0.0006
_FADING = 0.8
_QUANTILE, _QUANTILE_OF_NORMAL = 0.4, 0.524 * math.sqrt(1.5)
"""A low quantile ignores corners. A return's offset from its neighbours' line has 1.5 times its variance."""
_NEAR, _DENSE = 6.0, 0.08
"""Only returns within this range, whose neighbours span fewer radians than this, measure the noise."""
_FEWEST, _ENOUGH = 4, 200
_NEGLIGIBLE = 0.002
_DEVIATIONS = 2.5
"""A return is moved towards the lidar by this many deviations of what is left of its noise."""
_WIDEST_WINDOW = 4


class Noise(Record):
    """The standard `deviation` of a range, from a fading histogram of offsets. `averaged` is work space."""

    deviation, offsets, averaged, turn = 0.0, floats(_BUCKETS), floats(MAX_BEAMS), 0


@kernel
def measure_noise(noise: Noise, returns: Returns) -> None:
    for bucket in range(_BUCKETS):
        noise.offsets[bucket] *= _FADING
    stride, noise.turn = returns.count // _ENOUGH + 1, noise.turn + 1
    stride = stride if noise.turn > 1 else 1
    for first in range(noise.turn % stride * LANES, returns.count - 2, stride * LANES):
        before, own, after = (
            load(returns.distance, first),
            load(returns.distance, first + 1),
            load(returns.distance, first + 2),
        )
        cos, sin = load(returns.cos, first + 1), load(returns.sin, first + 1)
        behind = load(returns.cos, first) * sin - load(returns.sin, first) * cos
        ahead = cos * load(returns.sin, first + 2) - sin * load(returns.cos, first + 2)
        on_line = before * after * (behind + ahead) / maximum(before * behind + after * ahead, 1e-9)
        kinds = load(returns.kind, first) + load(returns.kind, first + 1) + load(returns.kind, first + 2)
        usable = bits((kinds == HIT) & (own < _NEAR) & (behind + ahead < _DENSE) & (behind * ahead > 0))
        usable &= (1 << min(returns.count - 2 - first, LANES)) - 1
        buckets = abs(own - on_line) * (1 / _BUCKET)
        while usable:
            bucket = lane(buckets, first_bit(usable))
            noise.offsets[int(bucket) if bucket < _BUCKETS else _BUCKETS - 1] += 1
            usable &= usable - 1
    wanted = _QUANTILE * noise.offsets.sum()
    for bucket in range(_BUCKETS if wanted >= _QUANTILE * _FEWEST else 0):
        wanted -= noise.offsets[bucket]
        if wanted <= 0:
            noise.deviation = bucket * _BUCKET / _QUANTILE_OF_NORMAL
            break


@inline
def _average(returns: Returns, beam: int, deviation: float) -> tuple[float, int]:
    """The mean of a return and of the pairs around it that lie on its surface, and how many those are."""
    total, count = np.float64(returns.distance[beam]), 1
    for side in range(1, min(_WIDEST_WINDOW, beam, returns.count - 1 - beam) + 1):
        left, right = returns.distance[beam + side], returns.distance[beam - side]
        is_surface = max(returns.kind[beam + side], returns.kind[beam - side]) <= DOUBTFUL
        # A wider window would round a corner off by more than the allowance.
        if not is_surface or side * returns.step * total > 2 * deviation * count:
            break
        if (
            abs((left + right) * count - 2 * total) > 6 * deviation * count
            or abs(left - right) > 8 * deviation
        ):
            break
        total, count = total + left + right, count + 2
    return total / count, count


@kernel
def allow_for_noise(noise: Noise, returns: Returns) -> None:
    """Average each return along its surface, and move it to the nearest that the surface can be."""
    if noise.deviation < _NEGLIGIBLE:
        return
    for beam in range(returns.count):
        noise.averaged[beam] = returns.distance[beam]
        if returns.kind[beam] <= DOUBTFUL:
            mean, count = _average(returns, beam, noise.deviation)
            noise.averaged[beam] = max(mean - _DEVIATIONS * noise.deviation / math.sqrt(count), 0.5 * mean)
    for beam in range(returns.count):
        returns.distance[beam] = noise.averaged[beam]
