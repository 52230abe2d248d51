"""What a robot's lidar has shown of its surroundings: the surfaces, and the space known to be free."""

import math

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
from crossnav.perception.lidar.matching import match_scan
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
from crossnav.perception.lidar.too_close import TooClose, add_too_close
from crossnav.perception.memory import turning_circle
from crossnav.perception.odometry import Track, correct_track, pose_then, relative
from crossnav.perception.tracking.tracker import Tracker, begin_tracker
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.robot.footprint import Footprint
from crossnav.robot.motion import Pose, from_local, pose_at

FINEST_CELL = 0.025
_LEAST_SLIP = 1e-3
_LOW_THINGS_DEPTH, _LOW_THINGS_REACH = 0.35, 2.5
_INTO_SURFACES = 1.5
"""Free space is marked this many cells into a surface, so that only its exact points bound the body."""


class LocalMap(Record):
    """`eye` is the lidar's place and the body's yaw when the `ring` was taken, in the free space's frame."""

    surfaces, space, ring, footprint = Surfaces(), FreeSpace(), Ring(), Footprint()
    returns, cloud, noise, own_parts = Returns(), CloudWork(), Noise(), OwnParts()
    eye_x = eye_y = eye_yaw = 0.0
    gaps, too_close, tracker, has_eye = Gaps(), TooClose(), Tracker(), False
    sights = outline_x = outline_y = floats(BINS)


def forget_lidar(local: LocalMap) -> None:
    """Forget what has been learned of the lidar and its driver."""
    local["gaps"], local["too_close"] = Gaps.array()[0], TooClose.array()[0]
    local["has_eye"] = local["returns"]["marks_open_space"] = local["own_parts"]["count"] = 0
    local["cloud"]["ground"]["noise"] = 0
    local["cloud"]["image"]["spread"] = local["cloud"]["inside"] = local["cloud"]["outside"] = 0
    local["noise"]["deviation"] = local["noise"]["offsets"] = local["noise"]["turn"] = 0


@inline
def window_reach(local: LocalMap) -> float:
    return USABLE_CELLS * local.space.cell


@kernel
def begin_map(local: LocalMap, body: Body, reach: float) -> None:
    """Forget all, for a body at the origin that needs to know free space as far as `reach`."""
    space = local.space
    begin_tracker(local.tracker, BINS)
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
    local.eye_x, local.eye_y = local.eye_x - dx, local.eye_y - dy
    return Pose(pose.x - space.left, pose.y - space.bottom, pose.yaw, pose.cos, pose.sin)


@kernel
def doubt_position(local: LocalMap, pose: Pose) -> None:
    """The body may have been moved unawares: surfaces stay, but free space only within its turning circle."""
    here = in_map(local, pose)
    begin_tracker(local.tracker, BINS)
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
def _mark_free(local: LocalMap, eye: Pose) -> None:
    ring, nearest, depth = local.ring, local.surfaces.nearest, _INTO_SURFACES * local.space.cell
    reach, sights = window_reach(local) + depth, local.sights
    # Some drivers report what is too near as open space, and a 3D lidar's rays pass over what is low.
    overlooked = local.returns.range_min if local.returns.is_planar else reach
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
def _doubt_low_shadows(local: LocalMap, eye: Pose) -> None:
    """Rays that passed over a low thing, before any met it, said nothing of its far side."""
    ring, cell = local.ring, local.space.cell
    for index in range(BINS):
        if ring.kind[index] <= DOUBTFUL and ring.high[index] < local.returns.lidar.z:
            for step in range(2, int(_LOW_THINGS_DEPTH / cell) if ring.end[index] < _LOW_THINGS_REACH else 0):
                distance = ring.end[index] + (step + 0.5) * cell
                forget_cell(local.space, *from_local(eye, distance * COS[index], distance * SIN[index]))


@inline
def _corrected_eye(local: LocalMap, track: Track, here: Pose) -> Pose:
    """The lidar's pose. Where the body's was only integrated from twists, the scan corrects both."""
    space, lidar = local.space, local.returns.lidar
    eye = Pose(*from_local(here, lidar.x, lidar.y), here.yaw, here.cos, here.sin)
    if track.slip + track.yaw_slip < _LEAST_SLIP:
        return eye
    slip = track.slip + track.yaw_slip * math.hypot(lidar.x, lidar.y), track.yaw_slip
    better = match_scan(local.surfaces, local.ring, eye, slip, local.noise.deviation)
    correct_track(
        track,
        eye.x + space.left,
        eye.y + space.bottom,
        (better.x - eye.x, better.y - eye.y, better.yaw - eye.yaw),
    )
    return better


@kernel
def add_scan(local: LocalMap, body: Body, track: Track, stamp: float) -> bool:
    """Take in `local.returns`, whose first beam was taken at `stamp`. False if they show nothing."""
    returns, envelope = local.returns, envelope_of(body)
    measure_noise(local.noise, returns)
    if returns.is_planar:
        mark_own_parts(local.own_parts, envelope, local.footprint, local.noise.deviation, returns)
    if not returns.count:
        return False
    allow_for_noise(local.noise, returns)
    # A sweep cannot end in the future: that driver stamps its last beam.
    duration = returns.time_step * (returns.count - 1)
    stamp -= max(stamp + returns.first_time + max(duration, 0) - track.now.time, 0) if duration else 0
    time = stamp + returns.first_time + duration / 2
    pose = pose_then(track, time)
    build_ring(local.ring, returns, track, stamp, pose)
    here, last = in_map(local, pose), pose_at(local.eye_x, local.eye_y, local.eye_yaw)
    _restart_if_carried(local.space, here)
    eye = _corrected_eye(local, track, here)
    local.eye_x, local.eye_y, local.eye_yaw = eye.x, eye.y, eye.yaw
    ring, surfaces, motion = local.ring, local.surfaces, relative(last if local.has_eye else eye, eye)
    local.has_eye = True
    update_surfaces(surfaces, ring, returns, local.cloud, eye, local.noise.deviation)
    if is_dead(local.gaps, ring, returns, surfaces):
        return False
    if not returns.marks_open_space:
        judge_gaps(local.gaps, ring, returns, surfaces, local.space, envelope, eye)
    left, bottom = local.space.left, local.space.bottom
    track_ring(
        local.tracker,
        ring,
        Pose(eye.x + left, eye.y + bottom, eye.yaw, eye.cos, eye.sin),
        time,
        local.noise.deviation,
    )
    erase_trails(local.tracker, surfaces, left, bottom)
    add_returns(surfaces, ring, eye)
    if not returns.is_planar:
        _doubt_low_shadows(local, eye)
    add_too_close(local.too_close, ring, returns, surfaces, local.space, envelope, eye, motion)
    _mark_free(local, eye)
    return True
