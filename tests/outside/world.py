"""Upright boxes and cylinders on a floor, and their exact distance from a body."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

WALL_HEIGHT = 3.0
SOLID = np.dtype(
    [
        (name, float)
        for name in ("x", "y", "cos", "sin", "half_length", "half_width", "radius", "bottom", "top")
    ]
)
"""A box has no radius, and a cylinder no length or width."""


class Envelope(NamedTuple):
    """A rectangle, centred `ahead` of the body's origin, that is grown by `radius`."""

    ahead: float
    half_length: float
    half_width: float
    radius: float
    height: float


def envelope_of(body):
    radius = body.corner_radius
    length = body.front + body.rear
    return Envelope(
        (body.front - body.rear) / 2, length / 2 - radius, body.half_width - radius, radius, body.height
    )


def turning_radius(body):
    shape = envelope_of(body)
    return math.hypot(abs(shape.ahead) + shape.half_length, shape.half_width) + shape.radius


def box(x, y, length, width, yaw=0.0, bottom=0.0, top=WALL_HEIGHT):
    return (x, y, math.cos(yaw), math.sin(yaw), length / 2, width / 2, 0.0, bottom, top)


def cylinder(x, y, radius, bottom=0.0, top=WALL_HEIGHT):
    return (x, y, 1.0, 0.0, 0.0, 0.0, radius, bottom, top)


def block(x0, y0, x1, y1, top=WALL_HEIGHT):
    return box((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, top=top)


def room(x0, y0, x1, y1):
    """Four walls, whose inner faces are at these coordinates."""
    left, right, near, far = x0 - 0.2, x1 + 0.2, y0 - 0.2, y1 + 0.2
    return [
        block(left, near, x0, far),
        block(x1, near, right, far),
        block(left, near, right, y0),
        block(left, y1, right, far),
    ]


def as_solids(rows):
    return np.array(rows, SOLID)


@njit(cache=True)
def _outside(x, y, half_length, half_width):
    return math.sqrt(max(abs(x) - half_length, 0.0) ** 2 + max(abs(y) - half_width, 0.0) ** 2)


@njit(cache=True)
def point_distance(solid, x, y):
    dx, dy = x - solid.x, y - solid.y
    along, across = dx * solid.cos + dy * solid.sin, dy * solid.cos - dx * solid.sin
    return _outside(along, across, solid.half_length, solid.half_width) - solid.radius


@njit(cache=True)
def nearest(solids, x, y, height):
    """From a point to the nearest solid that comes below `height`."""
    least = np.inf
    for solid in solids:
        if solid.bottom < height:
            least = min(least, point_distance(solid, x, y))
    return least


@njit(cache=True)
def _from_corners(x, y, cos, sin, length, width, own_length, own_width):
    """For a rectangle in another's frame: its corners' least distance, and whether an axis parts them."""
    least = np.inf
    for a in (-length, length):
        for b in (-width, width):
            least = min(least, _outside(x + a * cos - b * sin, y + a * sin + b * cos, own_length, own_width))
    parted_along = abs(x) > own_length + length * abs(cos) + width * abs(sin)
    return least, parted_along or abs(y) > own_width + length * abs(sin) + width * abs(cos)


@njit(cache=True)
def clearance(solids, shape, x, y, cos, sin):
    """From the envelope at a pose to the nearest solid at its height; 0 is contact."""
    x, y, least = x + shape.ahead * cos, y + shape.ahead * sin, np.inf
    bound = math.hypot(shape.half_length, shape.half_width) + shape.radius
    for solid in solids:
        if solid.bottom >= shape.height or point_distance(solid, x, y) - bound > least:
            continue
        dx, dy = solid.x - x, solid.y - y
        c, s = solid.cos * cos + solid.sin * sin, solid.sin * cos - solid.cos * sin
        its, ours = (solid.half_length, solid.half_width), (shape.half_length, shape.half_width)
        first, parted = _from_corners(dx * cos + dy * sin, dy * cos - dx * sin, c, s, *its, *ours)
        back_x, back_y = -dx * solid.cos - dy * solid.sin, dx * solid.sin - dy * solid.cos
        second, also_parted = _from_corners(back_x, back_y, c, -s, *ours, *its)
        gap = min(first, second) if parted or also_parted else 0.0
        least = min(least, max(gap - solid.radius - shape.radius, 0.0))
    return least
