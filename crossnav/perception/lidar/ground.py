"""The ground's height around a 3D lidar: level, unless its lowest points show a gentle slope."""

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.records import Record, floats
from crossnav.perception.lidar.range_image import DISTANCE, HEIGHT, ROWS, RangeImage, next_row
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


class Ground(Record):
    """For polar cells: the ground's `height`, the `lowest` point with its `distance`, and the `highest`."""

    height = lowest = highest = distance = floats(_WEDGES, _CELLS)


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
def _trace_wedge(ground: Ground, wedge: int) -> None:
    """Follow the ground outwards as lines, each of which crosses the one before where that was last seen."""
    heights, base, grade, confirmed = ground.height[wedge], 0.0, 0.0, 0.0
    heights[:] = 0
    for cell in range(_CELLS):
        distance, z = np.float64(ground.distance[wedge, cell]), ground.lowest[wedge, cell]
        offset = z - base - grade * distance
        if z < FAR and abs(offset) > _ROUGHNESS:
            slope = _slope_from(ground, wedge, cell)
            joint = distance - offset / (slope - grade)
            if abs(slope) <= _STEEPEST and max(confirmed - _JOIN, -_JOIN) <= joint <= distance:
                base, grade, offset = z - slope * distance, slope, 0.0
                for later in range(max(int(joint * (1 / _CELL) + 0.5), 0), _CELLS):
                    heights[later] = base + grade * (later + 0.5) * _CELL
        if abs(offset) <= _ROUGHNESS:
            confirmed = distance
    last = min(int((confirmed + _BEYOND) * (1 / _CELL)), _CELLS - 1)
    heights[last:] = heights[last]


@kernel
def trace_ground(ground: Ground, image: RangeImage) -> None:
    ground.lowest[:], ground.highest[:] = FAR, -FAR
    for index in range(BINS):
        row = next_row(image, index, 0)
        while row < ROWS:
            distance, z = image.pixels[index, row, DISTANCE], image.pixels[index, row, HEIGHT]
            cell, row = _cell(index, distance), next_row(image, index, row + 1)
            if distance < _CELLS * _CELL:
                ground.highest[cell] = max(ground.highest[cell], z)
                if z < ground.lowest[cell]:
                    ground.lowest[cell], ground.distance[cell] = z, distance
    for wedge in range(_WEDGES):
        _trace_wedge(ground, wedge)
