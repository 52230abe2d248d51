"""Which returns are the robot's own: those that lie on its footprint on average, whatever their noise."""

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, lane, load, splat, store
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.returns import DOUBTFUL, HIT, MISSING, OWN, TOO_CLOSE, Returns
from crossnav.perception.scans import MAX_BEAMS
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.footprint import Footprint, footprint_clearance

ON_BODY = 0.005
"""Without noise, a return this near the footprint is the robot's."""
_WINDOW = 6
_MEMORY = 8
"""A beam's mean clearance fades over this many scans."""
_PROVEN = 3
"""For its first few scans beside the body, a return counts as an obstacle but is not remembered."""


class OwnParts(Record):
    """For each beam that ends near the body: its `clearance` now, and its `mean` over the last `scans`."""

    clearance = mean = scans = floats(MAX_BEAMS + LANES)
    count = 0


@inline
def _measure(
    parts: OwnParts, envelope: Envelope, footprint: Footprint, returns: Returns, shell: float
) -> bool:
    """Write the clearances that are under `shell`, and say if there are any."""
    found = False
    for first in range(0, returns.count, LANES):
        distance, kind = load(returns.distance, first), load(returns.kind, first)
        x, y = (
            returns.lidar.x + distance * load(returns.cos, first),
            returns.lidar.y + distance * load(returns.sin, first),
        )
        near = bits((point_clearance(envelope, x, y) < shell) & ((kind == HIT) | (kind == TOO_CLOSE)))
        near &= (1 << min(returns.count - first, LANES)) - 1
        store(parts.clearance, first, splat(FAR))
        while near:
            index = first_bit(near)
            near &= near - 1
            clearance = footprint_clearance(
                envelope, footprint, np.float64(lane(x, index)), np.float64(lane(y, index))
            )
            if clearance < shell:
                # Deep returns must not outweigh an obstacle's that lie beside them.
                parts.clearance[first + index], found = max(clearance, -shell / 2), True
    return found


@kernel
def mark_own_parts(
    parts: OwnParts, envelope: Envelope, footprint: Footprint, deviation: float, returns: Returns
) -> None:
    """Turn the robot's own returns from a plane of beams into OWN."""
    if not _measure(parts, envelope, footprint, returns, ON_BODY + 4 * deviation):
        parts.count = 0
        return
    if parts.count != returns.count:
        parts.count = returns.count
        parts.scans[: returns.count] = 0
    valid = 0
    for beam in range(returns.count):
        if parts.clearance[beam] == FAR:
            parts.scans[beam] *= returns.kind[beam] == MISSING
            valid += returns.kind[beam] < MISSING
            continue
        total, count = 0.0, 0
        for other in range(max(beam - _WINDOW, 0), min(beam + _WINDOW + 1, returns.count)):
            if parts.clearance[other] < FAR:
                total, count = total + parts.clearance[other], count + 1
        parts.scans[beam] = min(parts.scans[beam] + 1, _MEMORY)
        parts.mean[beam] += (total / count - parts.mean[beam]) / parts.scans[beam]
        if parts.mean[beam] < ON_BODY + deviation / 4:
            returns.kind[beam] = OWN
        else:
            valid += 1
            if parts.scans[beam] <= _PROVEN and returns.kind[beam] == HIT:
                returns.kind[beam] = DOUBTFUL
    returns.is_empty = valid == 0
