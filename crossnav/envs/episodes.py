"""How a seed becomes an episode: a body, a world, a task and a time limit."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from crossnav.envs.settings import BodySampler
from crossnav.errors import CrossnavError, require_choice, require_integer, require_number
from crossnav.robot.body import Body
from crossnav.robot.descriptor import Descriptor
from crossnav.worlds.scenes import Scene
from crossnav.worlds.tasks import Task, given_task, parked_task, random_task
from crossnav.worlds.terrain import Terrain
from crossnav.worlds.world import GOAL_TOLERANCE, World

EPISODES_PER_GOAL = 16
"""Resets without a seed take this many starts in one generated world, or to one goal of a map."""
_WORLD_TRIES = 20


class Episode(NamedTuple):
    """One run from a start to a goal. `start`, `goal` and `route` are in the map's frame.

    Attributes:
        seed: What `reset` takes to repeat it; None if it shares a goal with the episode before.
    """

    seed: int | None
    descriptor: Descriptor
    task: Task
    tolerance: float
    time_limit: float
    clock_distance: float

    @property
    def terrain(self) -> Terrain:
        return self.task.destination.terrain

    @property
    def world(self) -> World:
        return self.terrain.world

    @property
    def body(self) -> Body:
        return self.task.destination.body

    @property
    def route(self) -> np.ndarray:
        return self.task.route + np.array(self.terrain.corner)

    @property
    def start(self) -> tuple[float, float, float]:
        (x, y, yaw), (left, bottom) = self.task.start, self.terrain.corner
        return x + left, y + bottom, yaw

    @property
    def goal(self) -> tuple[float, float]:
        (x, y), (left, bottom) = self.task.destination.goal, self.terrain.corner
        return x + left, y + bottom


def time_limit(body: Body, length: float) -> float:
    """Three times the route at full speed, two full turns, and ten seconds."""
    return 10 + 3 * length / float(body["max_vx"]) + 4 * math.pi / float(body["max_yaw_rate"])


class EpisodeSource:
    """The episodes of one environment."""

    def __init__(self, scene: Scene, bodies: Descriptor | BodySampler) -> None:
        self.scene, self._bodies = scene, bodies
        self._fixed_body = bodies.to_body() if isinstance(bodies, Descriptor) else None
        self.rng = np.random.default_rng()
        self._last: Episode | None = None
        self._shares_left = 0

    def next(self, seed: int | None, options: Mapping[str, Any] | None) -> Episode:
        start, goal = _read_options(options or {})
        if seed is None and not options and self._last and self._shares_left:
            self._shares_left -= 1
            if task := self._last.task.destination.next_task(self.rng):
                return self._episode(None, self._last.descriptor, task)
        if seed is None:
            seed = int(self.rng.integers(1 << 40))
        require_integer("seed", seed)
        self.rng, self._shares_left = np.random.default_rng(int(seed)), 0
        fault = "has no route that fits this body; use a roomier scene."
        for _ in range(_WORLD_TRIES):
            # A stream of its own makes a drawn body's episode the same as if it had been named.
            descriptor = (
                self._bodies if isinstance(self._bodies, Descriptor) else self._bodies(self.rng.spawn(1)[0])
            )
            body = descriptor.to_body() if self._fixed_body is None else self._fixed_body
            terrain = self.scene.terrain(int(seed), self.rng, descriptor.height)
            try:
                task = self._task(terrain, body, start, goal)
            except CrossnavError as error:
                # A generator's obstacles may block its own start or goal in some worlds.
                if self.scene.size or start or goal:
                    raise
                task, fault = None, f"gave no usable world in {_WORLD_TRIES} tries: {error}"
            if task:
                self._last = self._episode(
                    int(seed), descriptor, task, own_rules=start is None and goal is None
                )
                if not options and self._fixed_body is not None and (self.scene.size or 1) == 1:
                    self._shares_left = EPISODES_PER_GOAL - 1
                return self._last
            if goal is not None:
                raise CrossnavError(
                    "goal cannot be reached from anywhere by this body; move it into the open."
                )
            if self.scene.size and self._fixed_body is not None:
                break
        raise CrossnavError(f"scene '{self.scene.name}' {fault}")

    def _task(self, terrain: Terrain, body: Body, start: Any, goal: Any) -> Task | None:
        if protocol := terrain.world.protocol:
            start, goal = start or protocol.start, goal or protocol.goal
        start, goal = _from_corner("start", start, terrain), _from_corner("goal", goal, terrain)
        if start is None and goal is None and terrain.world.parked:
            return parked_task(terrain, body, self.rng)
        if start is None:
            return random_task(terrain, body, self.rng, goal)
        return given_task(terrain, body, self.rng, start, goal)

    @staticmethod
    def _episode(seed: int | None, descriptor: Descriptor, task: Task, own_rules: bool = False) -> Episode:
        limit = time_limit(task.destination.body, task.length)
        if own_rules and (rules := task.destination.terrain.world.protocol):
            return Episode(
                seed, descriptor, task, rules.tolerance, rules.time_limit or limit, rules.clock_distance
            )
        return Episode(seed, descriptor, task, GOAL_TOLERANCE, limit, 0.0)


def _read_options(options: Mapping[str, Any]) -> tuple[tuple[float, ...] | None, ...]:
    parts = {"start": ("x", "y", "yaw"), "goal": ("x", "y")}
    points = dict.fromkeys(parts)
    for name, value in options.items():
        require_choice("reset option", name, parts)
        if value is None:
            continue
        if np.shape(value) != (len(parts[name]),):
            raise CrossnavError(f"{name} is {value!r}; give ({', '.join(parts[name])}).")
        points[name] = tuple(require_number(name, number) for number in value)
    return tuple(points.values())


def _from_corner(name: str, point: tuple[float, ...] | None, terrain: Terrain) -> Any:
    if point is None:
        return None
    left, bottom, right, top = terrain.world.bounds
    if not (left <= point[0] <= right and bottom <= point[1] <= top):
        span = f"x from {left:g} to {right:g} and y from {bottom:g} to {top:g}"
        raise CrossnavError(f"{name} {point[:2]} is outside the scene; give {span}.")
    return float(point[0] - left), float(point[1] - bottom), *map(math.remainder, point[2:], [2 * math.pi])
