"""The outline of the space known to be free, with a vertex per sector. Moving must never enlarge it."""

import math
from typing import Any, NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, clip, fraction, unit_vector
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import LANES, bits, first_bit, lane, load, where
from crossnav.perception.sectors import around, block_at, sector_at, sectors_at
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Pose, from_local, to_local

BLIND = -1.0
"""The reading of a sector that the lidar does not cover."""
PASSING = -2.0
"""For a map, that of a sector which shows something that is under way."""
LEAST_CLEARANCE = 0.012
"""Blur brings no range nearer to the body than this."""
_FLAT = 1.002
_SHARPEST = 1.05


class Outline(NamedTuple):
    """A vertex for each sector. A `solid` one stays until the lidar looks at it again, and any other only
    bounds the blind sectors.

    What it stands for lies within `blur` of it. `distance` and `position` (in sectors) say where it was last
    `recalled`. Flags are 0 or 1.
    """

    x: np.ndarray
    y: np.ndarray
    blur: np.ndarray
    distance: np.ndarray
    position: np.ndarray
    solid: np.ndarray
    recalled: np.ndarray


def new_outlines(*shape: int) -> np.ndarray:
    """Room for outlines; the last of `shape` is the number of sectors, to which a spare one is added."""
    return np.zeros((*shape[:-1], len(Outline._fields), shape[-1] + 1), np.float32)


@inline
def outline_of(rows: np.ndarray) -> Outline:
    return Outline(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6])


@inline
def set_vertex(
    outline: Outline, pose: Pose, directions: np.ndarray, sector: int, distance: float, blur: float
) -> None:
    x, y = from_local(pose, distance * directions[0, sector], distance * directions[1, sector])
    outline.x[sector], outline.y[sector], outline.blur[sector] = x, y, blur
    outline.distance[sector], outline.position[sector] = distance, sector + 0.5


@inline
def copy_vertex(source: Outline, index: int, copy: Outline, sector: int) -> None:
    for field in range(len(source)):
        copy[field][np.uint64(sector)] = source[field][np.uint64(index)]


@inline
def move_vertex(
    outline: Outline, sector: int, pose: Pose, position: float, distance: float, count: int
) -> None:
    cos, sin = unit_vector((position - 0.5) * (2 * math.pi / count) - math.pi)
    outline.x[sector], outline.y[sector] = from_local(pose, distance * cos, distance * sin)
    outline.position[sector], outline.distance[sector] = position, distance


@inline
def _polar(seen: np.ndarray, new: Outline, ranges: np.ndarray, unwrapped: int) -> tuple[float, float]:
    """The position and inverse distance of a sector's next vertex. In these terms an edge is a line."""
    sector = around(unwrapped, len(ranges))
    if ranges[sector] == FAR or 0 <= seen[sector] <= ranges[sector]:
        return unwrapped + 0.5, 1 / np.float64(seen[sector]) if seen[sector] > 0 else 0.0
    return unwrapped + fraction(new.position[sector]), 1 / np.float64(new.distance[sector])


@inline
def keep_corner(
    pose: Pose, seen: np.ndarray, old: Outline, lost: int, new: Outline, ranges: np.ndarray
) -> None:
    """Make the vertex that a sector keeps stand for one that it loses, so that no corner wears away."""
    count = len(ranges)
    sector = sector_at(old.position[lost], count)
    kept_at, kept_near = _polar(seen, new, ranges, sector)
    lost_at, lost_near = sector + fraction(old.position[lost]), 1 / np.float64(old.distance[lost])
    side = 1 if lost_at > kept_at else -1
    next_at, next_near = _polar(seen, new, ranges, sector + side)
    if lost_near <= _FLAT * (kept_near + (next_near - kept_near) * (lost_at - kept_at) / (next_at - kept_at)):
        return
    last_at, last_near = _polar(seen, new, ranges, sector - side)
    rise, fall = (kept_near - last_near) / (kept_at - last_at), (next_near - lost_near) / (next_at - lost_at)
    at: float = lost_at
    near: float = lost_near
    if kept_near + rise * (lost_at - kept_at) > lost_near:
        # Both are corners: go to where their outer edges meet.
        at = kept_at + (lost_near - kept_near + fall * (kept_at - lost_at)) / (rise - fall)
        at = clip(at, min(kept_at, lost_at), max(kept_at, lost_at))
        near = min(max(kept_near + rise * (at - kept_at), lost_near), kept_near * _SHARPEST)
    move_vertex(new, sector, pose, at, 1 / near, count)
    new.blur[sector] = max(new.blur[sector], old.blur[lost] * lost_near / near)
    new.solid[sector] = max(new.solid[sector], old.solid[lost])


@inline
def _off_body(
    envelope: Envelope, directions: np.ndarray, sector: int, distance: float, limit: float
) -> float:
    """The first range from `distance` on, up to `limit`, that leaves the LEAST_CLEARANCE around the body."""
    while distance < min(limit, envelope.turning_radius + LEAST_CLEARANCE):
        x, y = distance * directions[0, sector], distance * directions[1, sector]
        if point_clearance(envelope, x, y) >= LEAST_CLEARANCE:
            break
        distance += 0.01
    return min(distance, limit)


@inline
def recall_edges(
    envelope: Envelope,
    pose: Pose,
    directions: np.ndarray,
    seen: np.ndarray,
    old: Outline,
    new: Outline,
    ranges: np.ndarray,
) -> None:
    """Close the blind sectors that have opened between two vertices."""
    count = len(ranges)
    copy_vertex(old, 0, old, count)
    for block in range(0, count, LANES):
        first, fresh = block_at(block, count)
        steps = sectors_at(load(old.position, first + 1), count) - sectors_at(
            load(old.position, first), count
        )
        steps = where(steps < 0, steps + count, steps)
        opened = bits((steps >= 2) & (steps <= count / 2 + 1)) & fresh
        while opened:
            index, gap = first + first_bit(opened), int(lane(steps, first_bit(opened)))
            opened &= opened - 1
            x0, y0 = to_local(pose, old.x[index], old.y[index])
            x1, y1 = to_local(pose, old.x[index + 1], old.y[index + 1])
            area, start = x0 * y1 - x1 * y0, sector_at(old.position[index], count)
            for step in range(1, gap if area > 0 else 0):
                sector = around(start + step, count)
                distance = area / (directions[0, sector] * (y1 - y0) - directions[1, sector] * (x1 - x0))
                if seen[sector] >= 0 or not 0 < distance < ranges[sector]:
                    continue
                # Where the body stands is free, whatever the outline says.
                distance = _off_body(envelope, directions, sector, distance, np.float64(ranges[sector]))
                if distance < ranges[sector]:
                    ranges[sector], new.solid[sector] = distance, 0
                    set_vertex(
                        new, pose, directions, sector, distance, min(old.blur[index], old.blur[index + 1])
                    )


@inline
def allow_for_blur(
    envelope: Envelope, directions: np.ndarray, seen: np.ndarray, outline: Outline, ranges: np.ndarray
) -> None:
    """Shorten the ranges around each recalled vertex: seen from afar, its place is known only roughly."""
    count = len(ranges)
    for block in range(0, count, LANES):
        first, fresh = block_at(block, count)
        blurred = bits(load(outline.recalled, first) * load(outline.blur, first) > 0) & fresh
        while blurred:
            index, blurred = np.uint64(first + first_bit(blurred)), blurred & blurred - 1
            blur, distance, position = outline.blur[index], outline.distance[index], outline.position[index]
            spread, nearest = (
                min(blur / distance, 0.5) * (count / (2 * math.pi)),
                np.float64(max(distance - blur, 0)),
            )
            for unwrapped in range(math.floor(position - spread), math.floor(position + spread) + 1):
                sector: Any = np.uint64(around(unwrapped, count))
                if (nearest < ranges[sector]) & ((seen[sector] < 0) | (outline.recalled[sector] > 0)):
                    ranges[sector] = _off_body(
                        envelope, directions, sector, nearest, np.float64(ranges[sector])
                    )
