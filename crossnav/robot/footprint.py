"""The robot's true outline as kernels hold it, which tells its own parts from obstacles in its envelope."""

import math

from crossnav.kernels.geometry import FAR, squared_distance_to_segment
from crossnav.kernels.jit import kernel
from crossnav.kernels.records import Record, floats
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.polygon import MAX_CORNERS


class Footprint(Record):
    """A polygon within the envelope. With no corners, it is the envelope."""

    x = y = floats(MAX_CORNERS)
    count = 0


@kernel
def footprint_clearance(envelope: Envelope, footprint: Footprint, x: float, y: float) -> float:
    """A point's distance from the outline; negative inside it."""
    if not footprint.count:
        depth = max(abs(x - envelope.centre) - envelope.half_length, abs(y) - envelope.half_width)
        return point_clearance(envelope, x, y) + min(depth, 0.0)
    squared, is_inside = FAR, False
    x0, y0 = footprint.x[footprint.count - 1], footprint.y[footprint.count - 1]
    for corner in range(footprint.count):
        x1, y1 = footprint.x[corner], footprint.y[corner]
        squared = min(squared, squared_distance_to_segment(x, y, x0, y0, x1, y1))
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) / (y1 - y0) * (x1 - x0):
            is_inside = not is_inside
        x0, y0 = x1, y1
    return -math.sqrt(squared) if is_inside else math.sqrt(squared)
