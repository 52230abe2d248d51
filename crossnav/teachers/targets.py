"""What a student learns from a plan: each primitive's discrepancy D from it."""

import numpy as np

from crossnav.kernels.jit import allocating_kernel
from crossnav.kernels.lanes import LANES, splat, store
from crossnav.robot.motion import advance, origin_lanes, tick_of, twist_lanes
from crossnav.robot.primitives import (
    COUNT,
    PADDED,
    POSES,
    PRIMITIVE_TIME,
    is_distinct,
    normalized_lanes,
    normalized_primitive,
    scale,
)


@allocating_kernel
def discrepancies(bodies: np.ndarray, twists: np.ndarray, commands: np.ndarray) -> np.ndarray:
    """D, (n, COUNT): each primitive's poses against those of a normalized command, from the same twist."""
    result = np.empty((len(bodies), PADDED), np.float32)
    for row in range(len(bodies)):
        body, tick = bodies[row], tick_of(bodies[row], PRIMITIVE_TIME / POSES)
        wanted = scale(body, twist_lanes(commands[row, 0], commands[row, 1], commands[row, 2]))
        for first in range(0, PADDED, LANES):
            pose = planned = origin_lanes()
            twist = planned_twist = twist_lanes(twists[row, 0], twists[row, 1], twists[row, 2])
            command, total = scale(body, normalized_lanes(first)), splat(0)
            for _ in range(POSES):
                pose, twist = advance(pose, twist, command, tick)
                planned, planned_twist = advance(planned, planned_twist, wanted, tick)
                dx = (pose.x - planned.x) / (body.front + body.rear)
                dy = (pose.y - planned.y) / (2 * body.half_width)
                dyaw = (pose.yaw - planned.yaw) / (body.max_yaw_rate * PRIMITIVE_TIME)
                total += dx * dx + dy * dy + dyaw * dyaw
            store(result[row], first, total / POSES)
    return result[:, :COUNT]


@allocating_kernel
def distinct_primitives(bodies: np.ndarray) -> np.ndarray:
    """(n, COUNT) bool: the primitives that each body can tell apart from all earlier ones."""
    result = np.empty((len(bodies), COUNT), np.bool_)
    for row in range(len(bodies)):
        for index in range(COUNT):
            result[row, index] = is_distinct(bodies[row], normalized_primitive(index))
    return result
