"""The tracker on a robot's own scans."""

from crossnav.kernels.geometry import FAR, squared_distance_to_segment
from crossnav.kernels.jit import kernel
from crossnav.perception.lidar.returns import DOUBTFUL, OPEN, Returns
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, Ring
from crossnav.perception.lidar.surfaces import FLEETING, Surfaces
from crossnav.perception.tracking.tracker import Tracker, is_under_way, track
from crossnav.perception.tracking.views import MAX_BINS, place_view
from crossnav.robot.motion import Pose, pose_at

_MERGED = BINS // MAX_BINS
_SAME_THING, _OUTLINE, _WIDEST_TRAIL = 0.5, 0.03, 0.55
_NEAR, _LOW = 2.0, 0.05
"""Within the first range, a mistake could cost a collision, so a thing is mapped until it has walked."""


@kernel
def track_ring(tracker: Tracker, ring: Ring, returns: Returns, eye: Pose, time: float, noise: float) -> None:
    """Track a scan from `eye`, and mark the ring's bins that show what moves."""
    view = tracker.latest
    place_view(view, pose_at(eye.x, eye.y, eye.yaw + _MERGED / 2 * BIN_ANGLE), time)
    for index in range(MAX_BINS):
        nearest = free = FAR
        for fine in range(_MERGED * index, _MERGED * (index + 1)):
            nearest = min(nearest, ring.end[fine] if ring.kind[fine] <= DOUBTFUL else FAR)
            free = min(free, ring.sight[fine] if ring.kind[fine] <= OPEN else 0.0)
        view.ranges[index], view.free[index] = nearest, free
    track(tracker, noise)
    for fine in range(BINS):
        index, ring.moves[fine] = fine // _MERGED, False
        if is_under_way(tracker, index) and ring.end[fine] - view.ranges[index] < _SAME_THING:
            # The visible part of a low thing slides away as it sinks under a 3D lidar's view.
            is_tall = returns.is_planar or ring.high[fine] > returns.lidar.z - _LOW
            has_walked = tracker.tracks[tracker.labels[index]].has_walked
            ring.moves[fine] = is_tall and (has_walked or ring.end[fine] > _NEAR)


@kernel
def erase_trails(tracker: Tracker, returns: Returns, surfaces: Surfaces, left: float, bottom: float) -> None:
    """Forget the points that things left before they were known to move. The surfaces' origin is given.

    A 3D lidar's own rays clear them. What lies under the least range stays.
    """
    eye_x, eye_y = tracker.latest.x - left, tracker.latest.y - bottom
    for index in range(tracker.count if tracker.moving and returns.is_planar else 0):
        own = tracker.tracks[index]
        x0, y0, x1, y1 = own.rest_x - left, own.rest_y - bottom, own.x - left, own.y - bottom
        is_sure = own.has_walked or (x1 - eye_x) ** 2 + (y1 - eye_y) ** 2 > (_NEAR + own.radius) ** 2
        if not (own.is_moving and own.is_under_way and own.has_trail and is_sure):
            continue
        own.has_trail, reach = not own.has_walked, min(own.radius, _WIDEST_TRAIL) + _OUTLINE
        for point in range(surfaces.count):
            x, y = surfaces.x[point], surfaces.y[point]
            is_in_sight = (x - eye_x) ** 2 + (y - eye_y) ** 2 > (returns.range_min + _LOW) ** 2
            if is_in_sight and squared_distance_to_segment(x, y, x0, y0, x1, y1) < reach * reach:
                surfaces.x[point], surfaces.misses[point] = FAR, FLEETING
