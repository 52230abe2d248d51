"""Action masks: the primitives after which the body can still brake to rest."""

import numpy as np

from crossnav.kernels.jit import kernel
from crossnav.kernels.lanes import LANES, store, where
from crossnav.perception.observation import Observation, ObservationArrays, like
from crossnav.perception.points import PreparedScan, prepare_scan
from crossnav.robot.envelope import envelope_of
from crossnav.robot.motion import Twist, stopping_time, tick_of
from crossnav.robot.primitives import COUNT, PADDED, STOP, is_distinct, normalized_lanes, scale
from crossnav.teachers.collision import REACTION_TIME, CollisionCheck, braking_slack, clearance_and_keep


def action_masks(observation: Observation) -> np.ndarray:
    """(COUNT,) or (n, COUNT) bool. Everything is taken to stand still, and stop is always allowed.

    Primitives that need a sidestep or a reverse that the body lacks are masked too.
    """
    rows = ObservationArrays.of(observation)
    slacks = np.empty((len(rows.bodies), PADDED), np.float32)
    _write_slacks(rows, np.zeros(1, PreparedScan.dtype), slacks)
    slacks[:, STOP] = 0
    return like(observation, slacks[:, :COUNT] >= 0)


@kernel
def _write_slacks(rows: ObservationArrays, scans: np.ndarray, slacks: np.ndarray) -> None:
    for row in range(len(slacks)):
        body, scan, twist = rows.bodies[row], scans[0], rows.twists[row]
        envelope, tick = envelope_of(body), tick_of(body, REACTION_TIME)
        seconds = stopping_time(body, Twist(twist[0], twist[1], twist[2])) + 2 * REACTION_TIME
        reach = envelope.turning_radius + body.margin + seconds * (body.max_vx + body.max_vy)
        prepare_scan(rows.ranges[row], body.max_range, reach, scan.ranges, scan.points)
        keep = clearance_and_keep(envelope, scan.points, body.margin)[1]
        check = CollisionCheck(envelope, keep, 0.0, keep / 2)
        for first in range(0, PADDED, LANES):
            normalized = normalized_lanes(first)
            slack = braking_slack(body, check, scan.points, twist, scale(body, normalized), tick)
            store(slacks[row], first, where(is_distinct(body, normalized), slack, -1))
