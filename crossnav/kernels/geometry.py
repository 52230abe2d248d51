"""Plane geometry that works on plain numbers and on lanes alike."""

import math

import numpy as np

from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import LANES, Lanes, bits, first_bit, floor, load, lowest, maximum, minimum, where

FAR = 1e6
"""A distance beyond every world, whose square still fits a float32."""


@inline
def clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(value, low), high)


@inline
def wrap(angle: Lanes) -> Lanes:
    """The same angle in [-pi, pi)."""
    return angle - 2 * math.pi * floor(angle * (0.5 / math.pi) + 0.5)


@inline
def fraction(value: Lanes) -> Lanes:
    return value - floor(value)


@inline
def unit_vector(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine to 1e-8, by the series of a quarter of the angle, in half the library's time."""
    quarter = wrap(angle) / 4
    square = quarter * quarter
    sin = quarter * (
        1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * (1 / 362880))))
    )
    cos = 1 + square * (
        -1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40320 - square / 3628800)))
    )
    cos, sin = cos * cos - sin * sin, 2 * cos * sin
    return cos * cos - sin * sin, 2 * cos * sin


@inline
def bearing(x: Lanes, y: Lanes) -> Lanes:
    """atan2(y, x), to 2e-5 rad (Abramowitz and Stegun, 4.4.47)."""
    ratio = minimum(abs(x), abs(y)) / maximum(maximum(abs(x), abs(y)), 1e-20)
    square = ratio * ratio
    series = 0.1801410 + square * (-0.0851330 + square * 0.0208351)
    angle = ratio * (0.9998660 + square * (-0.3302995 + square * series))
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    return where(y < 0, -angle, angle)


@inline
def decay(value: Lanes) -> Lanes:
    """exp(-value) for value >= 0, to 0.02, as a polynomial that reaches 0 at 16."""
    base = maximum(1 - value * (1 / 16), 0)
    base *= base
    base *= base
    base *= base
    return base * base


@inline
def rotate(x: Lanes, y: Lanes, cos: Lanes, sin: Lanes) -> tuple[Lanes, Lanes]:
    return cos * x - sin * y, sin * x + cos * y


@inline
def nearest_on_segment(x0: Lanes, y0: Lanes, x1: Lanes, y1: Lanes) -> tuple[Lanes, Lanes]:
    """The point of a segment that is nearest to the origin."""
    dx, dy = x1 - x0, y1 - y0
    share = clip(-(x0 * dx + y0 * dy) / maximum(dx * dx + dy * dy, 1e-12), 0, 1)
    return x0 + share * dx, y0 + share * dy


@inline
def squared_distance_to_segment(x: Lanes, y: Lanes, x0: Lanes, y0: Lanes, x1: Lanes, y1: Lanes) -> Lanes:
    dx, dy = x1 - x0, y1 - y0
    # The reciprocal depends on the segment alone, so it leaves loops over points.
    share = clip(((x - x0) * dx + (y - y0) * dy) * (1 / maximum(dx * dx + dy * dy, 1e-12)), 0, 1)
    off_x, off_y = x - x0 - share * dx, y - y0 - share * dy
    return off_x * off_x + off_y * off_y


@inline
def least_lane(values: Lanes) -> int:
    """The first lane that holds the least of the values."""
    return first_bit(bits(values == lowest(values)))


@inline
def least_index(values: np.ndarray, count: int) -> int:
    """The first place of the least of `count` (up to 48) float32 values, which fill whole lanes."""
    least = load(values, 0)
    for first in range(LANES, count, LANES):
        least = minimum(least, load(values, first))
    places = 0
    for first in range(0, count, LANES):
        places |= bits(load(values, first) == lowest(least)) << first
    return first_bit(places) if places else 0
