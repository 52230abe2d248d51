"""Generated traffic: parties of walkers, each timed to meet a robot that drives its route without delay."""

import math
from typing import Any, NamedTuple

import numpy as np

from crossnav.kernels.geometry import wrap
from crossnav.kernels.jit import Precompiled, inline, kernel
from crossnav.kernels.records import Record
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.routing.fields import Field, cell_at
from crossnav.worlds.crowds.paths import MAX_WAYPOINTS, lay_path, measure_path, rewind, steady_pace
from crossnav.worlds.crowds.walkers import (
    HEEDLESS,
    UNYIELDING,
    YIELDING,
    Walker,
    Walkers,
    Waypoint,
    position_at,
)
from crossnav.worlds.people import MAX_DISCS
from crossnav.worlds.tasks import Task

SPEEDS = (0.3, 2.0)
RADII = (0.2, 0.3)
_CROSS, _MEET, _DOOR, _OVERTAKE, _DAWDLE, _STOP = range(6)
_TRIES = 10
"""Draws for each party wanted."""
_SHORTEST_PATH = 10
_FIRST_MEETING = 2.0
"""Metres along the route."""
_WARNING = 1.5
"""Nobody starts within this many seconds' walk of the robot."""
_ABREAST = 0.7
_HEEDLESS_SHARE = 0.5
"""Of the unyielding parties that cross, these brake for nothing, however `careful` the traffic is."""


class Traffic(NamedTuple):
    """A recipe for walkers, who go to and fro along paths across and along the robot's route.

    Attributes:
        parties: For each metre of the route. A party is one walker, or a group.
        unyielding, grouped: The shares of parties that do not yield, and that are two or three abreast.
        kinds: How often a party crosses, meets, comes out of a door, overtakes, dawdles ahead, or stops.
        careful: Whether walkers slow down near corners, and wait for a robot that could not avoid them.
    """

    parties: float = 0.34
    unyielding: float = 0.5
    grouped: float = 0.25
    kinds: tuple[float, float, float, float, float, float] = (0.66, 0.09, 0.05, 0.06, 0.04, 0.1)
    careful: bool = True

    def walkers(self, task: Task, duration: float, rng: np.random.Generator) -> Walkers:
        parties = min(math.ceil(self.parties * task.length), MAX_DISCS)
        people = Walkers(np.empty(MAX_DISCS, Walker.dtype), np.empty(parties * MAX_WAYPOINTS, Waypoint.dtype))
        draws = rng.random(_TRIES * parties * _DRAWS).view(_Draw.dtype)
        destination = task.destination
        trip = _Trip(destination.terrain.as_walked.fine, task.route, float(task.start[2]), destination.body)
        # The kernel takes the same types each time.
        typed: Any = *map(float, self[:3]), tuple(map(float, self.kinds)), bool(self.careful)
        count, used = _populate(Traffic(*typed), trip, draws, people)
        return Walkers(people.walkers[:count], people.waypoints[:used])


class _Trip(NamedTuple):
    """The map as people meet it, and the robot's route, first heading and body."""

    field: Field
    route: np.ndarray
    yaw: float
    body: Body


class _Draw(Record):
    """One party's random numbers, each in [0, 1)."""

    kind = point = angle = way = speed = radius = manner = size = pause = halt = timing = lane = 0.0


_DRAWS = _Draw.dtype.itemsize // 8


@inline
def _kind(shares: tuple[float, ...], draw: float) -> int:
    for kind in range(len(shares)):
        draw -= shares[kind]
        if draw < 0:
            return kind
    return _CROSS


@inline
def _narrowest(field: Field, route: np.ndarray, around: int) -> int:
    """The point of a route, within some 2 m of another, that is nearest to an obstacle."""
    best, least = around, math.inf
    for point in range(max(around - 14, 1), min(around + 15, len(route) - 1)):
        clearance = field.values[cell_at(field, route[point, 0], route[point, 1])]
        if clearance < least:
            best, least = point, clearance
    return best


@inline
def _speed(kind: int, body: Body, draw: float) -> float:
    slowest, fastest = (0.6, SPEEDS[1]) if kind != _DAWDLE else (SPEEDS[0], 0.6)
    if kind == _OVERTAKE:
        slowest = min(body.max_vx + 0.3, 1.7)
    return slowest + draw * (fastest - slowest)


@inline
def _route_step(route: np.ndarray, point: int) -> complex:
    before, after = route[point - 1], route[point + 1]
    return complex(np.float64(after[0] - before[0]), np.float64(after[1] - before[1]))


@inline
def _arrival(route: np.ndarray, yaw: float, body: Body, point: int) -> float:
    """When a robot that loses no time is at a point of its route."""
    step = _route_step(route, 1)
    turn = abs(wrap(math.atan2(step.imag, step.real) - yaw)) / body.max_yaw_rate
    return 0.3 + 0.8 * turn + point * abs(step) / 2 / (0.92 * body.max_vx)


@kernel
def _lead_party(
    traffic: Traffic, draw: _Draw, trip: _Trip, walker: Walker, path: np.ndarray, is_fussy: bool
) -> bool:
    """Lay a party's path from the start of `path`, and put its first walker on it. False if none fits.

    If `is_fussy`, an unyielding walker wants a path on which it comes straight and steadily.
    """
    kind, route = _kind(traffic.kinds, draw.kind), trip.route
    earliest = min(int(2 * _FIRST_MEETING / abs(_route_step(route, 1))), len(route) - 2)
    point = earliest + int(draw.point * (len(route) - 1 - earliest))
    point = _narrowest(trip.field, route, point) if kind == _DOOR else point
    step, crosses, angle = (
        _route_step(route, point),
        kind in (_CROSS, _STOP),
        math.pi * (0.2 + 0.6 * draw.angle),
    )
    walker.spacing, walker.speed = abs(step), _speed(kind, trip.body, draw.speed)
    walker.radius = RADII[0] + draw.radius * (RADII[1] - RADII[0])
    lengths = (0, 18) if crosses else (6 + int(10 * draw.angle), 8)
    step *= complex(math.cos(angle), math.sin(angle))
    first, last = lay_path(trip.field, route, point, step, lengths, np.float64(walker.radius), path)
    middle, walker.count = len(path) // 2 - first, last - first + 1
    if walker.count < _SHORTEST_PATH or not 3 <= middle < walker.count - 3:
        return False
    for index in range(walker.count):
        path[index].x, path[index].y, path[index].pause = path[first + index].x, path[first + index].y, 0
    path = path[: walker.count]
    path[0].pause = path[-1].pause = 0.5 + 1.5 * draw.pause
    if kind == _STOP:
        path[middle - 1 + int(3 * draw.halt)].pause = 1 + 3 * draw.pause
    measure_path(trip.field, path, walker, np.float64(trip.body.half_width), traffic.careful)
    comes_towards = draw.way < 0.5 if crosses else kind in (_MEET, _DOOR)
    walker.place, walker.direction = middle, -1 if comes_towards else 1
    if walker.manner == UNYIELDING and kind in (_CROSS, _MEET) and not steady_pace(path, walker) and is_fussy:
        return False
    if walker.manner == UNYIELDING and kind == _CROSS and draw.lane < _HEEDLESS_SHARE:
        walker.manner = HEEDLESS
    walker.side = walker.lane = 0 if crosses else (0.5 * draw.lane - 0.35) * walker.direction
    walker.side_speed = walker.waiting = walker.held = walker.wary = walker.entry_gap = 0
    rewind(path, walker, max(_arrival(route, trip.yaw, trip.body, point) + draw.timing - 0.4, 0))
    return True


@inline
def _is_clear(people: Walkers, index: int, route: np.ndarray, body: Body) -> bool:
    """Whether a walker starts well away from the robot, and on none before it."""
    walker = people.walkers[index]
    x, y = position_at(walker, people.waypoints, walker.place, walker.side)
    least = envelope_of(body).turning_radius + walker.radius + 0.5 + _WARNING * walker.speed
    if (x - route[0, 0]) ** 2 + (y - route[0, 1]) ** 2 < least**2:
        return False
    for other in people.walkers[:index]:
        other_x, other_y = position_at(other, people.waypoints, other.place, other.side)
        if (x - other_x) ** 2 + (y - other_y) ** 2 < (walker.radius + other.radius) ** 2:
            return False
    return True


@kernel
def _fill(traffic: Traffic, trip: _Trip, draws: np.ndarray, people: Walkers) -> tuple[int, int]:
    """Write a party for each _TRIES draws, as far as they fit. Returns how many walkers and waypoints."""
    parties = unyielding = count = used = 0
    for index, draw in enumerate(draws):
        if parties * _TRIES >= len(draws) or count + 3 > MAX_DISCS or len(trip.route) < 3:
            break
        leader, path = people.walkers[count], people.waypoints[used : used + MAX_WAYPOINTS]
        yields = unyielding + draw.manner >= traffic.unyielding * (parties + 1)
        leader.first, leader.manner = (
            used,
            YIELDING if yields else UNYIELDING if traffic.careful else HEEDLESS,
        )
        if not _lead_party(traffic, draw, trip, leader, path, index < 0.8 * len(draws)):
            continue
        size = 1 + (draw.size < traffic.grouped) + (draw.size < traffic.grouped / 4)
        size = size if path[leader.count // 2].leeway >= _ABREAST * (size - 1) / 2 else 1
        is_clear = True
        for member in range(size):
            people.walkers[count + member] = leader
            walker = people.walkers[count + member]
            if size > 1:
                walker.side = walker.lane = _ABREAST * (member - (size - 1) / 2)
            is_clear &= _is_clear(people, count + member, trip.route, trip.body)
        if is_clear:
            parties, unyielding = parties + 1, unyielding + (not yields)
            count, used = count + size, used + leader.count
    return count, used


_populate = Precompiled(_fill)
