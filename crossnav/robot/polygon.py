"""The robot's true outline, where it is not simply its envelope."""

import ast
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.files import parse_number

Polygon = tuple[tuple[float, float], ...]
MAX_CORNERS = 64


def parse_corners(name: str, typed: Any) -> np.ndarray:
    """(n, 2) from rows of x and y, or from their text, as Nav2 has it."""
    try:
        corners = ast.literal_eval(typed.strip()) if isinstance(typed, str) else typed
        points = np.array([[parse_number("", value, -5.0, 5.0) for value in corner] for corner in corners])
        if len(points) < 3 or points.shape[1] != 2 or not np.ptp(points, axis=0).all():
            raise ValueError("not a polygon")
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError) as error:
        raise CrossnavError(
            f"{name} is malformed; give three or more corners as [[x, y], ...], "
            "in metres and with points for decimals."
        ) from error
    return points


def as_polygon(points: np.ndarray) -> Polygon:
    """The corners, each once: many files close their polygon by repeating the first."""
    return tuple((x, y) for x, y in points[(points != np.roll(points, -1, axis=0)).any(axis=1)].tolist())


def convex_outline(points: np.ndarray) -> Polygon:
    """The corners of the points' convex hull that lie farthest in each of MAX_CORNERS directions."""
    angles = (np.arange(MAX_CORNERS) + 0.5) * 2 * np.pi / MAX_CORNERS
    return as_polygon(points[[np.argmax(points @ (np.cos(angle), np.sin(angle))) for angle in angles]])


def area(polygon: Polygon) -> float:
    x, y = np.transpose(polygon)
    return abs(float(x @ np.roll(y, -1) - y @ np.roll(x, -1))) / 2


def is_simple(polygon: Polygon) -> bool:
    """Whether it has at most MAX_CORNERS corners, some area, and no edges that cross."""
    if not 3 <= len(polygon) <= MAX_CORNERS or area(polygon) < 1e-9:
        return False
    corners = np.array(polygon) @ (1, 1j)
    edges = np.roll(corners, -1) - corners
    # Each row tells on which side of one edge each corner lies.
    sides = np.sign(((corners - corners[:, None]) * edges[:, None].conj()).imag.round(12))
    straddles = sides * np.roll(sides, -1, axis=1) < 0
    return not (straddles & straddles.T).any()
