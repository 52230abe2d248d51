"""Starts, goals and routes that a given body can drive."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.kernels.geometry import wrap
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.perception.memory import turning_circle
from crossnav.robot.body import Body
from crossnav.robot.envelope import Envelope, envelope_of
from crossnav.robot.motion import pose_at
from crossnav.routing.fields import Field, cell_at, centre_of, window_around
from crossnav.routing.routes import SPACING, smooth, trace
from crossnav.routing.search import (
    SETTLED,
    Search,
    begin_search,
    continue_search,
    inflation_of,
    is_reached,
    new_search,
)
from crossnav.worlds.obstacles import clearance_at
from crossnav.worlds.terrain import Terrain

MIN_LENGTH, MAX_LENGTH = 5.0, 30.0
_PREFERRED_LENGTH = 10.0
_FLOORS = (_PREFERRED_LENGTH,) * 6 + (MIN_LENGTH,) * 40 + (2.5,) * 20 + (1.0,) * 20
"""The shortest route accepted from each goal tried, so that shorter ones come only from cramped maps."""
_TIGHT_ATTEMPTS = 10
_PARKING_TRIES = 24
_STARTS = 64
_FIRST_TRIES = 12
_GOAL_CLEARANCE = 0.15
"""How much farther from obstacles a goal lies than the narrowest passage."""


class Task(NamedTuple):
    """A start (x, y, yaw) and a drivable route, (n, 2), to the goal at its end; in the terrain's frame."""

    start: tuple[float, float, float]
    route: np.ndarray
    length: float
    destination: "Destination"


@allocating_kernel
def _route_from(
    coarse: Field,
    marks: np.ndarray,
    fine: Field,
    body: Body,
    x: float,
    y: float,
    goal_x: float,
    goal_y: float,
) -> np.ndarray:
    """The smoothed route; empty if the search did not reach (x, y)."""
    size = 512
    if marks[cell_at(coarse, x, y)] < SETTLED:
        return np.empty((0, 2), np.float32)
    while True:
        traced, route = np.empty((2 * size, 2), np.float32), np.empty((2 * size, 2), np.float32)
        count = trace(coarse, marks, x, y, traced[:size])
        if count < size:
            traced[count - 1, 0], traced[count - 1, 1] = goal_x, goal_y
            return route[: smooth(fine, inflation_of(body), traced, count, route)]
        size *= 4


@inline
def _heading(route: np.ndarray, index: int) -> float:
    before, after = max(index - 1, 0), min(index + 1, len(route) - 1)
    return math.atan2(route[after, 1] - route[before, 1], route[after, 0] - route[before, 0])


@kernel
def is_drivable(groups: np.ndarray, body: Body, route: np.ndarray) -> bool:
    """Whether the envelope keeps its margin all along a route, facing along it."""
    envelope, heading = envelope_of(body), _heading(route, 0)
    for index in range(len(route) - 1):
        turn = wrap(_heading(route, index + 1) - heading)
        sweep, share = SPACING + abs(turn) * envelope.turning_radius, 0.0
        while share < 1:
            x = route[index, 0] + share * (route[index + 1, 0] - route[index, 0])
            y = route[index, 1] + share * (route[index + 1, 1] - route[index, 1])
            clearance = clearance_at(groups, envelope, pose_at(x, y, heading + share * turn))
            if clearance < max(body.margin, 0.01):
                return False
            share += clearance / sweep
        heading += turn
    return True


@kernel
def _checked_length(groups: np.ndarray, body: Body, route: np.ndarray) -> float:
    """The route's length; 0 unless the body can turn round at its start and drive all of it."""
    clearance = turning_circle(body)
    circle = Envelope(0.0, 0.0, 0.0, clearance, clearance)
    if clearance_at(groups, circle, pose_at(route[0, 0], route[0, 1], 0)) <= 0:
        return 0.0
    return _length(route) if is_drivable(groups, body, route) else 0.0


@kernel
def _length(route: np.ndarray) -> float:
    length = 0.0
    for index in range(1, len(route)):
        length += math.hypot(route[index, 0] - route[index - 1, 0], route[index, 1] - route[index - 1, 1])
    return length


@allocating_kernel
def _flood(
    field: Field, body: Body, search: Search, goal: int, max_length: float, floor: float
) -> np.ndarray:
    """Search out from a goal, and return the far cells that have space to turn in."""
    begin_search(field, search, goal, -1, max_length)
    continue_search(field, inflation_of(body), search, 1 << 60)
    clearance, farthest = min(turning_circle(body) + 0.02, field.values.max()), 0.0
    cells, count = np.empty(field.rows * field.columns, np.int32), 0
    for cell in range(len(cells)):
        if is_reached(search, cell) and field.values[cell] >= clearance and search.lengths[cell] >= floor:
            cells[count], count, farthest = cell, count + 1, max(farthest, search.lengths[cell])
    return cells[:count][
        search.lengths[cells[:count]] >= (0.7 * farthest if floor >= _PREFERRED_LENGTH else 0)
    ]


@kernel
def _connect(
    field: Field, body: Body, search: Search, x: float, y: float, goal_x: float, goal_y: float
) -> None:
    begin_search(field, search, cell_at(field, goal_x, goal_y), cell_at(field, x, y), math.inf)
    continue_search(field, inflation_of(body), search, 1 << 60)


@kernel
def _centre(field: Field, cell: int) -> tuple[float, float]:
    return centre_of(field, cell)


@kernel
def _cell(field: Field, x: float, y: float) -> int:
    return cell_at(field, x, y)


@kernel
def _clearance(groups: np.ndarray, body: Body, x: float, y: float, yaw: float) -> float:
    return clearance_at(groups, envelope_of(body), pose_at(x, y, yaw))


class Destination:
    """A goal, and the ways to it for one body."""

    def __init__(
        self, terrain: Terrain, body: Body, goal: tuple[float, float], field: Field, search: Search
    ) -> None:
        self.terrain, self.body, self.goal, self._marks = terrain, body, goal, search.marks
        # The marks need only the grid that they were laid on, not its distances.
        self._grid = field._replace(values=terrain.coarse.values)
        self._starts: Iterator[int] = iter(())
        self._floor = 0.0

    @classmethod
    def around(
        cls, terrain: Terrain, body: Body, goal: tuple[float, float], floor: float, rng: np.random.Generator
    ) -> "Destination":
        """A destination with random starts at least `floor` away."""
        reach = rng.uniform(2, 3) * floor
        field = window_around(terrain.coarse, *goal, reach + 1)
        search = new_search(field.rows * field.columns)
        cells = _flood(field, body, search, _cell(field, *goal), reach, floor)
        destination = cls(terrain, body, goal, field, search)
        if len(cells):
            destination._starts = iter(cells[rng.integers(len(cells), size=_STARTS)].tolist())
            destination._floor = min(floor, MIN_LENGTH)
        return destination

    @classmethod
    def between(
        cls, terrain: Terrain, body: Body, start: tuple[float, ...], goal: tuple[float, float]
    ) -> "Destination":
        """A destination searched only as far as one start."""
        search = new_search(terrain.coarse.rows * terrain.coarse.columns)
        _connect(terrain.coarse, body, search, start[0], start[1], *goal)
        return cls(terrain, body, goal, terrain.coarse, search)

    def route_from(self, x: float, y: float) -> np.ndarray:
        """The route, (n, 2); empty from a place that the search did not reach."""
        return _route_from(self._grid, self._marks, self.terrain.fine, self.body, x, y, *self.goal)

    def next_task(self, rng: np.random.Generator) -> Task | None:
        """A task from another of the random starts, unless the next few cannot be driven."""
        for _, cell in zip(range(_FIRST_TRIES), self._starts, strict=False):
            x, y = _centre(self._grid, cell)
            route = self.route_from(x, y)
            length = _checked_length(self.terrain.groups, self.body, route)
            if self._floor <= length <= MAX_LENGTH:
                return Task((x, y, rng.uniform(-math.pi, math.pi)), route, length, self)
        return None


def _random_goal(terrain: Terrain, clearance: float, rng: np.random.Generator) -> tuple[float, float] | None:
    cells = terrain.cells_with_clearance(clearance)
    return _centre(terrain.coarse, int(cells[rng.integers(len(cells))])) if len(cells) else None


def random_task(
    terrain: Terrain, body: Body, rng: np.random.Generator, goal: tuple[float, float] | None = None
) -> Task | None:
    """A task that the body can drive, to `goal` if one is given; None if none is found."""
    inscribed, inflated = inflation_of(body)
    for attempt, floor in enumerate(_FLOORS if goal is None else _FLOORS[::5]):
        # A large body fits few places, so later attempts look only at the roomy ones.
        clearance = (
            inscribed + _GOAL_CLEARANCE
            if attempt < _TIGHT_ATTEMPTS
            else max(inflated - _GOAL_CLEARANCE, inscribed)
        )
        if (target := goal or _random_goal(terrain, clearance, rng)) is None:
            continue
        if task := Destination.around(terrain, body, target, floor, rng).next_task(rng):
            return task
    return None


def parked_task(terrain: Terrain, body: Body, rng: np.random.Generator) -> Task | None:
    """The way back from the tightest of a few random tasks' goals, for a body left there as it arrived."""
    tasks = [task for _ in range(_PARKING_TRIES) if (task := random_task(terrain, body, rng))]
    if not tasks:
        return None
    task = min(tasks, key=lambda task: terrain.fine.values[_cell(terrain.fine, *task.destination.goal)])
    (x, y), (dx, dy) = task.destination.goal, task.route[-1] - task.route[-2]
    # A body with no reverse could never leave, so it is parked facing out.
    start = x, y, math.atan2(dy, dx) if body["max_reverse"] > 0 else math.atan2(-dy, -dx)
    if _clearance(terrain.groups, body, *start) < 0.01:
        return task
    destination = Destination.between(terrain, body, start, task.start[:2])
    return Task(start, np.ascontiguousarray(task.route[::-1]), task.length, destination)


def given_task(
    terrain: Terrain,
    body: Body,
    rng: np.random.Generator,
    start: tuple[float, float, float],
    goal: tuple[float, float] | None,
) -> Task:
    """The task from a user's start, to their goal or to a random one."""
    inside = terrain.coarse.values[_cell(terrain.coarse, *start[:2])] <= 0
    if inside or _clearance(terrain.groups, body, *start) <= 0:
        raise CrossnavError("start puts the body on an obstacle or unknown space; move it into the open.")
    if goal is None:
        backwards = random_task(terrain, body, rng, goal=start[:2])
        if backwards is None:
            raise CrossnavError("start leads nowhere that this body fits; move it, or give a goal.")
        goal = backwards.start[:2]
    destination = Destination.between(terrain, body, start, goal)
    route = destination.route_from(*start[:2])
    if not len(route) or terrain.coarse.values[_cell(terrain.coarse, *goal)] <= 0:
        raise CrossnavError("goal cannot be reached from the start by this body; move one of them.")
    return Task(start, route, _length(route), destination)


def mapped_route(task: Task) -> tuple[np.ndarray, Destination]:
    """The route that the robot's own map suggests, which knows nothing of unmapped obstacles."""
    destination = task.destination
    if destination.terrain.as_mapped is destination.terrain:
        return task.route, destination
    believed = Destination.between(
        destination.terrain.as_mapped, destination.body, task.start, destination.goal
    )
    return believed.route_from(*task.start[:2]), believed
