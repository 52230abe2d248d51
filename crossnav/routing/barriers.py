"""Corrections to the map built from scans: gaps that the body failed to pass, and what may have left."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import kernel
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.robot.motion import Pose, to_local
from crossnav.routing.explorer import Explorer, ObstacleMap, plan_afresh

_BEYOND_BODY, _BEFORE_GOAL = 0.45, 0.45
_WIDENED, _BEHIND, _NEAR = 0.12, 0.3, 2.0


@kernel
def _room_at(known: ObstacleMap, x: float, y: float) -> float:
    least = FAR
    for index in range(known.count):
        least = min(least, (known.x[index] - x) ** 2 + (known.y[index] - y) ** 2)
    return math.sqrt(least)


@kernel
def bar_route(explorer: Explorer, reach: float) -> bool:
    """Close the route at its tightest place within `reach`. False if there is no such place."""
    known = explorer.obstacle_map[0]
    progress, least = known.progress, FAR
    if not progress.count or known.blocked or known.barred == len(known.barriers):
        return False
    barrier = known.barriers[known.barred]
    last = min(
        progress.index + int(reach / progress.spacing), progress.count - int(_BEFORE_GOAL / progress.spacing)
    )
    for index in range(progress.index + int(_BEYOND_BODY / progress.spacing), last):
        x, y = np.float64(explorer.route[index, 0]), np.float64(explorer.route[index, 1])
        room = _room_at(known, x, y)
        if room < least:
            barrier[0], barrier[1], barrier[2], least = x, y, room, room
    if least < FAR:
        known.barred += 1
        plan_afresh(known)
    return least < FAR


@kernel
def lift_opened_barriers(known: ObstacleMap, now: float) -> None:
    for index in range(known.barred - 1 if known.mapped == now else -1, -1, -1):
        barrier = known.barriers[index]
        if _room_at(known, barrier[0], barrier[1]) > barrier[2] + _WIDENED:
            known.barred -= 1
            for column in range(3):
                barrier[column] = known.barriers[known.barred, column]


@kernel
def forget_hidden(known: ObstacleMap, odometry: Pose, ranges: np.ndarray, reach: float) -> None:
    """Lift the barriers, and within `reach` of the target keep only points that lie on a surface in view."""
    sectors, kept = len(ranges), 0
    for index in range(known.count):
        x, y = to_local(odometry, known.x[index] + known.anchor_x, known.y[index] + known.anchor_y)
        sector = sector_at(sector_position(x, y, sectors), sectors)
        around = ranges[sector - 1], ranges[sector], ranges[sector + 1 - sectors]
        known.x[kept], known.y[kept] = known.x[index], known.y[index]
        is_far = math.hypot(known.x[index] - known.target_x, known.y[index] - known.target_y) > reach
        distance = math.sqrt(x * x + y * y)
        # Along a far wall that is seen at a glancing angle, an open door looks like a shut one.
        is_plain = distance < _NEAR or max(around) - min(around) < 2 * _BEHIND
        kept += is_far or (is_plain and min(around) - _BEHIND < distance < max(around) + _BEHIND)
    known.count, known.stamped, known.barred = kept, 0, 0
    plan_afresh(known)
