"""The tracker on a robot's own scans."""

from crossnav.kernels.geometry import FAR, squared_distance_to_segment
from crossnav.kernels.jit import kernel
from crossnav.perception.lidar.returns import DOUBTFUL, OPEN
from crossnav.perception.lidar.ring import BIN_ANGLE, BINS, Ring
from crossnav.perception.lidar.surfaces import FLEETING, Surfaces
from crossnav.perception.tracking.tracker import Tracker, is_under_way, track
from crossnav.perception.tracking.views import MAX_BINS, place_view
from crossnav.robot.motion import Pose, pose_at

_MERGED = BINS // MAX_BINS
_SAME_THING, _OUTLINE, _WIDEST_TRAIL = 0.5, 0.03, 0.55


@kernel
def track_ring(tracker: Tracker, ring: Ring, eye: Pose, time: float, noise: float) -> None:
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
        index = fine // _MERGED
        ring.moves[fine] = is_under_way(tracker, index) and ring.end[fine] - view.ranges[index] < _SAME_THING


@kernel
def erase_trails(tracker: Tracker, surfaces: Surfaces, left: float, bottom: float) -> None:
    """Forget the points that things left before they were known to move. The surfaces' origin is given."""
    for index in range(tracker.count if tracker.moving else 0):
        own = tracker.tracks[index]
        if not (own.is_moving and own.is_under_way and own.has_trail):
            continue
        x0, y0, x1, y1 = own.rest_x - left, own.rest_y - bottom, own.x - left, own.y - bottom
        own.has_trail, reach = False, min(own.radius, _WIDEST_TRAIL) + _OUTLINE
        for point in range(surfaces.count):
            if (
                squared_distance_to_segment(surfaces.x[point], surfaces.y[point], x0, y0, x1, y1)
                < reach * reach
            ):
                surfaces.x[point], surfaces.misses[point] = FAR, FLEETING
