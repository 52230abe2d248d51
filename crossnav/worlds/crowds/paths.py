"""Walkers' paths: laid through a point or a stretch of the robot's route, and walked at human rates."""

import math

import numpy as np

from crossnav.kernels.geometry import clip, rotate
from crossnav.kernels.jit import inline, kernel
from crossnav.routing.fields import Field, cell_at, distance_and_slope
from crossnav.worlds.crowds.walkers import Walker, Waypoint

MAX_WAYPOINTS = 96
_WALL_GAP = 0.08
"""Kept from walls, which covers the field's coarseness and the chords between waypoints."""
_COMFORT = 0.9
"""A path bends away from whatever is nearer than this."""
_SHARPEST_TURN = 0.22
_SIDEWAYS_ACCELERATION, _EASING = 0.8, 0.7
_STEADY_STEPS = 7
_CREEP = 0.15
"""The speed at which a walker reaches a place where it stops."""
_CORNER_TIME = 0.7
"""A careful walker takes at least this long to cover its distance from the nearest corner."""


@inline
def _clearance(field: Field, x: float, y: float) -> float:
    return field.values[cell_at(field, x, y)]


@kernel
def _extend(
    field: Field, path: np.ndarray, at: int, way: int, steps: int, step: complex, radius: float
) -> int:
    """Add up to `steps` waypoints after (`way` 1) or before (-1) index `at`. Returns the last one's index."""
    x, y, dx, dy = np.float64(path[at].x), np.float64(path[at].y), step.real, step.imag
    for _ in range(min(steps, len(path) - 1 - at if way > 0 else at)):
        distance, slope_x, slope_y = distance_and_slope(field, x + 3 * dx, y + 3 * dy)
        lean = (slope_y * dx - slope_x * dy) / abs(step) * max(_COMFORT - distance, 0)
        turn = clip(0.7 * lean, -_SHARPEST_TURN, _SHARPEST_TURN)
        dx, dy = rotate(dx, dy, math.sqrt(1 - turn * turn), turn)
        x, y = x + dx, y + dy
        if _clearance(field, x, y) < radius + 2 * _WALL_GAP:
            break
        at += way
        path[at].x, path[at].y = x, y
    return at


@inline
def _along(
    field: Field, route: np.ndarray, point: int, path: np.ndarray, way: int, steps: int, radius: float
) -> int:
    """Copy every second point of a route, from `point` and the middle of `path` on, while a walker fits."""
    at = len(path) // 2
    for index in range(point + 2 * way, point + 2 * way * (steps + 1), 2 * way):
        if not (0 <= index < len(route) and 0 < at < len(path) - 1):
            break
        if _clearance(field, route[index, 0], route[index, 1]) < radius + _WALL_GAP:
            break
        at += way
        path[at].x, path[at].y = route[index, 0], route[index, 1]
    return at


@inline
def _step_between(a: Waypoint, b: Waypoint) -> complex:
    return complex(np.float64(b.x - a.x), np.float64(b.y - a.y))


@kernel
def lay_path(
    field: Field,
    route: np.ndarray,
    point: int,
    step: complex,
    lengths: tuple[int, int],
    radius: float,
    path: np.ndarray,
) -> tuple[int, int]:
    """Write a path whose middle waypoint is a route's `point`, and return its first and last index.

    To either side it follows the route for `lengths[0]` waypoints, and then finds its own way for
    `lengths[1]`. If it follows none, it sets out by `step`.
    """
    middle = len(path) // 2
    path[middle].x, path[middle].y = route[point, 0], route[point, 1]
    if _clearance(field, route[point, 0], route[point, 1]) < radius + _WALL_GAP:
        return middle, middle
    first = _along(field, route, point, path, -1, lengths[0], radius)
    last = _along(field, route, point, path, 1, lengths[0], radius)
    back = _step_between(path[first + 1], path[first]) if first < last else -step
    ahead = _step_between(path[last - 1], path[last]) if first < last else step
    first = _extend(field, path, first, -1, lengths[1], back, radius)
    return first, _extend(field, path, last, 1, lengths[1], ahead, radius)


@kernel
def measure_path(field: Field, path: np.ndarray, walker: Walker, half_width: float, is_careful: bool) -> None:
    """Fill in a path's headings, leeway and speeds, up to `walker.speed`. Its pauses are set already."""
    last, spacing, aside = len(path) - 1, walker.spacing, walker.radius + half_width + 0.15
    for index in range(len(path)):
        here, before, after = path[index], path[max(index - 1, 0)], path[min(index + 1, last)]
        chord = _step_between(before, after)
        per_metre = 1 / math.sqrt(max(chord.real**2 + chord.imag**2, 1e-9))
        here.cos, here.sin = chord.real * per_metre, chord.imag * per_metre
        bend = abs((after.y - here.y) * here.cos - (after.x - here.x) * here.sin) * 2 / spacing**2 + 1e-3
        clearance = _clearance(field, here.x, here.y)
        here.leeway = clip(clearance - walker.radius - _WALL_GAP, 0, 0.3 / bend)
        here.speed = _CREEP if here.pause else min(walker.speed, math.sqrt(_SIDEWAYS_ACCELERATION / bend))
        if is_careful:
            here.speed = min(here.speed, clearance / _CORNER_TIME)
        left = _clearance(field, here.x - aside * here.sin, here.y + aside * here.cos)
        right = _clearance(field, here.x + aside * here.sin, here.y - aside * here.cos)
        here.narrow = max(left, right) < half_width + 0.2
    for sweep in range(2 * last):
        index, way = (sweep + 1, 1) if sweep < last else (2 * last - 1 - sweep, -1)
        here, before = path[index], path[index - way]
        here.speed = min(here.speed, math.sqrt(before.speed**2 + 2 * _EASING * spacing))
        here.leeway = min(here.leeway, before.leeway + 0.25 * spacing)


@kernel
def steady_pace(path: np.ndarray, walker: Walker) -> bool:
    """Slow a path to one pace over the stretch that leads to a walker's waypoint, if that is straight."""
    here, pace = path[int(walker.place)], walker.speed
    for step in range(-1, _STEADY_STEPS):
        point = path[min(max(int(walker.place) - step * walker.direction, 0), len(path) - 1)]
        pace = min(pace, point.speed)
        if point.narrow or pace < 0.6 or abs(point.sin * here.cos - point.cos * here.sin) > 0.15:
            return False
    for point in path:
        point.speed = min(point.speed, pace)
    return True


@kernel
def rewind(path: np.ndarray, walker: Walker, seconds: float) -> None:
    """Put a walker, which is at a waypoint, where it was this long before."""
    index, last = int(walker.place), len(path) - 1
    while True:
        if not 0 <= index - walker.direction <= last:
            walker.direction = -walker.direction
        earlier = index - walker.direction
        speed = (path[index].speed + path[earlier].speed) / 2
        if seconds < walker.spacing / speed:
            walker.place, walker.speed = index - walker.direction * seconds * speed / walker.spacing, speed
            return
        seconds, index = seconds - walker.spacing / speed, earlier
        if seconds < path[index].pause:
            walker.place, walker.speed, walker.waiting = index, 0, seconds
            return
        seconds -= path[index].pause
