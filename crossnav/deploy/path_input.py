"""A user's path, checked and evenly spaced."""

import math
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError
from crossnav.routing.paths import MAX_PATH_POINTS, Path
from crossnav.routing.routes import SPACING, respace

_FARTHEST_PATH = 1e6


def write_path(record: Path, path: Any) -> None:
    """None or no points drop the path. One point is reached in a straight line."""
    if path is None or not len(points := _checked_path(path)):
        record["count"] = record["is_new"] = record["resumes"] = 0
        return
    points = points if len(points) > 1 else np.concatenate([0 * points, points])
    length, longest = (
        np.hypot(*np.diff(points, axis=0).T).sum(dtype=float),
        (MAX_PATH_POINTS - 2) * SPACING,
    )
    if length > longest:
        raise CrossnavError(f"path is over {longest:.0f} m long; give it a part at a time.")
    record["count"] = count = respace(points, len(points), record["points"])
    record["spacing"], record["is_new"] = max(length / (count - 1), 1e-6), True


def _checked_path(path: Any) -> np.ndarray:
    try:
        points = np.array(path, float)
    except (TypeError, ValueError, OverflowError):
        points = np.array(math.nan)
    if points.size == 0:
        return points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] < 2 or not (abs(points[:, :2]) < _FARTHEST_PATH).all():
        raise CrossnavError("path is not rows of finite x and y; give (n, 2) points, or None.")
    return np.ascontiguousarray(points[:, :2], np.float32)
