"""Grids of the distance to the nearest obstacle, on which routes are planned."""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANE_INDICES, LANES, load, minimum, sqrt, store
from crossnav.robot.envelope import Envelope, squared_gap
from crossnav.robot.motion import Pose, to_local

CELL = 0.1
"""The side of the cells on which routes are searched, in metres."""


class Field(NamedTuple):
    """Distances at the centres of square cells, row by row, with LANES spare values at the end."""

    values: np.ndarray
    rows: int
    columns: int
    cell: float
    left: float
    bottom: float


def window_around(field: Field, x: float, y: float, reach: float) -> Field:
    """A copy of the part of a field within `reach` of (x, y) along each axis."""
    row, column = (int(max(low - reach, 0) / field.cell) for low in (y - field.bottom, x - field.left))
    span = math.ceil(2 * reach / field.cell)
    part = field.values[:-LANES].reshape(field.rows, field.columns)[row : row + span, column : column + span]
    values = np.zeros(part.size + LANES, np.float32)
    values[:-LANES].reshape(part.shape)[:] = part
    left, bottom = field.left + column * field.cell, field.bottom + row * field.cell
    return Field(values, len(part), part.shape[1], field.cell, left, bottom)


@inline
def cell_at(field: Field, x: float, y: float) -> int:
    """The index of the cell that holds a point, or of the nearest one inside the border."""
    column = min(max(int((x - field.left) / field.cell), 1), field.columns - 2)
    return min(max(int((y - field.bottom) / field.cell), 1), field.rows - 2) * field.columns + column


@inline
def centre_of(field: Field, cell: int) -> tuple[float, float]:
    row, column = cell // field.columns, cell % field.columns
    return field.left + (column + 0.5) * field.cell, field.bottom + (row + 0.5) * field.cell


@inline
def distance_and_slope(field: Field, x: float, y: float) -> tuple[float, float, float]:
    """The distance and its gradient, which fades across a ridge instead of flipping."""
    across = min(max((x - field.left) / field.cell - 0.5, 1), field.columns - 2.001)
    up = min(max((y - field.bottom) / field.cell - 0.5, 1), field.rows - 2.001)
    corner, values, stride = int(up) * field.columns + int(across), field.values, field.columns
    across, up = across - int(across), up - int(up)
    distance = slope_x = slope_y = 0.0
    for cell, weight in (
        (corner, (1 - across) * (1 - up)),
        (corner + 1, across * (1 - up)),
        (corner + stride, (1 - across) * up),
        (corner + stride + 1, across * up),
    ):
        distance += weight * values[np.uint64(cell)]
        slope_x += weight * (values[np.uint64(cell + 1)] - values[np.uint64(cell - 1)])
        slope_y += weight * (values[np.uint64(cell + stride)] - values[np.uint64(cell - stride)])
    return distance, slope_x * 0.5 / field.cell, slope_y * 0.5 / field.cell


@kernel
def stamp(field: Field, pose: Pose, shape: Envelope, reach: float) -> None:
    """Lower the field to the distance from a rounded rectangle, out to `reach`."""
    reach += shape.rounding
    half_x = abs(pose.cos) * shape.half_length + abs(pose.sin) * shape.half_width + reach
    half_y = abs(pose.sin) * shape.half_length + abs(pose.cos) * shape.half_width + reach
    first_column = max(int((pose.x - half_x - field.left) / field.cell), 0)
    end_column = min(int((pose.x + half_x - field.left) / field.cell) + 1, field.columns)
    first_row = max(int((pose.y - half_y - field.bottom) / field.cell), 0)
    end_row = min(int((pose.y + half_y - field.bottom) / field.cell) + 1, field.rows)
    for column in range(first_column, end_column, LANES):
        columns = load(LANE_INDICES, 0) + column
        # Lanes past the end of a row belong to the next one, so they are sent far away.
        xs = (columns + 0.5) * field.cell + field.left + 1e3 * (columns - minimum(columns, field.columns - 1))
        for row in range(first_row, end_row):
            x, y = to_local(pose, xs, field.bottom + (row + 0.5) * field.cell)
            at, distances = row * field.columns + column, sqrt(squared_gap(shape, x, y)) - shape.rounding
            store(field.values, at, minimum(load(field.values, at), distances))


@inline
def stamp_disc(field: Field, x: float, y: float, radius: float, reach: float) -> None:
    centre = Pose(np.float64(x), np.float64(y), 0.0, 1.0, 0.0)
    stamp(field, centre, Envelope(0.0, 0.0, 0.0, radius, radius), reach)


@kernel
def keep_best_of_four(fine: Field, coarse: Field) -> None:
    """Halve the resolution without closing any gap."""
    for row in range(coarse.rows):
        for column in range(coarse.columns):
            at, values = np.uint64(2 * (row * fine.columns + column)), fine.values
            above, right = at + np.uint64(fine.columns), np.uint64(1)
            best = max(max(values[at], values[at + right]), max(values[above], values[above + right]))
            coarse.values[np.uint64(row * coarse.columns + column)] = best
