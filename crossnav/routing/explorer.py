"""Routes without a map: remember what the scans showed, and plan as if all else were free.

Planning is spread over calls, so that each has a bounded cost; the old route serves meanwhile.
"""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import Record, inline, kernel
from crossnav.kernels.lanes import LANES, lane, load, sqrt
from crossnav.perception.memory import BLIND
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, from_local, to_local
from crossnav.routing.fields import CELL, Field, cell_at, stamp_disc
from crossnav.routing.routes import LOOKAHEAD, PROGRESS, begin_route, follow, smooth, trace
from crossnav.routing.search import (
    Inflation,
    Search,
    begin_search,
    continue_search,
    inflation_of,
    is_reached,
    new_search,
)

MEMORY_REACH = 24.0
"""Obstacles farther than this are forgotten, and a farther goal is approached in stages."""
_SIGHT = 6.0
_BORDER = 1.5
_MAX_CELLS = (int(2 * (MEMORY_REACH + _BORDER) / CELL) + 2) ** 2
_MAX_POINTS = 8192
_MAX_ROUTE = 2048
_POINT_SPACING = 0.08
_TILE = 256
_MAPPING_PERIOD = 0.09
_REPLANNING_PERIOD = 2.0
_CELLS_PER_SECOND = 80_000
_BUDGETS = (800, 6000)
_CELL_ERROR = 0.03
"""A passage's best cell can lie this far off its middle."""
_IDLE, _STAMPING, _SEARCHING = range(3)

_TIMES = ("called", "mapped", "planned", "began", "leisure")
_PLACES = ("anchor_x", "anchor_y", "left", "bottom", "start_x", "start_y", "target_x", "target_y")
_OBSTACLE_MAP = np.dtype(
    [(name, np.float32, _MAX_POINTS + LANES) for name in ("x", "y")]
    + [(name, np.int64) for name in ("count", "stamped", "phase", "rows", "columns")]
    + [(name, float) for name in (*_TIMES, *_PLACES, "tightest")]
    + [("progress", PROGRESS), ("taken", np.uint8, _TILE * _TILE), ("begun", bool), ("blocked", bool)],
    align=True,
)


class Explorer(NamedTuple):
    """One robot's map, search and route."""

    obstacle_map: np.ndarray
    distances: np.ndarray
    search: Search
    traced: np.ndarray
    route: np.ndarray

    @classmethod
    def new(cls, leisure: float = 0.0) -> "Explorer":
        """While an old route serves, a new plan has the least budget for its first `leisure` seconds."""
        obstacle_map = np.zeros(1, _OBSTACLE_MAP)
        obstacle_map["leisure"] = leisure
        traced, route = np.empty((2, _MAX_ROUTE, 2), np.float32)
        return cls(
            obstacle_map,
            np.empty(_MAX_CELLS + LANES, np.float32),
            new_search(_MAX_CELLS),
            traced,
            route,
        )

    def forget(self) -> None:
        self.obstacle_map["begun"] = False


@inline
def _claim_spot(obstacle_map: Record, x: float, y: float) -> bool:
    """False if a nearby point is already kept."""
    spot = (math.floor(x / _POINT_SPACING) & (_TILE - 1)) * _TILE + (
        math.floor(y / _POINT_SPACING) & (_TILE - 1)
    )
    was_free, obstacle_map.taken[spot] = obstacle_map.taken[spot] == 0, 1
    return was_free


@kernel
def _remember(
    obstacle_map: Record, body: Body, pose: Pose, directions: np.ndarray, seen: np.ndarray, ranges: np.ndarray
) -> None:
    """Drop the points that the scan sees through, and add its own."""
    sectors, kept, stamped = len(ranges), 0, 0
    reach = MEMORY_REACH if obstacle_map.count < _MAX_POINTS - sectors else MEMORY_REACH / 3
    obstacle_map.taken[:] = 0
    for first in range(0, obstacle_map.count, LANES):
        xs, ys = to_local(pose, load(obstacle_map.x, first), load(obstacle_map.y, first))
        distances, positions = sqrt(xs * xs + ys * ys), sector_position(xs, ys, sectors)
        for index in range(first, min(first + LANES, obstacle_map.count)):
            distance, x, y = lane(distances, index - first), obstacle_map.x[index], obstacle_map.y[index]
            keep = distance < reach
            if distance < _SIGHT + 1:
                sector = sector_at(lane(positions, index - first), sectors)
                # Neighbours count too, so that one missing return erases nothing.
                free = min(ranges[sector - 1], ranges[sector], ranges[sector + 1 - sectors])
                keep = (seen[sector] == BLIND or distance > free - 0.05) and _claim_spot(obstacle_map, x, y)
            obstacle_map.x[kept], obstacle_map.y[kept] = x, y
            kept += keep
            stamped += keep and index < obstacle_map.stamped
    for sector in range(sectors):
        if seen[sector] != BLIND and ranges[sector] < min(_SIGHT, body.max_range) and kept < _MAX_POINTS:
            x, y = from_local(
                pose, ranges[sector] * directions[0, sector], ranges[sector] * directions[1, sector]
            )
            obstacle_map.x[kept], obstacle_map.y[kept] = x, y
            kept += _claim_spot(obstacle_map, x, y)
    obstacle_map.count, obstacle_map.stamped = kept, stamped


@inline
def _field(explorer: Explorer) -> Field:
    obstacle_map = explorer.obstacle_map[0]
    return Field(
        explorer.distances,
        obstacle_map.rows,
        obstacle_map.columns,
        CELL,
        obstacle_map.left,
        obstacle_map.bottom,
    )


@inline
def _stamp_new_points(explorer: Explorer, inflation: Inflation, budget: int) -> None:
    obstacle_map = explorer.obstacle_map[0]
    end = min(obstacle_map.count, obstacle_map.stamped + budget)
    for index in range(obstacle_map.stamped, end):
        stamp_disc(_field(explorer), obstacle_map.x[index], obstacle_map.y[index], 0.0, inflation.radius)
    obstacle_map.stamped = end


@inline
def _begin_plan(explorer: Explorer, inflation: Inflation, pose: Pose, x: float, y: float) -> None:
    """Clear a field around the robot, the target (x, y) and all that is remembered."""
    obstacle_map = explorer.obstacle_map[0]
    obstacle_map.target_x, obstacle_map.target_y = x, y
    left, right, bottom, top = min(x, pose.x), max(x, pose.x), min(y, pose.y), max(y, pose.y)
    for index in range(obstacle_map.count):
        left, right = min(left, obstacle_map.x[index]), max(right, obstacle_map.x[index])
        bottom, top = min(bottom, obstacle_map.y[index]), max(top, obstacle_map.y[index])
    obstacle_map.left = math.floor((max(left, pose.x - MEMORY_REACH) - _BORDER) / CELL) * CELL
    obstacle_map.bottom = math.floor((max(bottom, pose.y - MEMORY_REACH) - _BORDER) / CELL) * CELL
    obstacle_map.columns = int((min(right, pose.x + MEMORY_REACH) + _BORDER - obstacle_map.left) / CELL)
    obstacle_map.rows = int((min(top, pose.y + MEMORY_REACH) + _BORDER - obstacle_map.bottom) / CELL)
    explorer.distances[: obstacle_map.rows * obstacle_map.columns + LANES] = inflation.radius
    obstacle_map.stamped, obstacle_map.phase = 0, _STAMPING


@inline
def _tightest(explorer: Explorer) -> float:
    """The least distance from an obstacle on the rest of the route, away from both of its ends."""
    field, progress, least = _field(explorer), explorer.obstacle_map[0].progress, FAR
    for index in range(progress.index + 2, progress.count - 3):
        least = min(least, field.values[cell_at(field, explorer.route[index, 0], explorer.route[index, 1])])
    return least


@inline
def _finish_plan(explorer: Explorer, inflation: Inflation) -> None:
    obstacle_map, field = explorer.obstacle_map[0], _field(explorer)
    obstacle_map.phase, obstacle_map.blocked = (
        _IDLE,
        not is_reached(explorer.search, explorer.search.frontier[0].start),
    )
    if not obstacle_map.blocked:
        count = trace(
            field, explorer.search.marks, obstacle_map.start_x, obstacle_map.start_y, explorer.traced
        )
        if count < _MAX_ROUTE:
            explorer.traced[count - 1, 0], explorer.traced[count - 1, 1] = (
                obstacle_map.target_x,
                obstacle_map.target_y,
            )
        begin_route(
            explorer.route,
            smooth(field, inflation, explorer.traced, count, explorer.route),
            obstacle_map.progress,
        )
        obstacle_map.tightest = min(_tightest(explorer), inflation.inscribed + 0.2)


@inline
def _toward(pose: Pose, x: float, y: float, reach: float) -> tuple[float, float]:
    share = min(reach / max(math.hypot(x - pose.x, y - pose.y), 1e-9), 1)
    return pose.x + share * (x - pose.x), pose.y + share * (y - pose.y)


@kernel
def explore(
    explorer: Explorer,
    body: Body,
    odometry: Pose,
    goal: tuple[float, float],
    directions: np.ndarray,
    seen: np.ndarray,
    ranges: np.ndarray,
    now: float,
) -> tuple[float, float]:
    """The local goal on the way to `goal`, both in the body's frame.

    `directions`, `seen` and `ranges` are those of `intake.update_memory`; `now` is in seconds.
    """
    obstacle_map = explorer.obstacle_map[0]
    if not obstacle_map.begun or now < obstacle_map.called:
        obstacle_map.begun, obstacle_map.blocked, obstacle_map.anchor_x, obstacle_map.anchor_y = (
            True,
            False,
            odometry.x,
            odometry.y,
        )
        obstacle_map.count, obstacle_map.stamped, obstacle_map.progress.count, obstacle_map.phase = (
            0,
            0,
            0,
            _IDLE,
        )
        obstacle_map.called = obstacle_map.mapped = obstacle_map.planned = -math.inf
    pose = Pose(
        odometry.x - obstacle_map.anchor_x,
        odometry.y - obstacle_map.anchor_y,
        odometry.yaw,
        odometry.cos,
        odometry.sin,
    )
    goal_x, goal_y = from_local(pose, goal[0], goal[1])
    target_x, target_y = _toward(pose, goal_x, goal_y, MEMORY_REACH)
    exact = inflation_of(body)
    inflation = Inflation(max(exact.inscribed - _CELL_ERROR, 0.11), exact.radius)
    budget = int(min(max((now - obstacle_map.called) * _CELLS_PER_SECOND, _BUDGETS[0]), _BUDGETS[1]))
    obstacle_map.called = now

    moved = math.hypot(target_x - obstacle_map.target_x, target_y - obstacle_map.target_y)
    is_new_goal = moved > 0.3 + 0.25 * math.hypot(target_x - pose.x, target_y - pose.y)
    if is_new_goal:
        obstacle_map.progress.count, obstacle_map.phase, obstacle_map.blocked, obstacle_map.planned = (
            0,
            _IDLE,
            False,
            -math.inf,
        )
    is_due = now - obstacle_map.planned > (
        _REPLANNING_PERIOD / 4 if obstacle_map.blocked else _REPLANNING_PERIOD
    )
    if now - obstacle_map.mapped >= _MAPPING_PERIOD:
        obstacle_map.mapped = now
        _remember(obstacle_map, body, pose, directions, seen, ranges)
        if (
            obstacle_map.phase == _IDLE
            and obstacle_map.progress.count
            and not obstacle_map.blocked
            and not is_due
        ):
            _stamp_new_points(explorer, inflation, budget)
            is_due = _tightest(explorer) < obstacle_map.tightest - 0.06 or obstacle_map.progress.offset > 0.7
    if obstacle_map.phase == _IDLE and is_due:
        _begin_plan(explorer, inflation, pose, target_x, target_y)
        obstacle_map.began = now
    if obstacle_map.progress.count and now - obstacle_map.began < obstacle_map.leisure:
        budget = _BUDGETS[0]
    if obstacle_map.phase == _STAMPING:
        _stamp_new_points(explorer, inflation, budget // 2)
        if obstacle_map.stamped == obstacle_map.count:
            field, obstacle_map.phase, obstacle_map.start_x, obstacle_map.start_y = (
                _field(explorer),
                _SEARCHING,
                pose.x,
                pose.y,
            )
            target = cell_at(field, obstacle_map.target_x, obstacle_map.target_y)
            begin_search(field, explorer.search, target, cell_at(field, pose.x, pose.y), math.inf)
    if obstacle_map.phase == _SEARCHING and continue_search(
        _field(explorer), inflation, explorer.search, budget
    ):
        _finish_plan(explorer, inflation)
        obstacle_map.planned = now

    x, y = _toward(pose, goal_x, goal_y, LOOKAHEAD)
    if obstacle_map.progress.count:
        follow(explorer.route, obstacle_map.progress, pose.x, pose.y)
        if obstacle_map.progress.remaining > LOOKAHEAD:
            x, y = obstacle_map.progress.goal_x, obstacle_map.progress.goal_y
    return to_local(pose, x, y)
