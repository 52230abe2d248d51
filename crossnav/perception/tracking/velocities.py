"""What the tracker knows, written into an observation's ranges and velocities."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, clip, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, load, maximum, splat, store, where
from crossnav.perception.observation import FASTEST
from crossnav.perception.outline import BLIND, LEAST_CLEARANCE
from crossnav.perception.sectors import block_at, sector_position
from crossnav.perception.tracking.proof import STOPS, point_in
from crossnav.perception.tracking.tracker import STANDING, Tracker, is_blind_at, track
from crossnav.perception.tracking.tracks import ObjectTrack
from crossnav.perception.tracking.views import place_view
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Pose, from_local, to_local

_SAME_THING, _MAPPED = 0.5, 0.08


@inline
def _write_velocity(velocities: np.ndarray, sector: int, own: ObjectTrack, pose: Pose) -> None:
    vx, vy = rotate(own.vx, own.vy, pose.cos, -pose.sin)
    velocities[sector, 0], velocities[sector, 1] = clip(vx, -FASTEST, FASTEST), clip(vy, -FASTEST, FASTEST)


@inline
def moves(velocities: np.ndarray, sector: int) -> bool:
    return velocities[sector, 0] != 0 or velocities[sector, 1] != 0


@inline
def is_passing(velocities: np.ndarray, sector: int) -> bool:
    """Whether a sector shows something that no map should keep."""
    return velocities[sector, 0] ** 2 + velocities[sector, 1] ** 2 > STOPS**2


@kernel
def track_sectors(
    tracker: Tracker,
    pose: Pose,
    time: float,
    seen: np.ndarray,
    max_range: float,
    noise: float,
    velocities: np.ndarray,
) -> None:
    """Track a scan that is given as sectors, each a range or BLIND, and write their velocities."""
    view, bins, count = tracker.latest, tracker.bins, len(seen)
    place_view(view, pose, time)
    if count == bins:
        for block in range(0, bins, LANES):
            first = block_at(block, bins)[0]
            ranges = load(seen, first)
            store(view.free, first, maximum(ranges, 0))
            store(
                view.ranges,
                first,
                where((ranges == BLIND) | (ranges >= max_range), FAR, maximum(ranges, 0.01)),
            )
    else:
        view.ranges[:bins] = view.free[:bins] = FAR
        for sector in range(count):
            index = (sector * bins + count // 2) // count % bins
            view.free[index] = min(view.free[index], max(seen[sector], 0))
            if seen[sector] != BLIND and seen[sector] < max_range:
                view.ranges[index] = min(view.ranges[index], max(seen[sector], 0.01))
    track(tracker, noise)
    for block in range(0, 2 * count, LANES):
        store(velocities, block_at(block, 2 * count)[0], splat(0))
    for sector in range(count if tracker.moving else 0):
        at = np.uint64(sector if count == bins else (sector * bins + count // 2) // count % bins)
        if tracker.labels[at] != STANDING and abs(seen[sector] - view.ranges[at]) < _SAME_THING:
            _write_velocity(velocities, sector, tracker.tracks[tracker.labels[at]], pose)


@kernel
def draw_seen_movers(
    tracker: Tracker, pose: Pose, age: float, ranges: np.ndarray, velocities: np.ndarray
) -> None:
    """Add the returns of moving things, from where they will be `age` seconds after the scan."""
    count = len(ranges)
    for index in range(tracker.bins):
        if tracker.labels[index] == STANDING:
            continue
        own, (x, y) = tracker.tracks[tracker.labels[index]], point_in(tracker.latest, tracker.bins, index)
        x, y = to_local(pose, x + own.vx * age, y + own.vy * age)
        # One that has paused or only just set off is in the map too, perhaps a little nearer.
        mapped = 0.0 if own.is_under_way and own.has_walked else _MAPPED + age * (abs(own.vx) + abs(own.vy))
        distance, position = math.sqrt(x * x + y * y), sector_position(x, y, count)
        spread = min(
            0.5 * tracker.latest.ranges[index] * count / (tracker.bins * (distance + 1e-6)), count / 16
        )
        for unwrapped in range(math.floor(position - spread), math.floor(position + spread) + 1):
            if distance < ranges[unwrapped % count] + mapped:
                ranges[unwrapped % count] = min(distance, ranges[unwrapped % count])
                _write_velocity(velocities, unwrapped % count, own, pose)


@kernel
def draw_unseen_movers(
    tracker: Tracker, envelope: Envelope, pose: Pose, age: float, ranges: np.ndarray, velocities: np.ndarray
) -> None:
    """Add the moving things that have passed to where the lidar is blind, as discs."""
    count, angle = len(ranges), 2 * math.pi / len(ranges)
    for index in range(tracker.count):
        own = tracker.tracks[index]
        if not own.is_moving or (own.segment >= 0 and not own.is_partly_hidden):
            continue
        x, y = to_local(pose, own.x + own.vx * age, own.y + own.vy * age)
        distance, position = math.sqrt(x * x + y * y), sector_position(x, y, count)
        radius = min(own.radius, point_clearance(envelope, x, y) - LEAST_CLEARANCE)
        if radius <= 0:
            continue
        half = math.asin(min(radius / distance, 1)) / angle
        for unwrapped in range(math.floor(position - half), math.floor(position + half) + 1):
            aside = max(abs(unwrapped + 0.5 - position) - 0.5, 0) * angle
            depth = math.sqrt(max(radius**2 - (distance * math.sin(aside)) ** 2, 0))
            near, direction = distance * math.cos(aside) - depth, unwrapped * angle - math.pi
            place = from_local(pose, near * math.cos(direction), near * math.sin(direction))
            if near < ranges[unwrapped % count] and is_blind_at(tracker, *place):
                ranges[unwrapped % count] = near
                _write_velocity(velocities, unwrapped % count, own, pose)
