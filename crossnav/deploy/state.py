"""All that a Navigator holds between steps, as one record that kernels take at no cost."""

from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.local_map import LocalMap
from crossnav.perception.lidar.sector_ranges import SectorRanges
from crossnav.perception.odometry import StampedPose, Track
from crossnav.robot.body import Body
from crossnav.routing.routes import Progress
from crossnav.safety.shield import Shield

OUTCOMES = (
    ("driving", ""),
    ("braking", ""),
    ("arrived", ""),
    ("blocked", "no way to the goal is open; clear one, or send another goal."),
    ("stale", "no current scan has come; check the lidar, and that its stamps are on the clock of now."),
    ("invalid", "the scan has no valid reading; check the lidar and its window."),
    ("invalid", "the goal, twist, pose or time is not a finite number; check its source."),
    ("invalid", "the policy's output is not a number; mend the policy."),
)
"""Each status with its reason."""
DRIVING, BRAKING, ARRIVED, BLOCKED, STALE, BAD_SCAN, BAD_NUMBER, BAD_OUTPUT = range(len(OUTCOMES))
MAX_PATH_POINTS = 32768


class NavigatorState(Record):
    """What a Navigator holds beside its observation and its explorer.

    Attributes:
        goal_distance: To the final goal, along the path if there is one.
        intent: How far the commands since `intent.time` would have moved the body.
        walled_since, walled: Since when the scans have shown no way to the goal, and whether that has held.
        looked_at, looking_until, looking_turn: Where, until when and which way it last turned to look round.
        wary_until: Until when the policy is shown all unknown space, because the shield has held it back.
    """

    body, track, progress, shield, intent = Body(), Track(), Progress(), Shield(), StampedPose()
    goal_tolerance = scan_timeout = goal_distance = goal_bearing = elapsed = 0.0
    walled_since = retry_at = paused_until = idle_since = wary_until = 0.0
    shielded = begun = path_is_new = walled = False
    looked_at, looking_until, looking_turn, previous = StampedPose(), 0.0, 0.0, 0
    local, sectors, path = LocalMap(), SectorRanges(), floats(MAX_PATH_POINTS, 2)
