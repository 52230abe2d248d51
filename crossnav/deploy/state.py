"""All that a Navigator holds between steps, as one record that kernels take at no cost."""

import numpy as np

from crossnav.kernels.lanes import LANES
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.local_map import LocalMap
from crossnav.perception.lidar.sector_ranges import SectorRanges
from crossnav.perception.odometry import StampedPose, Track
from crossnav.perception.points import SECTORS, Points
from crossnav.robot.body import Body
from crossnav.routing.manoeuvres import Manoeuvre
from crossnav.routing.paths import Path
from crossnav.safety.shield import Shield

OUTCOMES = (
    ("driving", ""),
    ("braking", ""),
    ("arrived", ""),
    ("blocked", "the scans show no way to the goal; clear one, or send another goal."),
    ("blocked", "something closes the path and there is no way round it; clear it, or send another path."),
    ("blocked", "something stands on the goal; clear it, move the goal or widen goal_tolerance."),
    ("blocked", "the body has found no motion that gets it nearer; make room round it, or move the goal."),
    ("blocked", "it is waiting for what moves or stands in its way."),
    ("stale", "no current scan has come; check the lidar, and that its stamps are on the clock of now."),
    ("invalid", "the scan has no valid reading; check the lidar and its window."),
    ("invalid", "the goal, twist, pose or time is not a finite number; check its source."),
    ("invalid", "the policy's output is not a number; mend the policy."),
)
"""Each status with its reason."""
DRIVING, BRAKING, ARRIVED, NO_WAY, PATH_CLOSED, GOAL_OCCUPIED, STUCK, WAITING = range(8)
STALE, BAD_SCAN, BAD_NUMBER, BAD_OUTPUT = range(8, len(OUTCOMES))


class Surroundings(Record):
    """This step's scan: `bounds` are all that the policy sees, and `standing` the obstacles among them.

    `ranges` and `directions` give each sector's nearest return. Near the goal, `at_goal` has the nearest
    surfaces as they would be seen from there, so that it includes remembered ones that are hidden now.
    """

    bounds, standing, at_goal = Points(), Points(), Points()
    ranges, directions = floats(SECTORS), floats(2, SECTORS)
    goal_ranges, goal_directions = floats(SECTORS), floats(2, SECTORS)


class Band(Record):
    """The route ahead in the body's frame, and each node's distance from the `nearest` point."""

    x = y = nearest = floats(LANES + 2)
    spacing, is_followed = 0.0, False


class Detour(Record):
    """The stretch of the path from `begin` to `end` is closed. What lies before `skipped` is out of reach.

    The closure `is_final` once the body has come to one that lasts to the path's end.
    """

    begin = end = skipped = 0.0
    is_on_path = is_final = False


class Arrival(Record):
    """The last metres.

    Attributes:
        shift_x, shift_y, shift_yaw: From the goal to the pose aimed at, where the body does not fit on it.
        occupied_for: For how many seconds no pose within the tolerances has fitted.
        is_placed: Only the final turn is left.
        is_done: The body is within the tolerances, and is to stop.
    """

    shift_x = shift_y = shift_yaw = occupied_for = 0.0
    is_placed = is_done = False


class Recovery(Record):
    """The watch on progress, and the manoeuvre under way, whose frame is `origin`.

    Attributes:
        best, mapped: The least way to go lately, and the map's size when that last rose.
        stalled_for, refused_for: Seconds without progress, and for which the shield has held the body.
        attempts, attempted_at: The manoeuvres since there was last real progress, and the way to go then.
        nearest, wandered: The nearest that the goal has been, and the metres driven since.
        resting_until: Until when the body stands, having tried all that it can.
    """

    plan, origin = Manoeuvre(), StampedPose()
    phase = leg = attempts = mapped = 0
    best = stalled_for = refused_for = attempted_at = resting_until = rest = nearest = wandered = 0.0


class Waiting(Record):
    """With no way on since `since`, the body goes back to (`x`, `y`), which is `nearest` from the goal."""

    since = x = y = nearest = retry_at = patience = 0.0
    is_walled = is_returning = has_returned = False


class Traction(Record):
    """The base turns `gain` times as fast as it is told, and slides beyond a sideways acceleration of `grip`.

    Attributes:
        sent, expected: The last yaw rate that went out, and where a true base would have got to.
        told, turned: The sums of the least-squares fit of the gain.
        pivot, spun, slid: How far ahead of the origin it turns about, and the sums of that fit.
    """

    gain = grip = sent = expected = told = turned = pivot = spun = slid = 0.0
    has_slid = False


class NavigatorState(Record):
    """What a Navigator holds beside its observation and its explorer.

    Attributes:
        limited: The body, with its speeds under `speed_limit`.
        goal, goal_distance: The goal by odometry, and the way to it, along the path if there is one.
        steers, steering: Whether a twist of the Navigator's own replaces the policy's, and that twist.
        hold: The status for which the body is to stop, or DRIVING.
        sent: The last command.
        policy_until: Until when the policy drives, even on a free path.
        looked_at, looking_until, looking_turn: Where, until when and which way it last turned to look round.
        wary_until: Until when the policy is shown all unknown space, because the shield has held it back.
    """

    body, limited, track, shield, goal = Body(), Body(), Track(), Shield(), StampedPose()
    goal_tolerance = heading_tolerance = scan_timeout = speed_limit = 0.0
    goal_distance = goal_bearing = elapsed = 0.0
    idle_since = wary_until = policy_until = 0.0
    shielded = begun = steers = False
    steering, sent, hold = np.zeros(3), np.zeros(3), 0
    looked_at, looking_until, looking_turn, previous = StampedPose(), 0.0, 0.0, 0
    local, sectors, around, path = LocalMap(), SectorRanges(), Surroundings(), Path()
    detour, arrival, recovery, waiting = Detour(), Arrival(), Recovery(), Waiting()
    traction, band = Traction(), Band()
