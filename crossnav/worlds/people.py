"""People who pace back and forth across a route, and turn back before they walk into the robot."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, lowest
from crossnav.kernels.records import floats
from crossnav.robot.envelope import Envelope, capsule_clearance, point_clearance
from crossnav.robot.motion import Pose, to_local
from crossnav.routing.fields import Field, cell_at
from crossnav.worlds.obstacles import Bundle, bundle_in_frame

MAX_PEOPLE = LANES
RADIUS = 0.22
SPEEDS = (0.4, 1.2)
_PERSONAL_SPACE = 0.15
_MAX_BEAT = 4.0


class Crowd(Bundle):
    """Discs, with each one's velocity and the seconds to either end of its beat."""

    vx = vy = ahead = behind = floats(LANES)
    count = 0


@inline
def _free_run(field: Field, x: float, y: float, cos: float, sin: float) -> float:
    run = 0.0
    while (
        run < _MAX_BEAT
        and field.values[cell_at(field, x + (run + 0.1) * cos, y + (run + 0.1) * sin)] > RADIUS + 0.05
    ):
        run += 0.1
    return run


@kernel
def place_people(
    crowd: Crowd, field: Field, route: np.ndarray, clearance: float, draws: np.ndarray, count: int
) -> None:
    """Put up to `count` people on beats through a route, clear of its start. `draws` is (n, 4) in [0, 1)."""
    crowd.x0[:] = crowd.y0[:] = crowd.x1[:] = crowd.y1[:] = FAR
    crowd.radius[:], crowd.count = 0, 0
    for draw in range(len(draws)):
        point, heading = int(draws[draw, 0] * len(route)), 2 * math.pi * draws[draw, 1]
        x, y = np.float64(route[point, 0]), np.float64(route[point, 1])
        cos, sin = math.cos(heading), math.sin(heading)
        ahead, behind = _free_run(field, x, y, cos, sin), _free_run(field, x, y, -cos, -sin)
        shift = draws[draw, 2] * (ahead + behind) - behind
        x, y = x + shift * cos, y + shift * sin
        is_clear = math.hypot(x - route[0, 0], y - route[0, 1]) > clearance + RADIUS + 0.5
        if crowd.count < count and ahead + behind > 1.5 and is_clear:
            person, speed = crowd.count, SPEEDS[0] + draws[draw, 3] * (SPEEDS[1] - SPEEDS[0])
            crowd.x0[person] = crowd.x1[person] = x
            crowd.y0[person] = crowd.y1[person] = y
            crowd.radius[person], crowd.vx[person], crowd.vy[person] = RADIUS, speed * cos, speed * sin
            crowd.ahead[person], crowd.behind[person] = (ahead - shift) / speed, (behind + shift) / speed
            crowd.count += 1


@inline
def _gap(envelope: Envelope, pose: Pose, x: float, y: float) -> float:
    local_x, local_y = to_local(pose, x, y)
    return point_clearance(envelope, local_x, local_y) - RADIUS


@kernel
def walk(crowd: Crowd, envelope: Envelope, pose: Pose, duration: float) -> None:
    for person in range(crowd.count):
        x, y = crowd.x0[person] + crowd.vx[person] * duration, crowd.y0[person] + crowd.vy[person] * duration
        least_gap = min(_PERSONAL_SPACE, _gap(envelope, pose, crowd.x0[person], crowd.y0[person]))
        if crowd.ahead[person] < duration or _gap(envelope, pose, x, y) < least_gap:
            crowd.vx[person], crowd.vy[person] = -crowd.vx[person], -crowd.vy[person]
            crowd.ahead[person], crowd.behind[person] = crowd.behind[person], crowd.ahead[person]
            continue
        crowd.x0[person] = crowd.x1[person] = x
        crowd.y0[person] = crowd.y1[person] = y
        crowd.ahead[person] -= duration
        crowd.behind[person] += duration


@inline
def crowd_clearance(crowd: Crowd, envelope: Envelope, pose: Pose) -> float:
    x0, y0, x1, y1, radius = bundle_in_frame(crowd, 0, pose)
    return np.float64(lowest(capsule_clearance(envelope, x0, y0, x1, y1, radius)))
