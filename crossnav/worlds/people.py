"""The discs that move, and the simplest people: who pace across a route, and turn back from the robot."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, load, lowest, minimum, splat
from crossnav.kernels.records import floats
from crossnav.robot.envelope import Envelope, point_clearance
from crossnav.robot.motion import Pose, Twist, to_local
from crossnav.routing.fields import Field, cell_at
from crossnav.worlds.obstacles import Bundle

MAX_PEOPLE, MAX_DISCS = LANES, 4 * LANES
"""The most people who pace, and the most moving things of any kind."""
DRIVING_SPEED = 0.1
"""A body drives into what its point of contact approaches faster than this."""
RADIUS = 0.22
SPEEDS = (0.4, 1.2)
_PERSONAL_SPACE = 0.15
_MAX_BEAT = 4.0


class Crowd(Bundle):
    """`count` discs and their velocities. One that is absent for now is at FAR.

    Either the scene's walkers move them, or they pace, `ahead` and `behind` seconds from their beats' ends.
    """

    x0 = y0 = x1 = y1 = radius = vx = vy = floats(MAX_DISCS)
    ahead = behind = floats(MAX_PEOPLE)
    clock = 0.0
    count = 0
    has_walkers = False


@inline
def place_disc(crowd: Crowd, person: int, x: float, y: float, vx: float, vy: float) -> None:
    crowd.x0[person] = crowd.x1[person] = x
    crowd.y0[person] = crowd.y1[person] = y
    crowd.vx[person], crowd.vy[person] = vx, vy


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
    crowd.radius[:], crowd.count, crowd.has_walkers = 0, 0, False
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
            place_disc(crowd, person, x, y, speed * cos, speed * sin)
            crowd.radius[person] = RADIUS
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
    """The envelope's distance from the nearest disc; infinite if there is none."""
    least = splat(FAR)
    for first in range(0, crowd.count, LANES):
        x, y = to_local(pose, load(crowd.x0, first), load(crowd.y0, first))
        least = minimum(least, point_clearance(envelope, x, y) - load(crowd.radius, first))
    return np.float64(lowest(least)) if lowest(least) < FAR / 2 else math.inf


@kernel
def drives_into(crowd: Crowd, envelope: Envelope, pose: Pose, twist: Twist) -> bool:
    """Whether the body's point nearest to the nearest disc is moving towards that."""
    least, approach = FAR, 0.0
    for person in range(crowd.count):
        x, y = to_local(pose, crowd.x0[person], crowd.y0[person])
        gap = point_clearance(envelope, x, y) - crowd.radius[person]
        if gap < least:
            core_x = envelope.centre + clip(x - envelope.centre, -envelope.half_length, envelope.half_length)
            core_y = clip(y, -envelope.half_width, envelope.half_width)
            dx, dy = (x, y) if abs(x - core_x) + abs(y - core_y) < 1e-9 else (x - core_x, y - core_y)
            along = (twist.vx - twist.yaw_rate * y) * dx + (twist.vy + twist.yaw_rate * x) * dy
            least, approach = gap, along / max(math.hypot(dx, dy), 1e-9)
    return approach > DRIVING_SPEED
