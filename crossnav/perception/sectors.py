"""The bearings of an observation's ranges: sector i of n is centred on -pi + i * 2 pi / n."""

import math

import numpy as np

from crossnav.kernels.geometry import bearing
from crossnav.kernels.jit import inline
from crossnav.kernels.lanes import LANES, Lanes, floor, where


def bearings(count: int) -> np.ndarray:
    return -math.pi + np.arange(count) * (2 * math.pi / count)


def directions(count: int) -> np.ndarray:
    """(2, count) float32: the cosine and sine of each bearing."""
    return np.stack([np.cos(bearings(count)), np.sin(bearings(count))]).astype(np.float32)


def mirror_ranges(ranges: np.ndarray) -> np.ndarray:
    """The ranges with left and right swapped."""
    return np.roll(ranges[..., ::-1], 1, axis=-1)


@inline
def sector_position(x: Lanes, y: Lanes, count: int) -> Lanes:
    """A point's bearing in sectors: sector i spans [i, i + 1), and sector 0 also [count, count + 0.5]."""
    return (bearing(x, y) + math.pi) * (count / (2 * math.pi)) + 0.5


@inline
def sector_at(position: float, count: int) -> int:
    return int(position) if 0 <= position < count else 0


@inline
def sectors_at(positions: Lanes, count: int) -> Lanes:
    return where((positions >= 0) & (positions < count), floor(positions), 0)


@inline
def block_at(start: int, count: int) -> tuple[int, int]:
    """Where to load sixteen of `count` sectors, moved back to fit; and a bit for each from `start` on."""
    first = min(start, count - LANES)
    return first, -1 << (start - first)


@inline
def around(index: int, count: int) -> int:
    """The index, among `count` sectors or bins, of one that is less than a turn out of range."""
    return index + count if index < 0 else index - count if index >= count else index
