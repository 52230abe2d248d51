"""Users' own worlds: built from rows of numbers, and made afresh by a function."""

import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from crossnav.errors import CrossnavError, require_integer, require_number
from crossnav.user_code import describe_error, pickled_with_code
from crossnav.worlds.builder import WALL
from crossnav.worlds.people import MAX_PEOPLE
from crossnav.worlds.terrain import MAX_SIDE
from crossnav.worlds.world import BOX, FULL_HEIGHT, POST, Protocol, World

MAX_OBSTACLES = 100_000
_COLUMNS = {
    "walls": ("x0", "y0", "x1", "y1", "thickness"),
    "boxes": ("x", "y", "length", "width", "yaw", "bottom", "top"),
    "posts": ("x", "y", "radius", "top"),
    "start": ("x", "y", "yaw"),
    "goal": ("x", "y"),
    "size": ("length", "width"),
}
_DEFAULTS = {"thickness": WALL, "yaw": 0.0, "bottom": 0.0, "top": FULL_HEIGHT}
_SIZES = ("thickness", "length", "width", "radius", "top")


class GeneratorError(CrossnavError):
    """A user's generator failed, which no other seed or body would mend."""


def build_world(
    size: Sequence[float],
    walls: Any = (),
    boxes: Any = (),
    posts: Any = (),
    *,
    start: Sequence[float] | None = None,
    goal: Sequence[float] | None = None,
    people: int = 0,
    name: str = "own",
) -> World:
    """A walled floor from (0, 0) to `size`, with obstacles given as rows of metres and radians.

    Args:
        walls: (x0, y0, x1, y1[, thickness]).
        boxes: (x, y, length, width[, yaw, bottom, top]), about their centres.
        posts: (x, y, radius[, top]).
        start, goal: (x, y[, yaw]) and (x, y). Default: drawn for each episode, to fit the body.
        people: How many pace across the route.
        name: What reports call it. They group the worlds of a scene by it.

    Returns:
        A world, to give as `scene` or to return from a generator.

    Raises:
        CrossnavError: A row has the wrong length or a value out of range, or only one of `start` and `goal`
            is given.
    """
    ((length, width),) = _table("size", [size]).tolist()
    corners = [(0, 0), (length, 0), (length, width), (0, width)]
    border = [(*corners[side - 1], *corners[side]) for side in range(4)]
    x0, y0, x1, y1, thickness = np.concatenate([_table("walls", border), _table("walls", walls)]).T
    along = (x0 + x1) / 2, (y0 + y1) / 2, np.hypot(x1 - x0, y1 - y0), thickness, np.arctan2(y1 - y0, x1 - x0)
    rows = np.concatenate([_table("boxes", np.transpose(along)[along[2] > 0]), _table("boxes", boxes)])
    if (rows[:, 5] >= rows[:, 6]).any():
        raise CrossnavError("boxes has one whose bottom is not below its top; swap them.")
    solids = [(x, y, low, high, True, a / 2, b / 2, yaw) for x, y, a, b, yaw, low, high in rows.tolist()]
    discs = [(x, y, 0.0, top, True, radius) for x, y, radius, top in _table("posts", posts).tolist()]
    bounds = 0.0, 0.0, length, width
    return World(
        str(name),
        bounds,
        np.array(solids, BOX),
        np.array(discs, POST),
        protocol=fixed_task(start, goal, bounds),
        people=require_integer("people", people, 0, MAX_PEOPLE),
        family=str(name),
    )


def fixed_task(start: Any, goal: Any, bounds: Sequence[float]) -> Protocol | None:
    """A user's start and goal, checked; None if neither is given."""
    if start is None and goal is None:
        return None
    if start is None or goal is None:
        raise CrossnavError("start and goal go together; give both, or neither.")
    points: list[Any] = []
    for field, point in (("start", start), ("goal", goal)):
        points.append(tuple(_table(field, [point], math.inf)[0].tolist()))
        require_number(f"{field}'s x", points[-1][0], *bounds[0::2])
        require_number(f"{field}'s y", points[-1][1], *bounds[1::2])
    return Protocol(*points)


def _table(field: str, rows: Any, limit: float = 2 * MAX_SIDE) -> np.ndarray:
    """The rows, checked, with the columns that they leave out filled in."""
    names = _COLUMNS[field]
    least = sum(name not in _DEFAULTS for name in names)
    wanted = ", ".join(names[:least]) + f"[, {', '.join(names[least:])}]" * (least < len(names))
    row, filled = rows, []
    try:
        for row in rows:
            if isinstance(row, str) or not least <= len(row) <= len(names):
                raise ValueError
            filled.append([*map(float, row), *(_DEFAULTS[name] for name in names[len(row) :])])
            if len(filled) > MAX_OBSTACLES:
                break
    except (TypeError, ValueError, OverflowError) as error:
        shape = "rows of " * field.endswith("s")
        raise CrossnavError(f"{field} has {row!r:.80}; give {shape}({wanted}).") from error
    if len(filled) > MAX_OBSTACLES:
        raise CrossnavError(f"{field} has over {MAX_OBSTACLES:,} rows; use a map.")
    table = np.reshape(filled, (-1, len(names)))
    for name, column in zip(names, table.T, strict=True):
        low = 0.001 if name in _SIZES else -limit
        for value in column[~((column >= low) & (np.abs(column) < limit))].tolist():
            require_number(f"{field}: {name}", value, low, limit)
    return table


class WorldGenerator:
    """A user's function of a numpy Generator, whose faults are named and whose code travels with it."""

    def __init__(self, function: Callable[[np.random.Generator], World], name: str) -> None:
        self.function, self.name = function, name

    def __call__(self, rng: np.random.Generator) -> World:
        try:
            world = self.function(rng)
        except Exception as error:
            raise GeneratorError(f"scene '{self.name}' failed: {describe_error(error)}.") from error
        if not isinstance(world, World):
            raise GeneratorError(
                f"scene '{self.name}' returned a {type(world).__name__}; return crossnav.build_world(...)."
            )
        return world

    def __getstate__(self) -> tuple[bytes, str]:
        return pickled_with_code(self.function, [self.function]), self.name

    def __setstate__(self, state: tuple[bytes, str]) -> None:
        self.function, self.name = pickle.loads(state[0]), state[1]
