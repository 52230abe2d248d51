"""A point cloud as the lidar saw it: the nearest point at each bearing and elevation."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import (
    LANES,
    Lanes,
    bits,
    first_bit,
    highest,
    lane,
    load,
    maximum,
    splat,
    sqrt,
    where,
)
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.returns import SensorFrame
from crossnav.perception.lidar.ring import BINS, bin_at, bin_position

ROWS, WORD = 128, 32
DISTANCE, HEIGHT, POSITION = range(3)
_BLOCK = 256


class RangeImage(Record):
    """Only the pixels whose bit is set in `filled` hold anything.

    Attributes:
        pixels: A point's level DISTANCE from the lidar, its HEIGHT, and its `bin_position`.
        spread: The steepest slope out of the lidar's own plane at which it has yet returned a point.
    """

    pixels, filled = floats(BINS, ROWS, 3), np.zeros((BINS, ROWS // WORD), np.int64)
    spread, frame = 0.0, SensorFrame()
    x = y = z = floats(_BLOCK)


@inline
def row_position(rise: Lanes, distance: Lanes) -> Lanes:
    """Rows are finest at the horizon, about a degree, and need no arctangent."""
    return (rise / maximum(distance + abs(rise), 1e-9) + 1) * (0.4999 * ROWS)


@inline
def _project_block(image: RangeImage, lidar: SensorFrame, count: int) -> int:
    """Enter the first `count` points of the work space. 0 if none is a valid return."""
    frame, axes, up, spread, valid = image.frame, image.frame.axes, lidar.axes[:, 2], splat(image.spread), 0
    for first in range(0, count, LANES):
        a, b, c = load(image.x, first), load(image.y, first), load(image.z, first)
        x = frame.x - lidar.x + axes[0, 0] * a + axes[0, 1] * b + axes[0, 2] * c
        y = frame.y - lidar.y + axes[1, 0] * a + axes[1, 1] * b + axes[1, 2] * c
        z = frame.z - lidar.z + axes[2, 0] * a + axes[2, 1] * b + axes[2, 2] * c
        squared, distance = x * x + y * y + z * z, sqrt(x * x + y * y)
        is_return = (abs(a) + abs(b) + abs(c) > 0) & (squared < FAR) & (distance > 0.01)
        spread = maximum(spread, where(is_return, abs(up[0] * x + up[1] * y + up[2] * z) / sqrt(squared), 0))
        positions, rows, left = bin_position(x, y), row_position(z, distance), bits(is_return)
        valid |= left
        while left:
            at = first_bit(left)
            left &= left - 1
            index, row = np.uint64(bin_at(lane(positions, at))), np.uint64(int(lane(rows, at)) & (ROWS - 1))
            pixel, word, bit = (
                image.pixels[index, row],
                row // np.uint64(WORD),
                1 << np.int64(row % np.uint64(WORD)),
            )
            if not image.filled[index, word] & bit or lane(distance, at) < pixel[DISTANCE]:
                pixel[DISTANCE], pixel[HEIGHT] = lane(distance, at), lane(z, at) + lidar.z
                pixel[POSITION] = lane(positions, at)
                image.filled[index, word] |= bit
    image.spread = highest(spread)
    return valid


@kernel
def project(image: RangeImage, lidar: SensorFrame, points: np.ndarray) -> bool:
    """Fill the image from points in its `frame`. False if none is a valid return."""
    image.filled[:] = 0
    valid = 0
    for first in range(0, len(points), _BLOCK):
        count = min(len(points) - first, _BLOCK)
        for index in range(count):
            row = np.uint64(first + index)
            image.x[index], image.y[index], image.z[index] = points[row, 0], points[row, 1], points[row, 2]
        for index in range(count, count + -count % LANES):
            image.x[index] = math.nan
        valid |= _project_block(image, lidar, count)
    return valid != 0


@inline
def next_row(image: RangeImage, index: int, row: int) -> int:
    """A bin's first filled row from `row` on; ROWS if there is none."""
    while row < ROWS:
        left = image.filled[index, row // WORD] >> (row % WORD)
        if left:
            return row + first_bit(left)
        row += WORD - row % WORD
    return ROWS


@inline
def is_crossed(
    image: RangeImage, lidar: SensorFrame, index: int, distance: float, low: float, high: float, beyond: float
) -> bool:
    """Whether a ray in a bin passed `distance` between two heights, and went on for `beyond`."""
    row = next_row(image, index, max(int(row_position(low - lidar.z, distance)), 0))
    while row <= min(row_position(high - lidar.z, distance), ROWS - 1):
        pixel = image.pixels[index, row]
        z = lidar.z + (pixel[HEIGHT] - lidar.z) * distance / pixel[DISTANCE]
        if pixel[DISTANCE] > distance + beyond and low <= z <= high:
            return True
        row = next_row(image, index, row + 1)
    return False
