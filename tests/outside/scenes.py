"""Random rooms and halls, with a route for the body and only what its lidar could see."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from tests.outside.base import accelerations
from tests.outside.bodies import pick
from tests.outside.world import as_solids, block, box, cylinder, nearest, room, turning_radius

SPARE = 0.12
"""What the route leaves on each side, beyond the body's margin."""
_CELL = 0.125
_BLIND = 1.2
"""Low boxes and overhangs are in view until the lidar is this near."""


class Layout(NamedTuple):
    """The size of a room, or of the furnished part of a hall."""

    length: float
    width: float
    is_hall: bool

    @property
    def span(self):
        return math.inf if self.is_hall else math.hypot(self.length, self.width) + 0.3


class Scene(NamedTuple):
    solids: np.ndarray
    start: tuple
    goal: tuple
    route_length: float


def draw_layout(rng, body):
    scale = max(1, (turning_radius(body) + body.margin) / 0.9)
    return Layout(scale * rng.uniform(9, 11), scale * rng.uniform(7, 9), rng.random() < 0.2)


def draw_scene(rng, layout, body, lidar):
    """The first four solids are the outer walls."""
    radius = turning_radius(body) + body.margin
    while True:
        walls, lane = _walls(rng, layout, body, lidar, radius + SPARE)
        start = (rng.uniform(0.05, 0.3) * layout.length, rng.uniform(0.1, 0.9) * layout.width)
        goal = (rng.uniform(0.7, 0.95) * layout.length, rng.uniform(0.1, 0.9) * layout.width)
        unseen = lidar.hides_near * (math.hypot(*lidar.mount[:2]) + lidar.min_range + 0.1)
        kept_free = [(*start, max(radius + 0.05, unseen)), (*goal, radius + SPARE + 0.1)]
        if not 5 <= math.dist(start, goal) <= 10 or not all(_leaves(wall, kept_free) for wall in walls):
            continue
        kept_free += [(x, y, radius + SPARE + _CELL) for x, y in lane]
        solids = as_solids(walls + _clutter(rng, layout, body, lidar, walls, kept_free))
        cells = int(layout.length / _CELL), int(layout.width / _CELL)
        length = _route_length(solids, body.height, radius + SPARE, cells, lane, start, goal)
        if length < math.inf:
            return Scene(solids, (*start, rng.uniform(-math.pi, math.pi)), goal, length)


def _walls(rng, layout, body, lidar, radius):
    """The walls, and points along the lane on which the body drives straight through the door, if any."""
    length, width, no_lane = layout.length, layout.width, np.empty((0, 2))
    if layout.is_hall:
        beyond = lidar.reach + 2
        return room(-pick(rng, 0, 0, beyond), -beyond, length + beyond, width + beyond), no_lane
    walls = room(0, 0, length, width)
    if rng.random() < 0.35:
        return walls, no_lane
    x, y = rng.uniform(0.42, 0.58) * length, rng.uniform(radius + 0.3, width - radius - 0.3)
    half = body.half_width + body.margin + SPARE + rng.uniform(0, 0.35)
    walls += [block(x - 0.06, -1, x + 0.06, y - half), block(x - 0.06, y + half, x + 0.06, width + 1)]
    along = np.arange(-radius - 0.25, radius + 0.3, _CELL / 2)
    return walls, np.stack([x + along, np.full(len(along), y)], 1)


def _leaves(solid, circles):
    solids = as_solids([solid])
    return all(nearest(solids, x, y, math.inf) >= radius for x, y, radius in circles)


def _clutter(rng, layout, body, lidar, walls, kept_free):
    stop = body.max_vx * (0.5 + body.lag + body.max_vx / accelerations(body)[0] / 2)
    sight = max(turning_radius(body) + math.hypot(*lidar.mount[:2]), lidar.min_range) + stop
    thinnest = max(0.04, 1.5 * sight * lidar.fov / lidar.columns)
    z, (down, up) = lidar.mount[2], lidar.sure_elevations
    lowest_top = z + 0.05 + (sight * math.tan(lidar.tilt) if lidar.is_planar else 0.15)
    placed, circles = [], list(kept_free)
    if not lidar.is_planar and not lidar.cover.width:
        apart = _BLIND + 0.3
        start = (*kept_free[0][:2], kept_free[0][2] + math.hypot(*lidar.mount[:2]) + apart)
        for _ in range(4):
            low = (0, max(0.15, z + _BLIND * math.tan(down) + 0.05) + rng.uniform(0, 0.1))
            bottom = min(z + _BLIND * math.tan(up) - 0.05, rng.uniform(0.5, 1) * body.height - 0.1)
            heights = pick(rng, low, (bottom, body.height + 0.3) if bottom > 0.1 else low)
            solid, size = _piece(rng, layout, max(thinnest, 0.25), *heights)
            around = (*solid[:2], size + apart)
            if _leaves(solid, [start, *circles]) and all(_leaves(wall, [around]) for wall in walls[4:]):
                placed.append(solid)
                circles.append(around)
    for _ in range(rng.integers(0, 8) if layout.is_hall else rng.integers(6, 18)):
        top = max(lowest_top, pick(rng, 0, body.height + 0.1, 2.0)) + rng.uniform(0, 0.1)
        is_passable = not lidar.is_planar and rng.random() < 0.15
        bottom = max(body.height, z) + rng.uniform(0.15, 0.4)
        solid, _ = _piece(rng, layout, thinnest, *((bottom, bottom + 0.1) if is_passable else (0, top)))
        if _leaves(solid, circles):
            placed.append(solid)
    return placed


def _piece(rng, layout, thinnest, bottom, top):
    """A solid, and the radius of a circle around it."""
    x, y = rng.uniform(0, layout.length), rng.uniform(0, layout.width)
    if rng.random() < 0.4:
        radius = thinnest / 2 + pick(rng, 0, rng.uniform(0, 0.3))
        return cylinder(x, y, radius, bottom, top), radius
    length, width = thinnest + rng.uniform(0.1, 1.4), thinnest + rng.uniform(0, 0.6)
    return box(x, y, length, width, rng.uniform(0, math.pi), bottom, top), math.hypot(length, width) / 2


@njit(cache=True)
def _route_length(solids, height, radius, cells, lane, start, goal):
    """By breadth-first search, over cells on the lane or with room to turn."""
    steps, on_lane = np.full(cells, -1), np.zeros(cells, np.bool_)
    for x, y in lane:
        on_lane[int(x / _CELL), int(y / _CELL)] = True
    queue = [(int(start[0] / _CELL), int(start[1] / _CELL))]
    steps[queue[0]], done = 0, 0
    while done < len(queue):
        i, j = queue[done]
        done += 1
        if (i, j) == (int(goal[0] / _CELL), int(goal[1] / _CELL)):
            return steps[i, j] * _CELL
        for a, b in ((i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)):
            if 0 <= a < cells[0] and 0 <= b < cells[1] and steps[a, b] < 0:
                steps[a, b] = steps[i, j] + 1
                if on_lane[a, b] or nearest(solids, (a + 0.5) * _CELL, (b + 0.5) * _CELL, height) >= radius:
                    queue.append((a, b))
    return np.inf


def barn_solids(path, world):
    """A BARN world's cylinders, from the arrays of barn.npz."""
    with np.load(path) as arrays:
        first, end = arrays["center_offsets"][world : world + 2]
        return as_solids([cylinder(x, y, 0.075) for x, y in arrays["centers"][first:end].tolist()])
