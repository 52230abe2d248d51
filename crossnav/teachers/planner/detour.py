"""The long way round: the shortest path across a coarse grid, for when no single turning point will do.

The grid's rows lie across the body, because a sweep crosses all rows at once but only one column.
"""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, load, minimum, splat, store, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.points import Points
from crossnav.perception.sectors import directions
from crossnav.routing.fields import Field, cell_at, centre_of, stamp_disc
from crossnav.teachers.planner.weights import Weights

_SIDE, _CELL = 48, 0.2
_CELLS = _SIDE * _SIDE
REACH = _SIDE * _CELL / 2
_BLOCKED_PRICE = 40.0
_FIRST_STEP = 0.57
_VIA_STEPS, _GOAL_STEPS = 2, 9
_RING = directions(48)[:, 1::2].copy()
"""No first step lies on an axis, where cells meet, so that left and right are treated alike."""
_AROUND = np.array([-_SIDE - 1, _SIDE - 1, -_SIDE + 1, _SIDE + 1, -1, 1, -_SIDE, _SIDE])


class Grid(Record):
    """Work space: what a metre costs in each cell, and the cost from there to the goal."""

    prices = costs = floats(_CELLS + LANES)


@inline
def _set_prices(w: Weights, field: Field, points: Points, need: float) -> None:
    """What a metre costs in each cell: more near obstacles, and far more where the body does not fit."""
    need, prices = max(0.85 * need, 0.16), field.values
    prices[:] = need + w.comfort
    for index in range(points.count):
        stamp_disc(field, points.y[index], points.x[index], 0.0, need + w.comfort)
    for cell in range(0, _CELLS, LANES):
        spare = load(prices, cell) - need
        store(prices, cell, where(spare < 0, _BLOCKED_PRICE, 2 - spare * (1 / w.comfort)))
    for row in range(_SIDE):
        prices[row * _SIDE] = prices[row * _SIDE + _SIDE - 1] = FAR


@inline
def _sweep(prices: np.ndarray, costs: np.ndarray, backwards: bool, limit: float) -> bool:
    """Lower each cell's cost by way of its neighbours, row by row. False if none under `limit` fell."""
    blocks, fell = (_CELLS - 2 * _SIDE) // LANES, 0
    for block in range(blocks):
        at = _SIDE + LANES * (blocks - 1 - block if backwards else block)
        at += at == _SIDE
        slanted = straight = splat(FAR)
        for step in range(4):
            slanted = minimum(slanted, load(costs, at + _AROUND[step]))
            straight = minimum(straight, load(costs, at + _AROUND[step + 4]))
        price = load(prices, at) * _CELL
        cost = minimum(load(costs, at), minimum(straight + price, slanted + math.sqrt(2) * price))
        fell |= bits(cost < minimum(load(costs, at) - 0.01, limit))
        store(costs, at, cost)
    return fell != 0


@inline
def _first_step(field: Field, costs: np.ndarray, against: tuple[float, float]) -> tuple[int, float]:
    """The best cell to set out for, and the cost by way of it."""
    cell, least = 0, math.inf
    for index in range(_RING.shape[1]):
        x, y = _RING[0, index], _RING[1, index]
        start = cell_at(field, _FIRST_STEP * y, _FIRST_STEP * x)
        halfway = cell_at(field, _FIRST_STEP * y / 2, _FIRST_STEP * x / 2)
        cost = costs[start] + field.values[halfway] * _FIRST_STEP + x * against[0] + y * against[1]
        if cost < least:
            cell, least = start, cost
    return cell, least


@kernel
def way_round(
    w: Weights,
    grid: Grid,
    points: Points,
    need: float,
    against: tuple[float, float],
    goal: tuple[float, float],
) -> tuple[float, float, float, float]:
    """A near and a farther point of the path to `goal`. Setting out along `against` costs its length."""
    field, costs = Field(grid.prices, _SIDE, _SIDE, _CELL, -REACH, -REACH), grid.costs
    _set_prices(w, field, points, need)
    costs[:] = FAR
    costs[cell_at(field, goal[1], goal[0])] = 0
    cell, least = _first_step(field, costs, against)
    for sweep in range(4 * _SIDE):
        if not _sweep(grid.prices, costs, sweep % 2 == 0, least + math.hypot(against[0], against[1])):
            break
        cell, least = _first_step(field, costs, against)
    via = cell
    for step in range(_GOAL_STEPS):
        onward = cell
        for offset in _AROUND:
            onward = cell + offset if costs[cell + offset] < costs[onward] else onward
        cell, via = onward, onward if step < _VIA_STEPS else via
    return centre_of(field, via)[::-1] + centre_of(field, cell)[::-1]
