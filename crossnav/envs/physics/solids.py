"""A world as 3-D solids, and where to aim rays so that they find the nearest one in each sector."""

import math

import numpy as np
from numpy.typing import ArrayLike

from crossnav.kernels.geometry import clip, rotate
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.kernels.records import Record
from crossnav.perception.sectors import sector_at
from crossnav.worlds.people import Crowd
from crossnav.worlds.terrain import PERSON_HEIGHT, Terrain, solids_met
from crossnav.worlds.world import FULL_HEIGHT, Floorplan

_INSET = 5e-4
"""A ray aims this far inside a corner, so that rounding cannot make it miss."""


class Solid(Record):
    """An upright box or, if `round`, a cylinder whose radius is its half size in x and in y."""

    centre = half_size = np.zeros(3)
    yaw = 0.0
    round = False


def _solids(
    x: np.ndarray, y: np.ndarray, half_x: ArrayLike, half_y: ArrayLike, bottom: ArrayLike, top: ArrayLike
) -> np.ndarray:
    solids = Solid.array(len(x))
    centre, half_size = solids["centre"].T, solids["half_size"].T
    centre[0], centre[1], centre[2] = x, y, np.add(top, bottom) / 2
    half_size[0], half_size[1], half_size[2] = half_x, half_y, np.subtract(top, bottom) / 2
    return solids


def solids_of(terrain: Terrain) -> np.ndarray:
    """Every static obstacle, overhead ones too, measured from the terrain's corner."""
    world = terrain.world
    boxes, posts = solids_met(world.boxes, math.inf), solids_met(world.posts, math.inf)
    upright = _solids(*(boxes[name] for name in ("x", "y", "half_length", "half_width", "bottom", "top")))
    cylinders = _solids(*(posts[name] for name in ("x", "y", "radius", "radius", "bottom", "top")))
    upright["yaw"], cylinders["round"] = boxes["yaw"], True
    walls = [] if world.floorplan is None else [_floorplan_solids(world.floorplan)]
    solids = np.concatenate([upright, cylinders, *walls], dtype=Solid.dtype)
    solids["centre"][:, :2] -= terrain.corner
    return solids


def people_solids(crowd: Crowd) -> np.ndarray:
    x, y, radius = (crowd[name][: crowd["count"]] for name in ("x0", "y0", "radius"))
    solids = _solids(x, y, radius, radius, 0.0, PERSON_HEIGHT)
    solids["round"] = True
    return solids


@allocating_kernel
def _cover(blocked: np.ndarray, uncovered: np.ndarray) -> list[tuple[int, int, int, int]]:
    """Rectangles of `blocked` cells, (left, bottom, right, top), that cover all of `uncovered`."""
    rows, columns = blocked.shape
    rectangles = []
    for row in range(rows):
        for column in range(columns):
            if uncovered[row, column]:
                right, top = column + 1, row + 1
                while right < columns and uncovered[row, right]:
                    right += 1
                while top < rows and blocked[top, column:right].all() and uncovered[top, column:right].any():
                    top += 1
                uncovered[row:top, column:right] = False
                rectangles.append((column, row, right, top))
    return rectangles


def _floorplan_solids(plan: Floorplan) -> np.ndarray:
    """Boxes over the blocked cells that touch a free one, and round the outside of the map."""
    from scipy.ndimage import binary_dilation

    blocked = np.pad(plan.blocked, 1, constant_values=True)
    shore = blocked & binary_dilation(~blocked, np.ones((3, 3)))
    left, bottom, right, top = (np.reshape(_cover(blocked, shore), (-1, 4)).T - 1) * plan.resolution
    x, y, yaw = plan.origin
    centres = (left + right + 1j * (bottom + top)) / 2 * np.exp(1j * yaw) + complex(x, y)
    solids = _solids(centres.real, centres.imag, (right - left) / 2, (top - bottom) / 2, 0.0, FULL_HEIGHT)
    solids["yaw"] = yaw
    return solids


def ray_heights(solids: np.ndarray, body_height: float, sensor_height: float) -> list[float]:
    """The lidar's height, and as few more as it takes to meet every solid that the body could."""
    bottoms = np.maximum(solids["centre"][:, 2] - solids["half_size"][:, 2], 0)
    tops = np.minimum(solids["centre"][:, 2] + solids["half_size"][:, 2], body_height)
    heights = [min(max(sensor_height, 0.01), body_height - 0.01)]
    missed = tops - bottoms > 1e-5
    while (missed := missed & ~((bottoms < heights[-1] - 1e-6) & (heights[-1] + 1e-6 < tops))).any():
        top = tops[missed].min()
        heights.append((top + bottoms[missed & (bottoms < top - 1e-5)].max()) / 2)
    return heights


@inline
def _offset_to(solid: Solid, x: float, y: float, inset: float) -> tuple[float, float]:
    """From (x, y) to a solid's nearest point, seen from above."""
    dx, dy = solid.centre[0] - x, solid.centre[1] - y
    along, across = max(solid.half_size[0] - inset, 0), max(solid.half_size[1] - inset, 0)
    if solid.round:
        share = max(1 - along / max(math.hypot(dx, dy), 1e-9), 0)
        return share * dx, share * dy
    cos, sin = math.cos(solid.yaw), math.sin(solid.yaw)
    dx, dy = rotate(dx, dy, cos, -sin)
    return rotate(dx - clip(dx, -along, along), dy - clip(dy, -across, across), cos, sin)


@allocating_kernel
def distances_to(solids: np.ndarray, x: float, y: float) -> np.ndarray:
    distances = np.empty(len(solids))
    for index in range(len(solids)):
        dx, dy = _offset_to(solids[index], x, y, 0.0)
        distances[index] = math.hypot(dx, dy)
    return distances


@allocating_kernel
def aim_rays(
    solids: np.ndarray, x: float, y: float, yaw: float, body_height: float, beams: int
) -> np.ndarray:
    """(2 * beams, 3) level unit vectors: each sector's clockwise bound, then one ray inside each sector.

    A convex solid is nearest either on a bound or at its own nearest point, which the inner ray aims at.
    So these rays read what a lidar of any density would, and nothing thin falls between them.
    """
    width = 2 * math.pi / beams
    bounds = yaw - math.pi + (np.arange(beams) - 0.5) * width
    headings, nearest = np.concatenate((bounds, bounds + width / 2)), np.full(beams, np.inf)
    for solid in solids:
        if solid.centre[2] - solid.half_size[2] < body_height:
            dx, dy = _offset_to(solid, x, y, _INSET)
            heading, distance = math.atan2(dy, dx), math.hypot(dx, dy)
            sector = sector_at((heading - bounds[0]) % (2 * math.pi) / width, beams)
            if distance < nearest[sector]:
                nearest[sector], headings[beams + sector] = distance, heading
    directions = np.zeros((2 * beams, 3))
    for ray in range(2 * beams):
        directions[ray, 0], directions[ray, 1] = math.cos(headings[ray]), math.sin(headings[ray])
    return directions


@kernel
def gather_ranges(hits: np.ndarray, reach: float, ranges: np.ndarray) -> None:
    """Each sector's range from the (heights, 2 * beams) distances along `aim_rays`, negative for no hit."""
    beams = len(ranges)
    ranges[:] = reach
    for level in range(len(hits)):
        for sector in range(beams):
            for ray in (sector, (sector + 1) % beams, beams + sector):
                if 0 <= hits[level, ray] < ranges[sector]:
                    ranges[sector] = hits[level, ray]
