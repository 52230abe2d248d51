"""Generated traffic: parties of walkers, each timed to meet a robot that drives its route without delay."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import wrap
from crossnav.kernels.jit import Precompiled, inline, kernel
from crossnav.kernels.records import Record
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.routing.fields import Field, cell_at
from crossnav.worlds.crowds.paths import MAX_WAYPOINTS, lay_path, measure_path, rewind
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
_TRIES = 4
"""Draws for each party wanted."""
_SHORTEST_PATH = 10
_FIRST_MEETING = 2.0
"""Metres along the route."""
_WARNING = 1.5
"""Nobody starts within this many seconds' walk of the robot."""
_ABREAST = 0.7


class Traffic(NamedTuple):
    """A recipe for walkers, who go to and fro along paths across and along the robot's route.

    Attributes:
        parties: For each metre of the route. A party is one walker, or a group.
        unyielding, grouped: The shares of parties that do not yield, and that are two or three abreast.
        kinds: How often a party crosses, meets, comes out of a door, overtakes, dawdles ahead, or stops.
        careful: Whether walkers slow down near corners, and wait for a robot that could not avoid them.
    """

    parties: float = 0.3
    unyielding: float = 0.6
    grouped: float = 0.25
    kinds: tuple[float, float, float, float, float, float] = (0.5, 0.16, 0.08, 0.1, 0.08, 0.08)
    careful: bool = True

    def walkers(self, task: Task, duration: float, rng: np.random.Generator) -> Walkers:
        parties = min(math.ceil(self.parties * task.length), MAX_DISCS)
        people = Walkers(np.empty(MAX_DISCS, Walker.dtype), np.empty(parties * MAX_WAYPOINTS, Waypoint.dtype))
        draws = rng.random(_TRIES * parties * _DRAWS).view(_Draw.dtype)
        field, body = task.destination.terrain.as_walked.fine, task.destination.body
        recipe = tuple(map(float, (parties, self.unyielding, self.grouped, self.careful, *self.kinds)))
        count, used = _populate(recipe, field, task.route, float(task.start[2]), body, draws, people)
        return Walkers(people.walkers[:count], people.waypoints[:used])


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
    kind: int,
    draw: _Draw,
    field: Field,
    route: np.ndarray,
    yaw: float,
    body: Body,
    careful: bool,
    walker: Walker,
    path: np.ndarray,
) -> bool:
    """Lay a party's path from the start of `path`, and put its first walker on it. False if none fits."""
    earliest = min(int(2 * _FIRST_MEETING / abs(_route_step(route, 1))), len(route) - 2)
    point = earliest + int(draw.point * (len(route) - 1 - earliest))
    point = _narrowest(field, route, point) if kind == _DOOR else point
    step, crosses = _route_step(route, point), kind in (_CROSS, _STOP)
    walker.spacing = abs(step)
    walker.radius, walker.speed = (
        RADII[0] + draw.radius * (RADII[1] - RADII[0]),
        _speed(kind, body, draw.speed),
    )
    angle = math.pi * (0.2 + 0.6 * draw.angle)
    lengths = (0, 18) if crosses else (6 + int(10 * draw.angle), 8)
    step *= complex(math.cos(angle), math.sin(angle))
    first, last = lay_path(field, route, point, step, lengths, np.float64(walker.radius), path)
    middle = len(path) // 2 - first
    walker.count = last - first + 1
    if walker.count < _SHORTEST_PATH or not 3 <= middle < walker.count - 3:
        return False
    for index in range(walker.count):
        path[index].x, path[index].y, path[index].pause = path[first + index].x, path[first + index].y, 0
    path[0].pause = path[walker.count - 1].pause = 0.5 + 1.5 * draw.pause
    if kind == _STOP:
        path[middle - 1 + int(3 * draw.halt)].pause = 1 + 3 * draw.pause
    measure_path(field, path[: walker.count], walker, np.float64(body.half_width), careful)
    comes_towards = draw.way < 0.5 if crosses else kind in (_MEET, _DOOR)
    walker.place, walker.direction = middle, -1 if comes_towards else 1
    walker.side = walker.lane = 0 if crosses else (0.5 * draw.lane - 0.35) * walker.direction
    walker.side_speed = walker.waiting = walker.held = walker.entry_gap = 0
    rewind(path[: walker.count], walker, max(_arrival(route, yaw, body, point) + draw.timing - 0.4, 0))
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
def _fill(
    recipe: tuple[float, ...],
    field: Field,
    route: np.ndarray,
    yaw: float,
    body: Body,
    draws: np.ndarray,
    people: Walkers,
) -> tuple[int, int]:
    """Returns how many walkers and waypoints it wrote."""
    wanted, unyielding, grouped, careful = recipe[:4]
    parties = count = used = 0
    for draw in draws:
        if parties >= wanted or count + 3 > MAX_DISCS or len(route) < 3:
            break
        leader, path = people.walkers[count], people.waypoints[used : used + MAX_WAYPOINTS]
        if not _lead_party(
            _kind(recipe[4:], draw.kind), draw, field, route, yaw, body, careful > 0, leader, path
        ):
            continue
        leader.first = used
        leader.manner = YIELDING if draw.manner >= unyielding else UNYIELDING if careful else HEEDLESS
        size = 1 + (draw.size < grouped) + (draw.size < grouped / 4)
        if path[leader.count // 2].leeway < _ABREAST * (size - 1) / 2:
            size = 1
        is_clear = True
        for member in range(size - 1, -1, -1):
            people.walkers[count + member] = leader
            if size > 1:
                walker = people.walkers[count + member]
                walker.side = walker.lane = _ABREAST * (member - (size - 1) / 2)
        for member in range(size):
            is_clear &= _is_clear(people, count + member, route, body)
        if is_clear:
            parties, count, used = parties + 1, count + size, used + leader.count
    return count, used


_populate = Precompiled(_fill)
