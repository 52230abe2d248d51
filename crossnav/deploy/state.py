"""All that a Navigator holds between steps, as one record that kernels take at no cost."""

from crossnav.kernels.records import Record, floats
from crossnav.perception.binning import Bins
from crossnav.perception.clouds import CloudBins
from crossnav.perception.memory import LidarView
from crossnav.perception.odometry import StampedPose, Track
from crossnav.perception.outline import Vertex
from crossnav.perception.points import SECTORS
from crossnav.perception.returns import Returns
from crossnav.perception.sectors import directions
from crossnav.robot.body import Body
from crossnav.routing.routes import Progress
from crossnav.safety.shield import Shield

STATUSES = ("driving", "braking", "arrived", "blocked", "stale", "invalid")
DRIVING, BRAKING, ARRIVED, BLOCKED, STALE, INVALID = range(len(STATUSES))
MAX_PATH_POINTS = 32768


class NavigatorState(Record):
    """What a Navigator holds beside its observation and its explorer.

    Attributes:
        scan_pose: The last scan's stamp, and the pose then. `scan_arrival` is when that stamp first came.
        looked: The pose at the shield's last look.
        goal_distance: To the final goal, along the path if there is one.
        intent: How far the commands since `intent.time` would have moved the body.
        walled_since, walled: Since when the scans have shown no way to the goal, and whether that has held.
    """

    body, track, lidar, progress, shield = Body(), Track(), LidarView(), Progress(), Shield()
    scan_pose = looked = intent = StampedPose()
    goal_tolerance = scan_timeout = goal_distance = elapsed = 0.0
    scan_arrival = walled_since = retry_at = paused_until = idle_since = 0.0
    shielded = begun = has_scan = scan_valid = scan_fresh = path_is_new = walled = False
    previous = 0
    seen = heights = floats(SECTORS)
    directions, outline = directions(SECTORS), Vertex.array((2, SECTORS))
    cloud, returns, bins, path = CloudBins(), Returns(), Bins(), floats(MAX_PATH_POINTS, 2)
