"""All that a Navigator holds between steps, as one record that kernels take at no cost."""

import numpy as np

from crossnav.perception.binning import BINS
from crossnav.perception.clouds import CLOUD
from crossnav.perception.memory import VERTEX, VIEW
from crossnav.perception.odometry import STAMPED, TRACK
from crossnav.perception.returns import RETURNS
from crossnav.robot.body import BODY
from crossnav.routing.routes import PROGRESS
from crossnav.safety.shield import SHIELD

STATUSES = ("driving", "braking", "arrived", "blocked", "stale", "invalid")
DRIVING, BRAKING, ARRIVED, BLOCKED, STALE, INVALID = range(len(STATUSES))
MAX_PATH_POINTS = 32768

_SETTINGS = ("goal_tolerance", "scan_timeout")
_TIMES = ("scan_arrival", "walled_since", "retry_at", "paused_until", "idle_since")
_FLAGS = ("shielded", "begun", "has_scan", "scan_valid", "scan_fresh", "path_is_new", "walled")


def state_dtype(beams: int) -> np.dtype:
    """The state of a Navigator whose observations have this many ranges.

    Fields:
        scan_pose: The last scan's stamp, and the pose then. `scan_arrival` is when that stamp first came.
        looked: The pose at the shield's last look.
        goal_distance: To the final goal, along the path if there is one.
        intent: How far the commands since `intent.time` would have moved the body.
        walled_since, walled: Since when the scans have shown no way to the goal, and whether that has held.
    """
    return np.dtype(
        [("body", BODY), ("track", TRACK), ("lidar", VIEW), ("progress", PROGRESS)]
        + [(name, STAMPED) for name in ("scan_pose", "looked", "intent")]
        + [(name, float) for name in (*_SETTINGS, *_TIMES, "goal_distance", "elapsed")]
        + [(name, bool) for name in _FLAGS]
        + [("previous", np.int64, (1,)), ("goal", np.float32, (1, 2)), ("twist", np.float32, (1, 3))]
        + [("ranges", np.float32, (1, beams)), ("seen", np.float32, beams), ("heights", np.float32, beams)]
        + [("directions", np.float32, (2, beams)), ("shield", SHIELD), ("cloud", CLOUD)]
        + [("outline", VERTEX, (2, beams)), ("returns", RETURNS), ("bins", BINS)]
        + [("path", np.float32, (MAX_PATH_POINTS, 2))],
        align=True,
    )
