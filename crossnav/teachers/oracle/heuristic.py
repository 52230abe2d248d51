"""The oracle's estimate of the time to go: fast marching over the true map, plus turning and speeding up."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, bearing, rotate
from crossnav.kernels.jit import allocating_kernel, inline
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, Twist
from crossnav.routing.fields import Field, cell_at, centre_of
from crossnav.routing.search import inflation_of


class CostToGo(NamedTuple):
    """For each cell of `grid`, (n, 3): the priced metres to the goal or FAR, and the way onward."""

    grid: Field
    cells: np.ndarray


@inline
def _upwind(cells: np.ndarray, settled: np.ndarray, cell: int, stride: int) -> tuple[float, float]:
    """The lesser settled cost on either side of a cell, and that side."""
    before = cells[cell - stride, 0] if settled[cell - stride] else FAR
    after = cells[cell + stride, 0] if settled[cell + stride] else FAR
    return (np.float64(before), -1.0) if before < after else (np.float64(after), 1.0)


@allocating_kernel
def march(field: Field, body: Body, goal: tuple[float, float], cramped_price: float) -> np.ndarray:
    """`CostToGo.cells`, where a metre in the narrowest passage costs `cramped_price` metres more."""
    inscribed, inflated = inflation_of(body)
    cells, settled = (
        np.zeros((field.rows * field.columns, 3), np.float32),
        np.zeros(len(field.values), np.bool_),
    )
    cells[:, 0] = FAR
    source = cell_at(field, goal[0], goal[1])
    cells[source, 0], heap = 0, [(0.0, source)]
    while heap:
        cell = heapq.heappop(heap)[1]
        if settled[cell]:
            continue
        settled[cell] = True
        for other in (cell - 1, cell + 1, cell - field.columns, cell + field.columns):
            x, y = centre_of(field, other)
            if settled[other] or cell_at(field, x, y) != other:
                continue
            away = math.sqrt((x - goal[0]) ** 2 + (y - goal[1]) ** 2)
            if field.values[other] < (inscribed if away > 0.35 else min(inscribed, field.values[source])):
                continue
            step = field.cell * (
                1
                + cramped_price * min(max(inflated - field.values[other], 0) / (inflated - inscribed), 1) ** 2
            )
            a, side_x = _upwind(cells, settled, other, 1)
            b, side_y = _upwind(cells, settled, other, field.columns)
            cost = (
                min(a, b) + step
                if abs(a - b) >= step
                else (a + b + math.sqrt(2 * step**2 - (a - b) ** 2)) / 2
            )
            if cost < cells[other, 0]:
                cells[other, 0] = cost
                cells[other, 1], cells[other, 2] = (
                    side_x * max(cost - a, 0) / step,
                    side_y * max(cost - b, 0) / step,
                )
                heapq.heappush(heap, (cost, other))
    return cells


@inline
def time_to_go(costs: CostToGo, body: Body, pose: Pose, twist: Twist) -> float:
    """In seconds; FAR where the body does not fit, or has no way to the goal."""
    grid = costs.grid
    across, up = (pose.x - grid.left) / grid.cell - 0.5, (pose.y - grid.bottom) / grid.cell - 0.5
    if not (0 <= across < grid.columns - 1 and 0 <= up < grid.rows - 1):
        return FAR
    total = metres = way_x = way_y = 0.0
    for row in (int(up), int(up) + 1):
        for column in (int(across), int(across) + 1):
            cell, dx, dy = costs.cells[row * grid.columns + column], across - column, up - row
            if cell[0] < FAR:
                weight = (1.001 - abs(dx)) * (1.001 - abs(dy))
                metres += weight * (cell[0] - grid.cell * (dx * cell[1] + dy * cell[2]))
                total, way_x, way_y = total + weight, way_x + weight * cell[1], way_y + weight * cell[2]
    if not total:
        return FAR
    ahead, left = rotate(way_x / total, way_y / total, pose.cos, -pose.sin)
    # A turn under way will carry on while it brakes.
    turn = abs(bearing(ahead, left) - twist.yaw_rate * abs(twist.yaw_rate) / (2 * body.max_yaw_accel))
    lacking = body.max_vx - twist.vx * ahead - twist.vy * left
    turning = 0.7 * turn * turn / (turn + 0.7) / body.max_yaw_rate
    return (metres / total + max(lacking, 0) ** 2 / (2 * body.max_ax)) / body.max_vx + turning
