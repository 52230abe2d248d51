"""The local map as ranges from the body's origin: those that a policy sees, and the shield's."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANE_INDICES,
    LANES,
    bits,
    first_bit,
    lane,
    load,
    maximum,
    minimum,
    sqrt,
    where,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.free_space import free_distance
from crossnav.perception.lidar.local_map import LocalMap, in_map, window_reach
from crossnav.perception.lidar.returns import MISSING, OPEN, UNSEEN
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, bin_at, bin_position
from crossnav.perception.lidar.surfaces import FLEETING, GONE
from crossnav.perception.outline import BLIND, LEAST_CLEARANCE, PASSING
from crossnav.perception.points import COS, DRIFT, MEMORY_SCANS, SECTORS, SIN, Points
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.perception.tracking.velocities import draw_seen_movers, draw_unseen_movers, is_passing, moves
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance
from crossnav.robot.footprint import footprint_clearance
from crossnav.robot.motion import Pose, to_local

_EXACT = 0.01
"""An old point's radius beyond this shortens its range."""
_BESIDE = 0.003
_LONGEST_FORECAST = 0.6
_UNDER_BODY = 0.02
"""With three deviations of noise: a point this deep in the footprint is gone, since the body stands there."""


class SectorRanges(Record):
    """The range to the `nearest_unknown` space where the lidar is blind, and for each sector:

    Attributes:
        certain: How far it is known to be free.
        seen: The range that a policy gets, BLIND for the edge of unknown space, or PASSING.
        outline: The least range that lies outside the envelope.
        intruding: The footprint's clearance from the obstacle at (`x`, `y`), if one is inside the envelope.
    """

    certain = seen = outline = intruding = x = y = floats(SECTORS)
    nearest_unknown = 0.0


@kernel
def begin_sectors(sectors: SectorRanges, body: Body) -> None:
    envelope, half = envelope_of(body), math.pi / SECTORS
    for sector in range(SECTORS):
        sectors.outline[sector] = 0
        for side in (-1, 0, 1):
            cos, sin = rotate(COS[sector], SIN[sector], math.cos(side * half), math.sin(side * half))
            inside, outside = 0.0, envelope.turning_radius + 1
            for _ in range(16):
                middle = (inside + outside) / 2
                is_clear = point_clearance(envelope, middle * cos, middle * sin) > _BESIDE
                inside, outside = (inside, middle) if is_clear else (middle, outside)
            sectors.outline[sector] = max(sectors.outline[sector], outside)


@kernel
def _meet_body(local: LocalMap, body: Body, sectors: SectorRanges, index: int, x: float, y: float) -> bool:
    """Deal with a point in the envelope. False if it is no obstacle."""
    clearance = footprint_clearance(envelope_of(body), local.footprint, x, y)
    deviation = local.lidars[local.surfaces.source[index] >> 1].noise.deviation
    if clearance < -_UNDER_BODY - 3 * deviation and index < local.surfaces.fresh:
        local.surfaces.x[index], local.surfaces.misses[index] = FAR, FLEETING
        return False
    sector = sector_at(sector_position(x, y, SECTORS), SECTORS)
    if local.footprint.count and clearance < sectors.intruding[sector]:
        sectors.intruding[sector], sectors.x[sector], sectors.y[sector] = clearance, x, y
    return True


@inline
def _bin_surfaces(local: LocalMap, body: Body, here: Pose, sectors: SectorRanges, ranges: np.ndarray) -> None:
    surfaces, envelope = local.surfaces, envelope_of(body)
    for first in range(0, surfaces.count, LANES):
        x, y = to_local(here, load(surfaces.x, first), load(surfaces.y, first))
        distance, position, radius = (
            sqrt(x * x + y * y),
            sector_position(x, y, SECTORS),
            load(surfaces.radius, first),
        )
        is_old = load(LANE_INDICES, 0) < surfaces.fresh - first
        likely = distance - where(is_old, maximum(radius - _EXACT, 0), 0)
        least = likely - where(is_old, minimum(DRIFT * distance, body.margin / 2), 0)
        likely = where(load(surfaces.misses, first) < GONE, likely, FAR)
        spread = minimum(radius / maximum(distance, 0.01) * (SECTORS / (2 * math.pi)), SECTORS / 16)
        lowest, highest = position - spread + SECTORS, position + spread + SECTORS
        is_kept = (distance < body.max_range) & (load(surfaces.misses, first) <= MEMORY_SCANS)
        left = bits(is_kept) & ((1 << min(surfaces.count - first, LANES)) - 1)
        on_body = bits(point_clearance(envelope, x, y) <= 0)
        while left:
            at = first_bit(left)
            left &= left - 1
            if on_body >> at & 1 and not _meet_body(
                local, body, sectors, first + at, np.float64(lane(x, at)), np.float64(lane(y, at))
            ):
                continue
            for unwrapped in range(int(lane(lowest, at)), int(lane(highest, at)) + 1):
                sector = np.uint64(unwrapped & (SECTORS - 1))
                ranges[sector] = min(ranges[sector], lane(likely, at))
                sectors.certain[sector] = min(sectors.certain[sector], lane(least, at))


@inline
def _best_beam(local: LocalMap, x: float, y: float) -> float:
    """The kind of the most telling beam that any lidar last sent towards a point."""
    kind = UNSEEN
    for index in range(local.count):
        lidar = local.lidars[index]
        turn = bin_position(x - lidar.eye_x, y - lidar.eye_y) - lidar.eye_yaw / BIN_ANGLE
        kind = min(kind, lidar.ring.kind[bin_at(turn - BINS * math.floor(turn / BINS))])
    return kind


@kernel
def read_sectors(
    local: LocalMap,
    body: Body,
    pose: Pose,
    is_wary: bool,
    sectors: SectorRanges,
    intruders: Points,
    ranges: np.ndarray,
) -> None:
    """Write `sectors`, the `intruders` and the observation's `ranges`, for the body at a pose by odometry.

    As in training, a policy sees unknown space as a wall only where the lidar is blind, and not in shadows or
    beyond its sight. While it `is_wary`, it also does behind the robot's own parts.
    """
    here = in_map(local, pose)
    ranges[:] = sectors.certain[:] = body.max_range
    sectors.intruding[:], intruders.count, sectors.nearest_unknown = FAR, 0, FAR
    _bin_surfaces(local, body, here, sectors, ranges)
    for sector in range(SECTORS):
        start, (cos, sin) = (
            np.float64(sectors.outline[sector]),
            rotate(COS[sector], SIN[sector], here.cos, here.sin),
        )
        sectors.seen[sector] = ranges[sector] = max(ranges[sector], start)
        frontier = free_distance(
            local.space, here.x, here.y, cos, sin, start, min(np.float64(ranges[sector]), window_reach(local))
        )
        sectors.certain[sector] = max(min(sectors.certain[sector], frontier), start)
        if frontier < ranges[sector]:
            kind = _best_beam(local, here.x + frontier * cos, here.y + frontier * sin)
            if kind > OPEN:
                sectors.nearest_unknown = min(sectors.nearest_unknown, frontier)
            if kind >= MISSING or (is_wary and kind > OPEN):
                ranges[sector], sectors.seen[sector] = (
                    min(ranges[sector], max(frontier, start + LEAST_CLEARANCE)),
                    BLIND,
                )
        if sectors.intruding[sector] < FAR:
            intruders.x[intruders.count], intruders.y[intruders.count] = sectors.x[sector], sectors.y[sector]
            intruders.count += 1


@kernel
def add_movers(
    local: LocalMap,
    body: Body,
    pose: Pose,
    now: float,
    sectors: SectorRanges,
    ranges: np.ndarray,
    velocities: np.ndarray,
) -> None:
    """Draw what moves over what `read_sectors` wrote, where it is by now. No map is to remember it."""
    moving, velocities[:] = 0, 0
    for index in range(local.count):
        tracker = local.lidars[index].tracker
        if tracker.moving:
            moving, age = moving + tracker.moving, min(max(now - tracker.time, 0), _LONGEST_FORECAST)
            draw_seen_movers(tracker, pose, age, ranges, velocities)
            draw_unseen_movers(tracker, envelope_of(body), pose, age, ranges, velocities)
    for sector in range(SECTORS if moving else 0):
        if moves(velocities, sector):
            ranges[sector] = max(ranges[sector], sectors.outline[sector])
            sectors.seen[sector] = PASSING if is_passing(velocities, sector) else sectors.seen[sector]
            # It may stop where it is.
            sectors.certain[sector] = min(sectors.certain[sector], ranges[sector])
