"""The cheapest ways to a goal across a distance field, for a disc that prefers clearance."""

import math
from typing import Any, NamedTuple

import numpy as np

from crossnav.kernels.geometry import clip
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import first_bit
from crossnav.kernels.records import Record
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of
from crossnav.routing.fields import Field

UNREACHED, BORDER, GOAL = 8, 9, 10
SETTLED = 16
"""A cell's mark is one of the above or the index of a step in STEPS, plus SETTLED once it is final."""
STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1))
_ACROSS, _UP = np.transpose(STEPS).copy()
_LENGTHS = np.sqrt(_ACROSS**2 + _UP**2)
BUCKETS = 32
"""A ring of this many unit-wide buckets orders the open cells; no step costs as much."""
LEAST_INSCRIBED = 0.11
"""With less, neighbouring cells could lie on either side of a thin wall."""
_CRAMPED_COST = 4.0
_SQUEEZE_COST = 12.0
_TIGHT, _TIGHT_COST = 0.09, 16.0
"""A clumsy body pays up to this much a cell within this distance of the least that it needs."""
_SETTING_OUT, _TURNING_COST = 8, 1.5
"""Within this many cells of the start, it pays this much for each that lies abeam, and twice that astern."""
_NEAR_END = 3
"""Within this many cells of either end, a route may be narrower than the body needs."""


class Frontier(Record):
    """How far a search has come: each bucket's size, the cost `level` reached, and the `open` cells.

    For a body that `is_clumsy`, tight gaps cost more, and so does setting out other than along its heading.
    """

    sizes = np.zeros(BUCKETS, np.int32)
    level = open = goal = start = 0
    max_length = heading_cos = heading_sin = 0.0
    is_clumsy = False


class Inflation(NamedTuple):
    """As in a Nav2 costmap: a route stays `inscribed` from obstacles, and pays for coming within `radius`."""

    inscribed: float
    radius: float


class Search(NamedTuple):
    """Work space: three values per cell, the buckets (BUCKETS, any size) and one Frontier."""

    marks: np.ndarray
    costs: np.ndarray
    lengths: np.ndarray
    buckets: np.ndarray
    frontier: np.ndarray


def new_search(cells: int) -> Search:
    return Search(
        np.empty(cells, np.uint8),
        np.empty(cells, np.float32),
        np.empty(cells, np.float32),
        np.empty((BUCKETS, cells // 8 + 1024), np.int32),
        Frontier.array(),
    )


@kernel
def inflation_of(body: Body) -> Inflation:
    inscribed = min(max(np.float64(body.half_width + body.margin), LEAST_INSCRIBED), 1.2)
    return Inflation(
        inscribed, min(max(envelope_of(body).turning_radius + body.margin + 0.05, inscribed + 0.3), 1.5)
    )


@inline
def _push(search: Search, frontier: Frontier, cell: int, level: int) -> None:
    """A full bucket spills into the next, which costs a little optimality and loses no cell."""
    for bucket in range(level, frontier.level + BUCKETS):
        ring = bucket & (BUCKETS - 1)
        if frontier.sizes[ring] < search.buckets.shape[1]:
            search.buckets[ring, frontier.sizes[ring]] = cell
            frontier.sizes[ring] += 1
            frontier.open += 1
            return


@kernel
def begin_search(field: Field, search: Search, goal: int, start: int, max_length: float) -> None:
    """Search from the cell `goal` to the cell `start` or, if that is -1, to all within `max_length`."""
    cells, frontier = field.rows * field.columns, search.frontier[0]
    search.marks[:cells] = UNREACHED
    search.marks[: field.columns] = search.marks[cells - field.columns : cells] = BORDER | SETTLED
    for row in range(1, field.rows):
        search.marks[row * field.columns - 1] = search.marks[row * field.columns] = BORDER | SETTLED
    frontier.sizes[:], frontier.is_clumsy = 0, False
    frontier.goal, frontier.start, frontier.max_length, frontier.open = goal, start, max_length, 0
    frontier.level = int(_cells_apart(field, goal, start)) if start >= 0 else 0
    search.marks[goal], search.costs[goal], search.lengths[goal] = GOAL, 0, 0
    _push(search, frontier, goal, frontier.level)


@inline
def _octile(columns: int, rows: int) -> float:
    return max(abs(columns), abs(rows)) + (math.sqrt(2) - 1) * min(abs(columns), abs(rows))


@inline
def _cells_apart(field: Field, cell: int, other: int) -> float:
    return _octile(
        cell % field.columns - other % field.columns, cell // field.columns - other // field.columns
    )


@inline
def is_reached(search: Search, cell: int) -> bool:
    return search.marks[cell] >= SETTLED and search.marks[cell] != BORDER | SETTLED


@inline
def _clumsy_price(field: Field, inflation: Inflation, frontier: Frontier, cell: int) -> float:
    price = _TIGHT_COST * clip(1 - (field.values[cell] - inflation.inscribed) / _TIGHT, 0.0, 1.0)
    across = cell % field.columns - frontier.start % field.columns
    up = cell // field.columns - frontier.start // field.columns
    distance = math.sqrt(across * across + up * up)
    if distance < _SETTING_OUT:
        price += _TURNING_COST * (1 - (across * frontier.heading_cos + up * frontier.heading_sin) / distance)
    return price


@kernel
def continue_search(field: Field, inflation: Inflation, search: Search, budget: int) -> bool:
    """Settle up to `budget` more cells. True once the start is reached, or nothing more can be."""
    frontier, marks, stride = search.frontier[0], search.marks, field.columns
    start_row, start_column = frontier.start // stride, frontier.start % stride
    per_metre = 1 / (inflation.radius - inflation.inscribed)
    while frontier.open and budget:
        ring = frontier.level & (BUCKETS - 1)
        if not frontier.sizes[ring]:
            frontier.level += 1
            continue
        frontier.sizes[ring] -= 1
        frontier.open -= 1
        cell: Any = np.int64(search.buckets[ring, frontier.sizes[ring]])
        if marks[cell] >= SETTLED:
            continue
        marks[cell] |= SETTLED
        budget -= 1
        if cell == frontier.start:
            frontier.open = 0
            break
        cramped = max(inflation.radius - field.values[cell], 0) * per_metre
        price = 1 + _CRAMPED_COST * cramped * cramped
        if field.values[cell] < inflation.inscribed:
            ends = _cells_apart(field, cell, frontier.goal), _cells_apart(field, cell, frontier.start)
            if (
                frontier.start < 0
                or min(ends) > _NEAR_END
                or (field.values[cell] < LEAST_INSCRIBED and ends[0] > 0)
            ):
                continue
            price = _SQUEEZE_COST
        if frontier.is_clumsy:
            price += _clumsy_price(field, inflation, frontier, cell)
        if search.lengths[cell] >= frontier.max_length:
            continue
        row = cell // stride if frontier.start >= 0 else 0
        # Which neighbours gain cannot be foreseen, so they are found with no branch.
        cheaper, so_far = 0, search.costs[cell]
        for step in range(8):
            other: Any = np.uint64(cell - _ACROSS[step] - _UP[step] * stride)
            is_cheaper = (marks[other] < UNREACHED) & (so_far + _LENGTHS[step] * price < search.costs[other])
            cheaper |= int(is_cheaper | (marks[other] == UNREACHED)) << step
        while cheaper:
            step, cheaper = first_bit(cheaper), cheaper & cheaper - 1
            across, up = _ACROSS[step], _UP[step]
            other, cost = np.uint64(cell - across - up * stride), so_far + _LENGTHS[step] * price
            marks[other], search.costs[other] = step, cost
            search.lengths[other] = search.lengths[cell] + _LENGTHS[step] * field.cell
            if frontier.start >= 0:
                cost += _octile(cell - row * stride - across - start_column, row - up - start_row)
            _push(search, frontier, other, min(max(int(cost), frontier.level), frontier.level + BUCKETS - 1))
    return frontier.open == 0
