"""Where beams are known to have crossed: a bit for each cell of a window that follows the body."""

import math

import numpy as np

from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import maximum, minimum
from crossnav.kernels.records import Record

SIDE, _WORD = 512, 64
_WORDS = SIDE // _WORD
USABLE_CELLS = SIDE // 2 - _WORD // 2 - 4
"""The window reaches at least this far from the body in every direction."""


class FreeSpace(Record):
    """A grid whose corner lies at (`left`, `bottom`) by odometry. Other places are measured from that corner.

    The start circle is free without having been seen. `edges` is work space, and all zero between calls.
    """

    cells = edges = np.zeros((SIDE + 1, _WORDS), np.int64)
    cell = left = bottom = start_x = start_y = start_radius = 0.0


@inline
def is_free(space: FreeSpace, x: float, y: float) -> bool:
    column, row = x * (1 / space.cell), y * (1 / space.cell)
    if 0 <= column < SIDE and 0 <= row < SIDE:
        word = space.cells[np.uint64(row), np.uint64(column) // np.uint64(_WORD)]
        if (word >> (int(column) & (_WORD - 1))) & 1:
            return True
    return (x - space.start_x) ** 2 + (y - space.start_y) ** 2 < space.start_radius**2


@inline
def forget_cell(space: FreeSpace, x: float, y: float) -> None:
    column, row = x * (1 / space.cell), y * (1 / space.cell)
    if 0 <= column < SIDE and 0 <= row < SIDE:
        space.cells[int(row), int(column) // _WORD] &= ~(1 << (int(column) % _WORD))


@kernel
def follow_body(space: FreeSpace, x: float, y: float) -> tuple[float, float]:
    """Keep a place by odometry near the window's middle. Returns how far the corner has moved."""
    stride = _WORD * space.cell
    across, up = (x - space.left) / stride - _WORDS / 2, (y - space.bottom) / stride - _WORDS / 2
    if max(abs(across), abs(up)) < 0.55:
        return 0.0, 0.0
    across, up = np.rint(across), np.rint(up)
    words, rows = int(min(max(across, -_WORDS), _WORDS)), int(min(max(up, -_WORDS), _WORDS)) * _WORD
    for row in range(max(-rows, 0), min(SIDE - rows, SIDE)):
        for word in range(max(-words, 0), min(_WORDS - words, _WORDS)):
            space.edges[row, word] = space.cells[row + rows, word + words]
    for row in range(SIDE):
        for word in range(_WORDS):
            space.cells[row, word], space.edges[row, word] = space.edges[row, word], 0
    dx, dy = across * stride, up * stride
    space.left, space.bottom, space.start_x, space.start_y = (
        space.left + dx,
        space.bottom + dy,
        space.start_x - dx,
        space.start_y - dy,
    )
    return dx, dy


@kernel
def keep_only_near(space: FreeSpace, x: float, y: float, radius: float) -> None:
    for row in range(SIDE):
        for column in range(SIDE):
            if ((column + 0.5) * space.cell - x) ** 2 + ((row + 0.5) * space.cell - y) ** 2 > radius * radius:
                space.cells[row, column // _WORD] &= ~(1 << (column % _WORD))


@inline
def _in_cells(space: FreeSpace, length: float) -> float:
    """From the first cell's middle, and within the window."""
    cells = length * (1 / space.cell) - 0.5
    return min(cells, SIDE - 1.0) if cells > 0 else 0.0


@kernel
def fill_polygon(space: FreeSpace, xs: np.ndarray, ys: np.ndarray) -> None:
    """Mark the cells whose middles lie inside. Each edge flips the bits that lie above it."""
    x0, y0 = _in_cells(space, xs[-1]), _in_cells(space, ys[-1])
    lowest = highest = y0
    for corner in range(len(xs)):
        x1, y1 = _in_cells(space, xs[corner]), _in_cells(space, ys[corner])
        first, end = math.ceil(min(x0, x1)), math.ceil(max(x0, x1))
        if first < end:
            slope = (y1 - y0) / (x1 - x0)
            for column in range(first, end):
                above = np.uint64(min(y0 + (column - x0) * slope + 1, SIDE))
                space.edges[above, np.uint64(column) // np.uint64(_WORD)] ^= 1 << (column & (_WORD - 1))
        x0, y0, lowest, highest = x1, y1, min(lowest, y1), max(highest, y1)
    last = min(int(highest) + 2, SIDE)
    for row in range(int(lowest), last):
        at = np.uint64(row)
        for word in range(_WORDS):
            inside, space.edges[at, word] = space.edges[at, word], 0
            space.cells[at, word] |= inside
            space.edges[at + np.uint64(1), word] ^= inside
    space.edges[last] = 0


@inline
def free_distance(
    space: FreeSpace, x: float, y: float, cos: float, sin: float, start: float, limit: float
) -> float:
    """How far a ray is free from `start` on; infinite if it is as far as `limit`."""
    free = distance = ahead = start
    while is_free(space, x + distance * cos, y + distance * sin):
        if distance >= limit:
            return math.inf
        # Steps stay shorter than the gap between two sectors' rays.
        ahead = maximum(ahead + space.cell, 1.04 * ahead)
        free, distance = distance, minimum(ahead, limit)
    for _ in range(3):
        middle = (free + distance) / 2
        is_inside = is_free(space, x + middle * cos, y + middle * sin)
        free, distance = (middle, distance) if is_inside else (free, middle)
    return free
