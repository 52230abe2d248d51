"""The library of normalized twists that policies choose from. Its order is fixed."""

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, load, where
from crossnav.robot.body import Body, as_bodies
from crossnav.robot.motion import Twist

_STRAIGHT = [
    (0, 0, 0),
    (1, 0, 0),
    (0.6, 0, 0),
    (0.25, 0, 0),
    (0.08, 0, 0),
    (-0.08, 0, 0),
    (-0.2, 0, 0),
    (-0.6, 0, 0),
]
_LEFTWARD = [
    *[(1, 0, turn) for turn in (0.1, 0.3, 0.6, 1)],
    *[(0.6, 0, turn) for turn in (0.15, 0.5, 1)],
    *[(0.25, 0, turn) for turn in (0.1, 0.4, 1)],
    (0.08, 0, 0.04),
    *[(0, 0, turn) for turn in (0.1, 0.4, 1)],
    (-0.2, 0, 0.3),
    (0, 0.3, 0),
    (0, 1, 0),
    (0.6, 0.6, 0),
]
PRIMITIVES = np.array(
    _STRAIGHT + [(vx, side * vy, side * turn) for vx, vy, turn in _LEFTWARD for side in (1, -1)], np.float32
)
"""(K, 3): stop, four speeds ahead and three in reverse, then left and right pairs."""
PRIMITIVES.flags.writeable = False
COUNT = len(PRIMITIVES)
STOP = 0
MIRRORED = np.array([k if k < len(_STRAIGHT) else k ^ 1 for k in range(COUNT)])
"""The primitive that each one becomes when left and right are swapped."""

PRIMITIVE_TIME, POSES = 0.6, 6
"""Tp, for which a plan holds its first primitive, and M, the poses compared or checked in that time."""
PADDED = -(-COUNT // LANES) * LANES
"""COUNT, rounded up to whole lanes with stops."""
_VX, _VY, _YAW_RATE = (np.pad(column, (0, PADDED - COUNT)) for column in PRIMITIVES.T)


@inline
def scale(body: Body, normalized: Twist) -> Twist:
    """u(c): a twist in [-1, 1]^3 times the body's limits."""
    forward = normalized.vx * where(normalized.vx < 0, body.max_reverse, body.max_vx)
    return Twist(forward, normalized.vy * body.max_vy, normalized.yaw_rate * body.max_yaw_rate)


@inline
def normalized_primitive(index: int) -> Twist:
    return Twist(np.float64(_VX[index]), np.float64(_VY[index]), np.float64(_YAW_RATE[index]))


@inline
def normalized_lanes(first: int) -> Twist:
    """Sixteen primitives, from `first` on."""
    return Twist(load(_VX, first), load(_VY, first), load(_YAW_RATE, first))


@inline
def is_distinct(body: Body, normalized: Twist) -> Lanes:
    """False where the body lacks the sidestep or the reverse that sets a primitive apart."""
    sideways = abs(normalized.vy) <= where(body.max_vy > 0, 1, 0)
    return sideways & (normalized.vx >= where(body.max_reverse > 0, -1, 0))


@inline
def twist_distance(body: Body, a: Twist, b: Twist) -> float:
    """The squared difference of two twists, in shares of the body's limits."""
    return (
        ((a.vx - b.vx) / body.max_vx) ** 2
        + ((a.vy - b.vy) / max(body.max_vy, 1e-3)) ** 2
        + ((a.yaw_rate - b.yaw_rate) / body.max_yaw_rate) ** 2
    )


@kernel
def nearest_primitive(body: Body, vx: float, vy: float, yaw_rate: float) -> int:
    """The distinct primitive nearest to a twist, in shares of the body's limits."""
    best, best_distance = STOP, FAR
    for index in range(COUNT):
        normalized = normalized_primitive(index)
        distance = twist_distance(
            body, scale(body, normalized), Twist(np.float64(vx), np.float64(vy), np.float64(yaw_rate))
        )
        if distance < best_distance and is_distinct(body, normalized):
            best, best_distance = index, distance
    return best


@kernel
def _scale_all(bodies: np.ndarray, normalized: np.ndarray, twists: np.ndarray) -> None:
    for row in range(len(twists)):
        twist = scale(bodies[row], Twist(normalized[row, 0], normalized[row, 1], normalized[row, 2]))
        twists[row, 0], twists[row, 1], twists[row, 2] = twist.vx, twist.vy, twist.yaw_rate


def scale_twists(descriptors: np.ndarray, normalized: np.ndarray) -> np.ndarray:
    """`scale` for Python: descriptor vectors, (22,) or (n, 22), and twists, (3,) or (n, 3)."""
    rows = np.array(normalized, np.float64).reshape(-1, 3)
    twists = np.empty_like(rows)
    _scale_all(np.resize(as_bodies(descriptors), len(rows)), rows, twists)
    return twists.reshape(np.shape(normalized))
