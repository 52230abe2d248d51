"""Routes: evenly spaced points from a start to a goal, and the local goal that runs ahead on one."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR, nearest_on_segment
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record
from crossnav.routing.fields import Field, cell_at, centre_of, distance_and_slope
from crossnav.routing.search import GOAL, SETTLED, STEPS, Inflation

SPACING = 0.15
LOOKAHEAD = 2.0
_RELAXATIONS = 12
_SEARCH_WINDOW = 8
"""Progress moves by at most this many points a step, so it cannot jump to a later leg behind a wall."""


class Progress(Record):
    """A body on a route of `count` points: the length `remaining`, its `offset`, and its local goal."""

    count = index = 0
    spacing = remaining = offset = goal_x = goal_y = 0.0


@kernel
def trace(field: Field, marks: np.ndarray, x: float, y: float, points: np.ndarray) -> int:
    """Write the cells that a search's marks lead through from (x, y), and return how many fit."""
    cell = cell_at(field, x, y)
    points[0, 0], points[0, 1] = x, y
    for count in range(1, len(points)):
        if marks[cell] != GOAL | SETTLED:
            across, up = STEPS[marks[cell] - SETTLED]
            cell += across + up * field.columns
        points[count, 0], points[count, 1] = centre_of(field, cell)
        if marks[cell] == GOAL | SETTLED:
            return count + 1
    return len(points)


@inline
def _step_length(points: np.ndarray, index: int) -> float:
    return math.sqrt(
        (points[index + 1, 0] - points[index, 0]) ** 2 + (points[index + 1, 1] - points[index, 1]) ** 2
    )


@kernel
def respace(points: np.ndarray, count: int, spaced: np.ndarray) -> int:
    """Write the same polyline with points at most SPACING apart, evenly, and return how many."""
    length = 0.0
    for index in range(count - 1):
        length += _step_length(points, index)
    steps = min(max(math.ceil(length / SPACING), 1), len(spaced) - 1)
    index, covered, step_length = 0, 0.0, _step_length(points, 0)
    for step in range(steps + 1):
        wanted = length * step / steps
        while index < count - 2 and covered + step_length < wanted:
            index, covered, step_length = index + 1, covered + step_length, _step_length(points, index + 1)
        share = (wanted - covered) / max(step_length, 1e-9)
        for axis in range(2):
            spaced[step, axis] = points[index, axis] + share * (points[index + 1, axis] - points[index, axis])
    return steps + 1


@kernel
def smooth(field: Field, inflation: Inflation, traced: np.ndarray, count: int, route: np.ndarray) -> int:
    """Pull a traced route taut while obstacles push it away. Writes `route`, and spoils `traced`."""
    count = respace(traced, count, route)
    for sweep in range(2 * _RELAXATIONS):
        for index in range(1 + sweep % 2, count - 1, 2):
            x = (route[index - 1, 0] + route[index, 0] + route[index + 1, 0]) / 3
            y = (route[index - 1, 1] + route[index, 1] + route[index + 1, 1]) / 3
            distance, slope_x, slope_y = distance_and_slope(field, x, y)
            cramped = min(max(inflation.radius - distance, 0) / (inflation.radius - inflation.inscribed), 1.2)
            push = 0.02 * cramped * (1 + cramped)
            route[index, 0], route[index, 1] = x + push * slope_x, y + push * slope_y
    for index in range(count):
        traced[index, 0], traced[index, 1] = route[index, 0], route[index, 1]
    return respace(traced, count, route)


@inline
def begin_route(route: np.ndarray, count: int, progress: Progress) -> None:
    progress.count, progress.index = count, 0
    progress.spacing = max(_step_length(route, 0), _step_length(route, (count - 2) // 2), 1e-6)


@inline
def point_ahead(route: np.ndarray, progress: Progress, distance: float) -> tuple[float, float]:
    last = progress.count - 1
    place = last - max(progress.remaining - distance, 0) / progress.spacing
    index = min(max(int(place), 0), last - 1)
    x, y, share = route[index, 0], route[index, 1], place - index
    return x + share * (route[index + 1, 0] - x), y + share * (route[index + 1, 1] - y)


@kernel
def follow(route: np.ndarray, progress: Progress, x: float, y: float) -> None:
    """Move `progress` to the point of the route nearest (x, y), and the local goal LOOKAHEAD beyond it."""
    last, nearest, least = progress.count - 1, progress.index, FAR
    for index in range(max(nearest - _SEARCH_WINDOW // 2, 0), min(nearest + _SEARCH_WINDOW, last)):
        dx = (route[index, 0] + route[index + 1, 0]) / 2 - x
        dy = (route[index, 1] + route[index + 1, 1]) / 2 - y
        if dx * dx + dy * dy < least:
            nearest, least = index, dx * dx + dy * dy
    x0, y0 = route[nearest, 0] - x, route[nearest, 1] - y
    dx, dy = nearest_on_segment(x0, y0, route[nearest + 1, 0] - x, route[nearest + 1, 1] - y)
    position = nearest + math.sqrt((dx - x0) ** 2 + (dy - y0) ** 2) / progress.spacing
    progress.index, progress.offset = nearest, math.sqrt(dx * dx + dy * dy)
    progress.remaining = max(last - position, 0) * progress.spacing
    progress.goal_x, progress.goal_y = point_ahead(route, progress, LOOKAHEAD)
