"""What a robot's lidars have shown of its surroundings: the surfaces, and the space known to be free."""

import math

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.cloud.beams import CloudWork
from crossnav.perception.lidar.free_space import (
    USABLE_CELLS,
    FreeSpace,
    fill_polygon,
    follow_body,
    forget_cell,
    is_free,
    keep_only_near,
)
from crossnav.perception.lidar.gaps import Gaps, is_dead, judge_gaps
from crossnav.perception.lidar.matching import KeyFrame, check_odometry, match_scan, renew_key_frame
from crossnav.perception.lidar.moving_things import erase_trails, track_ring
from crossnav.perception.lidar.noise import Noise, allow_for_noise, measure_noise
from crossnav.perception.lidar.own_parts import OwnParts, mark_own_parts
from crossnav.perception.lidar.returns import DOUBTFUL, OPEN, Returns
from crossnav.perception.lidar.ring import BINS, COS, SIN, Ring, build_ring, wrapped
from crossnav.perception.lidar.surfaces import (
    REACH,
    Surfaces,
    add_returns,
    update_surfaces,
)
from crossnav.perception.lidar.too_close import TooClose, add_too_close, doubt_open_beams
from crossnav.perception.memory import turning_circle
from crossnav.perception.odometry import Track, correct_track, is_skidding, note_skid, pose_then, relative
from crossnav.perception.tracking.tracker import Tracker, begin_tracker
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.footprint import Footprint
from crossnav.robot.motion import Pose, from_local, pose_at

FINEST_CELL = 0.025
MAX_LIDARS = 4
_LEAST_SLIP, _LONGEST_CHECK = 1e-3, 0.5
_LOW_THINGS_DEPTH, _LOW_THINGS_REACH = 0.35, 2.5
_INTO_SURFACES = 1.5
"""Free space is marked this many cells into a surface, so that only its exact points bound the body."""


class Lidar(Record):
    """One lidar's last scan, and what has been learned of it.

    Attributes:
        eye_x, eye_y, eye_yaw: Its place and the body's yaw when the `ring` was taken, in the map's frame.
        stamp, arrival: The last scan's stamp, and when that stamp first came.
    """

    ring, returns, cloud, noise, own_parts = Ring(), Returns(), CloudWork(), Noise(), OwnParts()
    eye_x = eye_y = eye_yaw = stamp = arrival = 0.0
    gaps, too_close, tracker, key = Gaps(), TooClose(), Tracker(), KeyFrame()
    has_eye = has_scan = is_valid = is_fresh = False


class LocalMap(Record):
    """One map, drawn by the first `count` of the `lidars`. `forget_lidars` readies those."""

    surfaces, space, footprint = Surfaces(), FreeSpace(), Footprint()
    lidars, count = np.zeros(MAX_LIDARS, Lidar.dtype), 0
    sights = outline_x = outline_y = floats(BINS)


def forget_lidars(local: LocalMap) -> None:
    """Forget what has been learned of the lidars and their drivers, and how many they are."""
    local["count"] = 1
    for lidar in local["lidars"]:
        lidar["has_scan"] = lidar["is_fresh"] = 0
        lidar["gaps"], lidar["too_close"] = Gaps.array()[0], TooClose.array()[0]
        lidar["has_eye"] = lidar["returns"]["marks_open_space"] = lidar["own_parts"]["count"] = 0
        lidar["cloud"]["ground"]["noise"] = 0
        lidar["cloud"]["image"]["spread"] = lidar["cloud"]["inside"] = lidar["cloud"]["outside"] = 0
        lidar["noise"]["deviation"] = lidar["noise"]["offsets"] = lidar["noise"]["turn"] = 0


@inline
def window_reach(local: LocalMap) -> float:
    return USABLE_CELLS * local.space.cell


@inline
def _begin_trackers(local: LocalMap) -> None:
    for index in range(MAX_LIDARS):
        begin_tracker(local.lidars[index].tracker, BINS)
        local.lidars[index].key.count = 0


@kernel
def begin_map(local: LocalMap, body: Body, reach: float) -> None:
    """Forget all, for a body at the origin that needs to know free space as far as `reach`."""
    space = local.space
    _begin_trackers(local)
    space.cells[:], space.cell = 0, max(min(reach, body.max_range) / USABLE_CELLS, FINEST_CELL)
    space.left = space.bottom = space.start_x = space.start_y = 0
    space.start_radius, local.surfaces.count, local.surfaces.fresh, local.surfaces.reach = (
        turning_circle(body),
        0,
        0,
        REACH,
    )


@kernel
def in_map(local: LocalMap, pose: Pose) -> Pose:
    """A pose by odometry in the map's frame, which moves along if need be."""
    space, surfaces = local.space, local.surfaces
    dx, dy = follow_body(space, pose.x, pose.y)
    for index in range(surfaces.count if dx or dy else 0):
        surfaces.x[index], surfaces.y[index] = surfaces.x[index] - dx, surfaces.y[index] - dy
    for index in range(local.count):
        lidar = local.lidars[index]
        lidar.eye_x, lidar.eye_y = lidar.eye_x - dx, lidar.eye_y - dy
    return Pose(pose.x - space.left, pose.y - space.bottom, pose.yaw, pose.cos, pose.sin)


@kernel
def doubt_position(local: LocalMap, pose: Pose) -> None:
    """The body may have been moved unawares: surfaces stay, but free space only within its turning circle."""
    here = in_map(local, pose)
    _begin_trackers(local)
    keep_only_near(local.space, here.x, here.y, local.space.start_radius)


@inline
def _restart_if_carried(space: FreeSpace, here: Pose) -> None:
    """The shield keeps the body in free space. One that is wholly outside was put there, as at a start."""
    step = 2 * space.cell
    for dx, dy in ((0.0, 0.0), (step, 0.0), (-step, 0.0), (0.0, step), (0.0, -step)):
        if is_free(space, here.x + dx, here.y + dy):
            return
    space.start_x, space.start_y = here.x, here.y


@inline
def _mark_free(local: LocalMap, lidar: Lidar, eye: Pose) -> None:
    ring, nearest, depth = lidar.ring, local.surfaces.nearest, _INTO_SURFACES * local.space.cell
    reach, sights = window_reach(local) + depth, local.sights
    # Some drivers report what is too near as open space, and a 3D lidar's rays pass over what is low.
    overlooked = lidar.returns.range_min if lidar.returns.is_planar else reach
    for index in range(BINS):
        sight = ring.sight[index] if ring.kind[index] <= OPEN else 0.0
        if ring.kind[index] <= DOUBTFUL and sight >= ring.end[index]:
            sight += depth
        sights[index] = min(sight, nearest[index] if nearest[index] < overlooked else reach)
    for index in range(BINS):
        # A shadow's edge is known only to within a bin.
        sight = min(sights[index], min(sights[index - 1], sights[wrapped(index + 1)]) + depth)
        local.outline_x[index], local.outline_y[index] = from_local(
            eye, sight * COS[index], sight * SIN[index]
        )
    fill_polygon(local.space, local.outline_x, local.outline_y)


@inline
def _doubt_low_shadows(local: LocalMap, lidar: Lidar, eye: Pose) -> None:
    """Rays that passed over a low thing, before any met it, said nothing of its far side."""
    ring, cell = lidar.ring, local.space.cell
    for index in range(BINS):
        if ring.kind[index] <= DOUBTFUL and ring.high[index] < lidar.returns.lidar.z:
            for step in range(2, int(_LOW_THINGS_DEPTH / cell) if ring.end[index] < _LOW_THINGS_REACH else 0):
                distance = ring.end[index] + (step + 0.5) * cell
                forget_cell(local.space, *from_local(eye, distance * COS[index], distance * SIN[index]))


@inline
def _corrected_eye(lidar: Lidar, track: Track, pose: Pose, elapsed: float) -> Pose:
    """The lidar's pose by odometry, corrected by the scan. So is the body's, and its skid."""
    mount, noise = lidar.returns.lidar, lidar.noise.deviation
    eye = likely = Pose(*from_local(pose, mount.x, mount.y), pose.yaw, pose.cos, pose.sin)
    if track.slip + track.yaw_slip >= _LEAST_SLIP:
        slip = track.slip + track.yaw_slip * math.hypot(mount.x, mount.y), track.yaw_slip
        likely = match_scan(lidar.key, lidar.ring, eye, slip, noise)
    better = likely
    if 0 < elapsed < _LONGEST_CHECK:
        better = check_odometry(lidar.key, lidar.ring, likely, elapsed, noise, is_skidding(track))
        note_skid(track, relative(likely, better), (mount.x, mount.y), elapsed)
    if better != eye:
        correct_track(track, eye.x, eye.y, (better.x - eye.x, better.y - eye.y, better.yaw - eye.yaw))
    return better


@kernel
def add_scan(local: LocalMap, index: int, body: Body, track: Track) -> bool:
    """Take in the returns of one of the lidars. False if they show nothing."""
    lidar, local.surfaces.lidar = local.lidars[index], index
    returns, stamp, envelope = lidar.returns, lidar.stamp, envelope_of(body)
    measure_noise(lidar.noise, returns)
    if returns.is_planar:
        mark_own_parts(lidar.own_parts, envelope, local.footprint, lidar.noise.deviation, returns)
    if not returns.count:
        return False
    allow_for_noise(lidar.noise, returns)
    # A sweep cannot end in the future: that driver stamps its last beam.
    duration = returns.time_step * (returns.count - 1)
    stamp -= max(stamp + returns.first_time + max(duration, 0) - track.now.time, 0) if duration else 0
    time = stamp + returns.first_time + duration / 2
    pose = pose_then(track, time)
    build_ring(lidar.ring, returns, track, stamp, pose)
    here, last = in_map(local, pose), pose_at(lidar.eye_x, lidar.eye_y, lidar.eye_yaw)
    _restart_if_carried(local.space, here)
    left, bottom = local.space.left, local.space.bottom
    place = _corrected_eye(lidar, track, pose, time - lidar.tracker.time)
    eye = Pose(place.x - left, place.y - bottom, place.yaw, place.cos, place.sin)
    lidar.eye_x, lidar.eye_y, lidar.eye_yaw = eye.x, eye.y, eye.yaw
    ring, surfaces, motion = lidar.ring, local.surfaces, relative(last if lidar.has_eye else eye, eye)
    lidar.has_eye = True
    doubt_open_beams(ring, returns, surfaces, eye, lidar.noise.deviation)
    update_surfaces(surfaces, ring, returns, lidar.cloud, eye, lidar.noise.deviation)
    if is_dead(lidar.gaps, ring, returns, surfaces):
        return False
    if not returns.marks_open_space:
        judge_gaps(lidar.gaps, ring, returns, surfaces, local.space, envelope, eye)
    track_ring(lidar.tracker, ring, returns, place, time, lidar.noise.deviation)
    renew_key_frame(lidar.key, ring, place, time)
    erase_trails(lidar.tracker, returns, surfaces, left, bottom)
    add_returns(surfaces, ring, eye)
    if not returns.is_planar:
        _doubt_low_shadows(local, lidar, eye)
    add_too_close(lidar.too_close, ring, returns, surfaces, local.space, envelope, eye, motion)
    _mark_free(local, lidar, eye)
    return True
