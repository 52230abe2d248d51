"""Open halls, crossed by carts, robots and people that neither yield nor brake."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, clip
from crossnav.kernels.jit import allocating_kernel, inline
from crossnav.worlds.builder import WALL
from crossnav.worlds.crowds.recordings import replayed
from crossnav.worlds.crowds.traffic import SPEEDS
from crossnav.worlds.crowds.walkers import Walkers
from crossnav.worlds.people import MAX_DISCS
from crossnav.worlds.tasks import Task
from crossnav.worlds.world import BOX, FULL_HEIGHT, POST, World

SIDES = (12.0, 24.0)
ENTRY_GAP = 2.5
"""Nothing comes in nearer than this to the robot."""
_PEOPLE, _CARTS = (0.2, 0.3), (0.3, 0.6)
_DENSITIES = (0.012, 0.16)
"""Of people, per square metre. A cart counts as two."""
_SAMPLING, _LONGEST = 0.25, 150.0
_WARNING = 2.5
"""Nothing passes the robot's start within this many seconds."""
_POST_SPACING = 4.5
_SWERVE = 1.2
"""The fastest turn, in rad/s."""


class Flow(NamedTuple):
    """A recipe for traffic. What leaves through one wall comes in through the opposite one.

    Attributes:
        density: People per square metre.
        carts, streaming: The shares of parties that are carts, and that go either way along one axis.
        winding: The usual rate of turning, in rad/s.
        pace: The usual speed.
    """

    density: float
    carts: float
    streaming: float
    winding: float
    pace: float

    def walkers(self, task: Task, duration: float, rng: np.random.Generator) -> Walkers:
        terrain, steps = task.destination.terrain, math.ceil(min(duration, _LONGEST) / _SAMPLING)
        size, posts = np.array(terrain.world.bounds[2:]), terrain.world.posts
        onward = task.route[-1] - task.route[0]
        axis = math.atan2(onward[1], onward[0]) if rng.random() < 0.6 else rng.uniform(0, math.pi)
        tracks: list[np.ndarray] = []
        radii: list[float] = []
        left = self.density * size.prod()
        while left > 0 and len(tracks) + 3 <= MAX_DISCS:
            is_cart = rng.random() < self.carts
            radius = rng.uniform(*(_CARTS if is_cart else _PEOPLE))
            members = 1 if is_cart else rng.choice([1, 1, 1, 2, 2, 3])
            heading = rng.uniform(-math.pi, math.pi)
            if rng.random() < self.streaming:
                heading = axis + math.pi * (heading > 0) + rng.normal(0, 0.1)
            sides = (np.arange(members) - (members - 1) / 2) * (2 * radius + rng.uniform(0.1, 0.3))
            controls = self._controls(steps, rng)
            middle = _roam(rng.random(2), heading, controls, radius + sides[-1], size, posts)
            party = middle + sides[:, None, None] * np.array([-math.sin(heading), math.cos(heading)])
            party[:, middle[:, 0] == FAR] = FAR
            early = party[:, : round(_WARNING / _SAMPLING)] - task.start[:2]
            if np.linalg.norm(early, axis=2).min() > radius + ENTRY_GAP / 2:
                tracks, radii = [*tracks, *party], radii + [radius] * members
                left -= members + is_cart
        people = replayed(tracks, _SAMPLING, 0.0, ENTRY_GAP)
        people.walkers["radius"] = radii
        return people

    def _controls(self, steps: int, rng: np.random.Generator) -> np.ndarray:
        """(steps, 2) speeds and rates of turning. Both drift, and a few turns are sharp."""
        times = np.arange(steps) * _SAMPLING
        knots = np.r_[0, rng.uniform(1, 4, steps // 4 + 1).cumsum()]
        speeds = self.pace * np.exp(rng.normal(0, 0.25) + rng.normal(0, rng.uniform(0, 0.2), len(knots)))
        turns = rng.normal(0, self.winding * rng.uniform(0, 2), len(knots))
        turns += rng.uniform(-_SWERVE, _SWERVE, len(knots)) * (rng.random(len(knots)) < self.winding / 2)
        return np.c_[np.interp(times, knots, speeds).clip(*SPEEDS), np.interp(times, knots, turns)]


@inline
def _swerve(x: float, y: float, heading: float, speed: float, radius: float, posts: np.ndarray) -> float:
    """The rate of turning that takes a disc round the posts ahead."""
    turn, cos, sin = 0.0, math.cos(heading), math.sin(heading)
    for post in posts:
        ahead, aside = (post.x - x) * cos + (post.y - y) * sin, (post.y - y) * cos - (post.x - x) * sin
        reach = post.radius + radius + 0.2
        if abs(aside) < reach and 0 < ahead < reach + 2 * speed:
            turn -= math.copysign(3 * speed * (reach - abs(aside)) / ahead**2 + 0.1, aside)
    return turn


@allocating_kernel
def _roam(
    shares: np.ndarray,
    heading: float,
    controls: np.ndarray,
    radius: float,
    size: np.ndarray,
    posts: np.ndarray,
) -> np.ndarray:
    """A disc's places, from `shares` of the way across the hall. They are FAR while it is outside."""
    places, inset = np.full((len(controls), 2), FAR), radius + WALL
    length, width = size[0] - 2 * inset, size[1] - 2 * inset
    x, y = inset + shares[0] * length, inset + shares[1] * width
    for step in range(len(controls) - 1):
        speed, turn = controls[step, 0], controls[step, 1]
        heading += _SAMPLING * clip(_swerve(x, y, heading, speed, radius, posts) or turn, -_SWERVE, _SWERVE)
        x, y = x + _SAMPLING * speed * math.cos(heading), y + _SAMPLING * speed * math.sin(heading)
        for post in posts:
            push = max((post.radius + radius + 0.1) / math.hypot(x - post.x, y - post.y) - 1, 0)
            x, y = x + push * (x - post.x), y + push * (y - post.y)
        if 0 <= x - inset <= length and 0 <= y - inset <= width:
            places[step, 0], places[step, 1] = x, y
        else:
            x, y = inset + (x - inset) % length, inset + (y - inset) % width
    return places


def hall(family: str, rng: np.random.Generator, name: str) -> World:
    """A walled floor, empty or with a few posts, and its kind of traffic."""
    length, width = rng.uniform(*SIDES, 2).tolist()
    walls = [(length / 2, y, 0, FULL_HEIGHT, True, length / 2, WALL / 2, 0) for y in (0, width)]
    walls += [(x, width / 2, 0, FULL_HEIGHT, True, WALL / 2, width / 2, 0) for x in (0, length)]
    posts: list[tuple] = []
    for x, y in rng.uniform(3.5, (length - 3.5, width - 3.5), (max(int(rng.integers(-8, 12)), 0), 2)):
        if all(math.dist((x, y), post[:2]) > _POST_SPACING for post in posts):
            posts.append((x, y, 0, FULL_HEIGHT, rng.random() < 0.5, rng.uniform(0.1, 0.6)))
    flow = Flow(
        density=rng.uniform(*np.sqrt(_DENSITIES)) ** 2,
        carts=rng.uniform(-0.5, 1.5),
        streaming=rng.uniform(-0.5, 1.2),
        winding=0.3 * rng.random() ** 2,
        pace=rng.uniform(0.5, 1.8),
    )
    bounds = (0.0, 0.0, length, width)
    return World(name, bounds, np.array(walls, BOX), np.array(posts, POST), traffic=flow, family=family)
