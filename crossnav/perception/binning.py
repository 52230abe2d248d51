"""A ring of beams as the nearest return in each sector, from where the body is now."""

import math

import numpy as np

from crossnav.kernels.geometry import rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, floor, load, sqrt, store, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.memory import LidarView
from crossnav.perception.outline import BLIND, UNSURE
from crossnav.perception.returns import HIT, MAX_BEAMS, UNUSABLE, Returns
from crossnav.perception.sectors import sector_position
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, to_local

_WIDEST_GAP = 0.35
"""Unusable beams that span more radians than this are blind: a leg or a mast spans less."""


class Bins(Record):
    """Work space: where each beam ends."""

    sector = distance = floats(MAX_BEAMS + 2 * LANES)


@kernel
def move_view(view: LidarView, motion: Pose, moved: LidarView) -> None:
    """A view as the body finds it after `motion`."""
    moved.position[0], moved.position[1] = to_local(motion, view.position[0], view.position[1])
    moved.position[2] = view.position[2]
    for column in range(3):
        x, y = rotate(view.rotation[0, column], view.rotation[1, column], motion.cos, -motion.sin)
        moved.rotation[0, column], moved.rotation[1, column] = x, y
        moved.rotation[2, column] = view.rotation[2, column]
    moved.cos_half_fov, moved.range_min, moved.tilted = view.cos_half_fov, view.range_min, view.tilted
    moved.min_slope, moved.max_slope = view.min_slope, view.max_slope


@inline
def _bridge(
    body: Body,
    returns: Returns,
    bins: Bins,
    motion: Pose,
    before: int,
    after: int,
    directions: np.ndarray,
    seen: np.ndarray,
    heights: np.ndarray,
) -> None:
    """Fill the sectors between two usable beams: with the line between them if both met something."""
    count, start = len(seen), int(bins.sector[before])
    steps = int(bins.sector[after]) - start
    steps += count if steps < 0 else 0
    if steps < 2:
        return
    unusable = (after - before) % returns.count - 1
    has_gap = unusable > 0
    if steps > count / 2 or (unusable > 1 and steps - 1 > _WIDEST_GAP * count / (2 * math.pi)):
        return
    x0, y0 = to_local(motion, returns.x[before], returns.y[before])
    x1, y1 = to_local(motion, returns.x[after], returns.y[after])
    is_surface = returns.kind[before] == HIT and returns.kind[after] == HIT and not has_gap
    for step in range(1, steps):
        sector = start + step - (count if start + step >= count else 0)
        distance = np.float64(body.max_range)
        if is_surface:
            across = directions[0, sector] * (y1 - y0) - directions[1, sector] * (x1 - x0)
            distance = min(abs((x0 * y1 - x1 * y0) / across), distance)
        if seen[sector] < 0 and has_gap:
            seen[sector] = UNSURE
        elif seen[sector] < 0 or distance < seen[sector]:
            seen[sector], heights[sector] = distance, returns.z[before]


@inline
def _put_on_plane(view: LidarView, directions: np.ndarray, seen: np.ndarray, heights: np.ndarray) -> None:
    """The scan memory moves each return to its sector's middle, where a tilted plane has another height."""
    for sector in range(len(seen)):
        x = seen[sector] * directions[0, sector] - view.position[0]
        y = seen[sector] * directions[1, sector] - view.position[1]
        rise = -(view.rotation[0, 2] * x + view.rotation[1, 2] * y) / view.rotation[2, 2]
        heights[sector] = view.position[2] + rise


@kernel
def bin_returns(
    body: Body,
    returns: Returns,
    motion: Pose,
    directions: np.ndarray,
    bins: Bins,
    view: LidarView,
    seen: np.ndarray,
    heights: np.ndarray,
) -> None:
    """Write the `view`, `seen` and `heights` of `update_memory`, for a body that has made `motion` since."""
    count, max_range = len(seen), body.max_range
    move_view(returns.lidar, motion, view)
    for first in range(0, returns.count, LANES):
        x, y = to_local(motion, load(returns.x, first), load(returns.y, first))
        sector, distance = floor(sector_position(x, y, count)), sqrt(x * x + y * y)
        store(bins.sector, first, where(sector < count, sector, 0))
        is_near = (load(returns.kind, first) == HIT) & (distance < max_range)
        store(bins.distance, first, where(is_near, distance, max_range))
    seen[:] = BLIND
    first_usable = last = -1
    for beam in range(returns.count):
        at = np.uint64(beam)
        if returns.kind[at] == UNUSABLE:
            continue
        index, nearness = np.uint64(np.int32(bins.sector[at])), bins.distance[at]
        if seen[index] < 0 or nearness < seen[index]:
            seen[index], heights[index] = nearness, returns.z[at]
        if last < 0:
            first_usable = beam
        elif abs(bins.sector[at] - bins.sector[np.uint64(last)]) > 1:
            _bridge(body, returns, bins, motion, last, beam, directions, seen, heights)
        last = beam
    if returns.closed and last > first_usable:
        _bridge(body, returns, bins, motion, last, first_usable, directions, seen, heights)
    if view.tilted:
        _put_on_plane(view, directions, seen, heights)
