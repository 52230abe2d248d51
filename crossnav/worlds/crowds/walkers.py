"""How a scene's walkers move: to and fro along paths, by social forces, or as they were recorded."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, bearing, clip, rotate, wrap
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, bits, first_bit, lane, load, maximum, sqrt
from crossnav.kernels.records import FLOAT32, Record
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, envelope_of, point_clearance
from crossnav.robot.motion import Pose, Twist, to_local
from crossnav.worlds.people import Crowd, place_disc, walk

REPLAYED, YIELDING, UNYIELDING, HEEDLESS = range(4)
"""A walker's manner. Unlike a heedless one, an unyielding one waits for a robot that cannot avoid it."""
ACCELERATION, BRAKING = 1.0, 2.0
GRACE = 2.5
"""For this long after the start, unyielding walkers wait for the robot too."""
_SIDESTEP_SPEED, _SIDESTEP_ACCELERATION = 0.5, 1.0
_ANTICIPATION = 2.5
"""Walkers react to a meeting this many seconds ahead."""
_PERSONAL_SPACE = 0.2
_WARNING, _STEADY = 1.5, 0.25
"""A walker is steady if its velocity will change by less than this within that many seconds."""
_WARINESS = 1.0
"""An unyielding walker takes its right of way once it has been avoidable for this long."""
_PATIENCE = 1.5
"""A walker that the robot has held up for this long turns back."""


class Waypoint(Record):
    """A point of a path, with the path's heading. A recording has only x and y, which are FAR in its gaps.

    A walker may stray `leeway` to either side, passes at `speed`, and stands for `pause` seconds.
    `narrow` is 1 where the robot does not fit beside it.
    """

    x = y = cos = sin = leeway = speed = pause = narrow = FLOAT32


class Walker(Record):
    """One who follows `count` waypoints from `first` on, and is at the fractional index `place` of them.

    They are `spacing` apart: metres on a path, and seconds in a recording, which starts again at its end.
    `side` is the offset to the path's left, and `lane` the offset that it prefers. A recorded walker
    appears only `entry_gap` or more from the robot.
    """

    manner = first = count = direction = 0
    place = 0.0
    spacing = radius = speed = side = side_speed = lane = waiting = held = wary = entry_gap = FLOAT32


class Walkers(NamedTuple):
    """An episode's Walker and Waypoint records. Positions are measured from the terrain's corner."""

    walkers: np.ndarray
    waypoints: np.ndarray


NOBODY = Walkers(Walker.array(0), Waypoint.array(0))


@inline
def _leg(walker: Walker, place: float) -> tuple[int, float]:
    """The waypoint before a place, and the place's share of the way to the next."""
    index = min(max(int(place), 0), walker.count - 2)
    return walker.first + index, clip(place - index, 0, 1)


@inline
def position_at(walker: Walker, waypoints: np.ndarray, place: float, side: float) -> tuple[float, float]:
    at, share = _leg(walker, place)
    a, b = waypoints[at], waypoints[at + 1]
    side = clip(side, -a.leeway - share * (b.leeway - a.leeway), a.leeway + share * (b.leeway - a.leeway))
    x0, y0, x1, y1 = a.x - side * a.sin, a.y + side * a.cos, b.x - side * b.sin, b.y + side * b.cos
    return x0 + share * (x1 - x0), y0 + share * (y1 - y0)


@inline
def _gap(envelope: Envelope, pose: Pose, walker: Walker, x: float, y: float) -> float:
    local_x, local_y = to_local(pose, x, y)
    return point_clearance(envelope, local_x, local_y) - walker.radius


@inline
def _repulsion(x: Lanes, y: Lanes, vx: Lanes, vy: Lanes, reach: Lanes, right: float) -> Lanes:
    """The speed to the left that clears another by `reach`, given its relative motion in the path's frame."""
    soon = clip(-(x * vx + y * vy) / maximum(vx * vx + vy * vy, 1e-4), 0, _ANTICIPATION)
    # Two who meet dead ahead both keep to their right.
    x, y = x + soon * vx, y + soon * vy + 0.05 * right
    miss = maximum(sqrt(x * x + y * y), 1e-3)
    return -y / miss * maximum(reach - miss, 0) / (0.3 + 0.5 * soon)


@inline
def _push_of_others(crowd: Crowd, person: int, here: Waypoint, direction: int) -> float:
    push = 0.0
    for first in range(0, crowd.count, LANES):
        x, y = load(crowd.x0, first) - crowd.x0[person], load(crowd.y0, first) - crowd.y0[person]
        vx, vy = load(crowd.vx, first) - crowd.vx[person], load(crowd.vy, first) - crowd.vy[person]
        x, y = rotate(x, y, here.cos, -here.sin)
        vx, vy = rotate(vx, vy, here.cos, -here.sin)
        pushes = _repulsion(x, y, vx, vy, load(crowd.radius, first) + crowd.radius[person] + 0.08, direction)
        near = bits(abs(pushes) > 0)
        while near:
            if first + first_bit(near) != person:
                push += lane(pushes, first_bit(near))
            near &= near - 1
    return push


@inline
def _push_of_robot(crowd: Crowd, person: int, here: Waypoint, body: Body, pose: Pose, twist: Twist) -> float:
    x, y = rotate(pose.x - crowd.x0[person], pose.y - crowd.y0[person], here.cos, -here.sin)
    vx, vy = rotate(twist.vx, twist.vy, pose.cos, pose.sin)
    vx, vy = rotate(vx - crowd.vx[person], vy - crowd.vy[person], here.cos, -here.sin)
    return _repulsion(
        x, y, vx, vy, envelope_of(body).turning_radius + crowd.radius[person] + _PERSONAL_SPACE, 0
    )


@inline
def _is_avoidable(crowd: Crowd, person: int, people: Walkers, body: Body, pose: Pose) -> bool:
    """Whether the robot has room beside a walker, faces it with its lidar, and can tell where it will be."""
    walker = people.walkers[person]
    here = people.waypoints[_leg(walker, walker.place)[0]]
    ahead = (
        (pose.x - crowd.x0[person]) * here.cos + (pose.y - crowd.y0[person]) * here.sin
    ) * walker.direction
    place = walker.place + walker.direction * clip(ahead, 0, _WARNING * walker.speed) / walker.spacing
    there = people.waypoints[_leg(walker, place + 0.5)[0]]
    dvx, dvy = (
        there.speed * there.cos - walker.speed * here.cos,
        there.speed * there.sin - walker.speed * here.sin,
    )
    if there.narrow or dvx * dvx + dvy * dvy + walker.side_speed**2 > _STEADY**2:
        return False
    if body.fov > 6.28:
        return True
    x, y = to_local(pose, crowd.x0[person], crowd.y0[person])
    return abs(wrap(bearing(x, y) - body.sensor_yaw)) < body.fov / 2 - 0.15


@inline
def _heeds(crowd: Crowd, person: int, people: Walkers, body: Body, pose: Pose, duration: float) -> bool:
    """Whether a walker gives way to the robot now."""
    walker = people.walkers[person]
    walker.wary -= duration
    if walker.manner == HEEDLESS or (crowd.x0[person] - pose.x) ** 2 + (crowd.y0[person] - pose.y) ** 2 > 36:
        return False
    if walker.manner == YIELDING or crowd.clock < GRACE:
        return True
    if not _is_avoidable(crowd, person, people, body, pose):
        walker.wary = _WARINESS
    return walker.wary > 0


@inline
def _is_held_up(walker: Walker, waypoints: np.ndarray, envelope: Envelope, pose: Pose, gap: float) -> bool:
    """Whether the robot stands where the walker would be before it could stop."""
    stop = 0.15 + walker.speed * (0.2 + walker.speed / (2 * BRAKING))
    if gap > stop + _PERSONAL_SPACE:
        return False
    for share in (0.5, 1.0):
        place = walker.place + walker.direction * share * stop / walker.spacing
        x, y = position_at(walker, waypoints, place, walker.side)
        if _gap(envelope, pose, walker, x, y) < min(_PERSONAL_SPACE, gap):
            return True
    return False


@inline
def _advance(walker: Walker, waypoints: np.ndarray, duration: float) -> None:
    """Go on along the path, as far as a waypoint with a pause. At either end, turn round."""
    mark = math.floor(walker.place) + 1 if walker.direction > 0 else math.ceil(walker.place) - 1
    walker.place += walker.direction * walker.speed * duration / walker.spacing
    while (walker.place - mark) * walker.direction >= 0:
        mark = min(max(mark, 0), walker.count - 1)
        pause = waypoints[walker.first + mark].pause
        if pause > 0:
            walker.place, walker.waiting, walker.speed = mark, pause, 0
            walker.direction = 1 if mark == 0 else -1 if mark == walker.count - 1 else walker.direction
            return
        mark += walker.direction


@inline
def _walk_path(
    crowd: Crowd, person: int, people: Walkers, body: Body, pose: Pose, twist: Twist, duration: float
) -> None:
    walker, waypoints, envelope = people.walkers[person], people.waypoints, envelope_of(body)
    x, y, place, side = crowd.x0[person], crowd.y0[person], walker.place, walker.side
    at, share = _leg(walker, place + walker.direction * walker.speed * 0.1 / walker.spacing)
    here, after = waypoints[at], waypoints[at + 1]
    wanted = 0.0 if walker.waiting > 0 else here.speed + share * (after.speed - here.speed)
    push, gap = _push_of_others(crowd, person, here, walker.direction), -FAR
    if _heeds(crowd, person, people, body, pose, duration):
        gap = _gap(envelope, pose, walker, x, y)
        if walker.manner == YIELDING:
            push += _push_of_robot(crowd, person, here, body, pose, twist)
        if _is_held_up(walker, waypoints, envelope, pose, gap):
            wanted = 0.0
    walker.waiting -= duration
    walker.held = walker.held + duration if walker.speed == 0 and walker.waiting < 0 else 0
    if walker.held > _PATIENCE:
        walker.direction, walker.held = -walker.direction, 0
    walker.speed += clip(wanted - walker.speed, -BRAKING * duration, ACCELERATION * duration)
    _advance(walker, waypoints, duration)

    leeway, most = min(here.leeway, after.leeway), _SIDESTEP_ACCELERATION * duration
    drift = push + 0.3 * (walker.lane - side) * min(walker.speed, 1)
    drift = clip(
        clip(drift, 1.5 * (-leeway - side), 1.5 * (leeway - side)), -_SIDESTEP_SPEED, _SIDESTEP_SPEED
    )
    walker.side_speed += clip(drift - walker.side_speed, -most, most)
    walker.side += walker.side_speed * duration
    new_x, new_y = position_at(walker, waypoints, walker.place, walker.side)
    if gap > -FAR and _gap(envelope, pose, walker, new_x, new_y) < min(0.05, gap):
        walker.place, walker.side, walker.speed, walker.side_speed, new_x, new_y = place, side, 0, 0, x, y
    place_disc(crowd, person, new_x, new_y, (new_x - x) / duration, (new_y - y) / duration)


@inline
def _replay(crowd: Crowd, person: int, people: Walkers, body: Body, pose: Pose, duration: float) -> None:
    walker = people.walkers[person]
    walker.place = (walker.place + duration / walker.spacing) % (walker.count - 1)
    at, share = _leg(walker, walker.place)
    a, b = people.waypoints[at], people.waypoints[at + 1]
    x, y = a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)
    is_new = crowd.x0[person] == FAR
    if max(a.x, b.x) == FAR or (is_new and _gap(envelope_of(body), pose, walker, x, y) < walker.entry_gap):
        place_disc(crowd, person, FAR, FAR, 0.0, 0.0)
    else:
        place_disc(crowd, person, x, y, (b.x - a.x) / walker.spacing, (b.y - a.y) / walker.spacing)


@kernel
def move_crowd(crowd: Crowd, people: Walkers, body: Body, pose: Pose, twist: Twist, duration: float) -> None:
    """Advance everyone by `duration`, around a robot with this pose and twist."""
    if not crowd.has_walkers:
        walk(crowd, envelope_of(body), pose, duration)
        return
    for person in range(crowd.count):
        if people.walkers[person].manner == REPLAYED:
            _replay(crowd, person, people, body, pose, duration)
        else:
            _walk_path(crowd, person, people, body, pose, twist, duration)
    crowd.clock += duration


@kernel
def begin_walking(crowd: Crowd, people: Walkers, body: Body, start: tuple[float, float, float]) -> None:
    """Fill a crowd with walkers at their first places."""
    crowd.x0[:] = crowd.y0[:] = crowd.x1[:] = crowd.y1[:] = FAR
    crowd.radius[:] = crowd.vx[:] = crowd.vy[:] = 0
    crowd.count, crowd.has_walkers, crowd.clock = len(people.walkers), True, 0
    pose = Pose(start[0], start[1], start[2], math.cos(start[2]), math.sin(start[2]))
    for person in range(crowd.count):
        walker = people.walkers[person]
        crowd.radius[person] = walker.radius
        if walker.manner == REPLAYED:
            _replay(crowd, person, people, body, pose, 0.0)
            continue
        here, speed = people.waypoints[_leg(walker, walker.place)[0]], walker.speed * walker.direction
        x, y = position_at(walker, people.waypoints, walker.place, walker.side)
        place_disc(crowd, person, x, y, speed * here.cos, speed * here.sin)
