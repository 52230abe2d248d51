"""A world as generators and map readers describe it, before any body is placed in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

GOAL_TOLERANCE = 0.3
FULL_HEIGHT = 6.0
"""The top of an obstacle that stops every body."""

_SOLID = [("x", float), ("y", float), ("bottom", float), ("top", float), ("mapped", bool)]
BOX = np.dtype([*_SOLID, ("half_length", float), ("half_width", float), ("yaw", float)])
"""An upright box. `mapped` is false for an obstacle that the robot's map lacks."""
POST = np.dtype([*_SOLID, ("radius", float)])
"""An upright cylinder."""


class Floorplan(NamedTuple):
    """An occupancy grid. Its blocked cells, and all that lies outside it, stop every body and ray.

    Attributes:
        blocked: (rows, columns) bool. Row 0 has the least y, as in a ROS OccupancyGrid.
        resolution: The side of a cell.
        origin: The pose (x, y, yaw) of the outer corner of cell (0, 0), in the map's frame.
    """

    blocked: np.ndarray
    resolution: float
    origin: tuple[float, float, float]


class Protocol(NamedTuple):
    """The rules that a benchmark brings with its world.

    Attributes:
        start: (x, y, yaw).
        goal: (x, y).
        tolerance: The distance from the goal that counts as arrival.
        time_limit: Seconds. Default: from the length of the route.
        clock_distance: The clock starts once the robot has moved this far.
        optimal_time: The reference time of the benchmark's score, if it has one.
    """

    start: tuple[float, float, float]
    goal: tuple[float, float]
    tolerance: float = GOAL_TOLERANCE
    time_limit: float | None = None
    clock_distance: float = 0.0
    optimal_time: float | None = None


@dataclass(frozen=True, eq=False)
class World:
    """Static obstacles in the map's frame: boxes and posts, or a floorplan.

    Attributes:
        name: What reports call it.
        bounds: (x_min, y_min, x_max, y_max) around everywhere a body can go.
        people: How many people pace across the route.
        traffic: What makes each episode's walkers, in their place: a `Traffic`, or a recording.
        family: The kind of world that it is, by which reports group their results.
        faults: The least `dropout`, `range_noise`, `spurious` and `blocked_sector` of a lidar in it.
        parked: Whether random episodes start nose in, at a tight place.
    """

    name: str
    bounds: tuple[float, float, float, float]
    boxes: np.ndarray = field(default_factory=lambda: np.empty(0, BOX))
    posts: np.ndarray = field(default_factory=lambda: np.empty(0, POST))
    floorplan: Floorplan | None = None
    protocol: Protocol | None = None
    people: int = 0
    traffic: Any = None
    family: str = ""
    faults: Mapping[str, float] = field(default_factory=dict)
    parked: bool = False
