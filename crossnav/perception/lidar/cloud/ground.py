"""The ground's height around a 3D lidar: level, unless its lowest points show a gentle slope."""

import math

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.cloud.range_image import DISTANCE, HEIGHT, ROWS, RangeImage, next_row
from crossnav.perception.lidar.ring import BINS

_WEDGES, _CELLS, _CELL = 64, 48, 0.25
_STEEPEST = 0.1
"""A ramp for wheelchairs rises by up to 0.083."""
_ROUGHNESS = 0.02
"""Ground lies this near to its line."""
_BASELINE = 0.5, 4.0
"""A slope is measured between points that are this far apart, at least and at most."""
_UPRIGHT = 0.06
"""A cell whose points span more height than this holds a wall, and says nothing against a slope."""
_JOIN = 0.25
"""A slope may begin this far before the last point that fitted the old one."""
_BEYOND = 1.5
"""A slope is taken to go on for this far beyond its last point."""
_DEVIATIONS, _MOST_NOISE, _FEWEST = 5.0, 0.035, 20
_HALF_NORMAL = 0.603
"""The standard deviation of one side of a unit normal distribution."""


class Ground(Record):
    """For polar cells: the ground's `height`, the `lowest` point with its `distance`, and the `highest`.

    `noise` is the standard deviation of a range, as the floor near the lidar shows it.
    """

    height = lowest = highest = distance = floats(_WEDGES, _CELLS)
    noise = 0.0


@inline
def _cell(index: int, distance: float) -> tuple[int, int]:
    return index // (BINS // _WEDGES), int(
        distance * (1 / _CELL)
    ) if 0 <= distance < _CELLS * _CELL else _CELLS - 1


@inline
def ground_at(ground: Ground, index: int, distance: float) -> float:
    """In one of the ring's bins."""
    return ground.height[_cell(index, distance)]


@inline
def _slope_from(ground: Ground, wedge: int, cell: int) -> float:
    """The slope from a cell's lowest point under all that follow; FAR if a flat top stands above that."""
    lowest, distances, slope, end = ground.lowest[wedge], ground.distance[wedge], FAR, cell
    for other in range(cell + 1, _CELLS):
        run, rise = distances[other] - distances[cell], lowest[other] - lowest[cell]
        if lowest[other] < FAR and _BASELINE[0] <= run <= _BASELINE[1] and rise < slope * run:
            slope, end = rise / run, other
    for other in range(cell + 1, end):
        offset = lowest[other] - lowest[cell] - slope * (distances[other] - distances[cell])
        is_flat = ground.highest[wedge, other] - lowest[other] < _UPRIGHT
        if lowest[other] < FAR and (
            offset < -_ROUGHNESS or (is_flat and _ROUGHNESS < offset < 4 * _ROUGHNESS)
        ):
            return FAR
    return slope


@inline
def _trace_wedge(ground: Ground, wedge: int, lidar_height: float) -> None:
    """Follow the ground outwards as lines, each of which crosses the one before where that was last seen."""
    heights, base, grade, confirmed = ground.height[wedge], 0.0, 0.0, 0.0
    heights[:] = 0
    for cell in range(_CELLS):
        distance, z = np.float64(ground.distance[wedge, cell]), ground.lowest[wedge, cell]
        offset = z - base - grade * distance
        rough = _ROUGHNESS + height_noise(ground, lidar_height, distance)
        if z < FAR and abs(offset) > rough:
            slope = _slope_from(ground, wedge, cell)
            joint = distance - offset / (slope - grade)
            if abs(slope) <= _STEEPEST and max(confirmed - _JOIN, -_JOIN) <= joint <= distance:
                base, grade, offset = z - slope * distance, slope, 0.0
                for later in range(max(int(joint * (1 / _CELL) + 0.5), 0), _CELLS):
                    heights[later] = base + grade * (later + 0.5) * _CELL
        if abs(offset) <= rough:
            confirmed = distance
    last = min(int((confirmed + _BEYOND) * (1 / _CELL)), _CELLS - 1)
    heights[last:] = heights[last]


@inline
def height_noise(ground: Ground, lidar_height: float, distance: float) -> float:
    """How far noise can lift or lower a point of the floor. The steeper its ray, the farther."""
    return _DEVIATIONS * ground.noise * lidar_height / math.sqrt(lidar_height**2 + distance**2 + 1e-9)


@inline
def _note_noise(ground: Ground, count: int, total: float, squares: float) -> None:
    if count >= _FEWEST:
        noise = min(math.sqrt(max(squares / count - (total / count) ** 2, 0)) / _HALF_NORMAL, _MOST_NOISE)
        ground.noise += (noise - ground.noise) * (0.2 if ground.noise else 1)


@kernel
def trace_ground(ground: Ground, image: RangeImage, lidar_height: float) -> None:
    ground.lowest[:], ground.highest[:] = FAR, -FAR
    count, total, squares = 0, 0.0, 0.0
    for index in range(BINS):
        row = next_row(image, index, 0)
        while row < ROWS:
            distance, z = image.pixels[index, row, DISTANCE], image.pixels[index, row, HEIGHT]
            cell, row = _cell(index, distance), next_row(image, index, row + 1)
            if -_DEVIATIONS * _MOST_NOISE < z < 0 and distance < 2 * lidar_height:
                # Under the floor, only noise puts a point.
                depth = z * math.sqrt(1 + (distance / lidar_height) ** 2)
                count, total, squares = count + 1, total + depth, squares + depth * depth
            if distance < _CELLS * _CELL:
                ground.highest[cell] = max(ground.highest[cell], z)
                if z < ground.lowest[cell]:
                    ground.lowest[cell], ground.distance[cell] = z, distance
    _note_noise(ground, count, total, squares)
    for wedge in range(_WEDGES):
        _trace_wedge(ground, wedge, lidar_height)
