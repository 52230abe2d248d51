"""An observation's ranges as points, and the clearance of poses among them."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, clip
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
    minimum,
    splat,
    sqrt,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.sectors import directions
from crossnav.robot.envelope import Envelope, squared_gap
from crossnav.robot.motion import Pose, to_local

SECTORS = 128
"""Planners see every scan at this many bearings."""
MEMORY_SCANS = 6
"""The shield keeps a surface for this many scans that see through it."""
DRIFT = 0.02
"""How far a range from memory may be off, per metre."""


class Points(Record):
    """Up to SECTORS points in the body's frame."""

    x = y = floats(SECTORS)
    count = 0


class PreparedScan(Record):
    """Ranges at SECTORS bearings with their short gaps bridged, and the nearer of them as points."""

    ranges, points = floats(SECTORS), Points()


COS, SIN = directions(SECTORS)


@kernel
def resample(ranges: np.ndarray, resampled: np.ndarray) -> None:
    """Ranges at another number of bearings: each is the least of those whose sectors overlap its own."""
    count, ratio = len(ranges), len(ranges) / len(resampled)
    if count == len(resampled):
        for sector in range(count):
            resampled[sector] = minimum(ranges[sector], FAR)
        return
    for sector in range(len(resampled)):
        first, last = (sector - 0.5) * ratio + 0.501, (sector + 0.5) * ratio + 0.499
        nearest = FAR
        for source in range(math.floor(first), math.floor(last) + 1):
            nearest = minimum(ranges[source % count], nearest)
        resampled[sector] = nearest


@kernel
def bridge_gaps(ranges: np.ndarray, max_range: float) -> None:
    """Fill up to three missing returns in a row, of SECTORS ranges, between two that are there."""
    missing = 0.999 * max_range
    for sector in range(SECTORS):
        if ranges[sector] < missing or ranges[sector - 1] >= missing:
            continue
        end = sector + 1
        while end < sector + 3 and ranges[end % SECTORS] >= missing:
            end += 1
        if ranges[end % SECTORS] < missing:
            # Along a flat surface, the inverse range changes evenly.
            before, after = 1 / max(ranges[sector - 1], 0.01), 1 / max(ranges[end % SECTORS], 0.01)
            slope = (after - before) / (end - sector + 1)
            slope_before = before - 1 / ranges[sector - 2]
            slope_after = 1 / ranges[(end + 1) % SECTORS] - after
            kink = min(abs(slope), abs(slope - slope_before), abs(slope - slope_after))
            ranges[sector] = 1 / (before + slope if kink < 0.06 * (before + slope) else min(before, after))


@kernel
def prepare_scan(
    observed: np.ndarray, max_range: float, reach: float, ranges: np.ndarray, points: Points
) -> None:
    """Fill a PreparedScan's parts from observed ranges, with a point for each return under `reach`."""
    count, reach = 0, min(reach, 0.999 * max_range)
    resample(observed, ranges)
    bridge_gaps(ranges, max_range)
    for sector in range(SECTORS):
        points.x[count], points.y[count] = ranges[sector] * COS[sector], ranges[sector] * SIN[sector]
        count += ranges[sector] < reach
    points.count = count


@kernel
def select_points(points: Points, reach: float, selected: Points) -> None:
    """The points within `reach` of the origin."""
    count = 0
    for first in range(0, points.count, LANES):
        x, y = load(points.x, first), load(points.y, first)
        near = bits(x * x + y * y < reach * reach) & ((1 << min(points.count - first, LANES)) - 1)
        while near:
            index = first + first_bit(near)
            near &= near - 1
            selected.x[count], selected.y[count] = points.x[index], points.y[index]
            count += 1
    selected.count = count


@inline
def clearance_among(envelope: Envelope, pose: Pose, points: Points, cap: float = 100.0) -> Lanes:
    """The envelope's distance from the nearest point, up to `cap`, at sixteen poses."""
    shift_x, shift_y = to_local(pose, 0, 0)
    shift_x -= envelope.centre
    left, right, bottom, top = lowest(pose.x), highest(pose.x), lowest(pose.y), highest(pose.y)
    squared, against, reach = splat(FAR), -pose.sin, envelope.turning_radius + cap
    for word in range(0, points.count, 64):
        near = 0
        for first in range(word, min(word + 64, points.count), LANES):
            xs, ys = load(points.x, first), load(points.y, first)
            dx, dy = xs - clip(xs, left, right), ys - clip(ys, bottom, top)
            is_point = load(LANE_INDICES, 0) < points.count - first
            near |= bits(is_point & (dx * dx + dy * dy < reach * reach)) << (first - word)
        while near:
            index = np.uint64(word + first_bit(near))
            near &= near - 1
            x, y = points.x[index], points.y[index]
            local_x, local_y = shift_x + pose.cos * x + pose.sin * y, shift_y + pose.cos * y + against * x
            squared = minimum(squared, squared_gap(envelope, local_x, local_y))
    return minimum(sqrt(squared) - envelope.rounding, cap)
