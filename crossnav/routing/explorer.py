"""Routes without a map: remember what the scans showed, and plan as if all else were free.

Planning is spread over calls, so that each has a bounded cost; the old route serves meanwhile.
"""

import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, lane, load, sqrt
from crossnav.kernels.records import Record, floats
from crossnav.perception.outline import BLIND, PASSING
from crossnav.perception.sectors import sector_at, sector_position
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, from_local, to_local
from crossnav.routing.fields import CELL, Field, cell_at, stamp_disc
from crossnav.routing.routes import LOOKAHEAD, Progress, begin_route, follow, point_ahead, smooth, trace
from crossnav.routing.search import (
    LEAST_INSCRIBED,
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
"""Farther returns are not mapped: their sectors are wider than a door."""
_BORDER = 1.5
"""Open ground round all that is remembered, so that a route can pass its outermost obstacle."""
_MAX_CELLS = (int(2 * (MEMORY_REACH + _BORDER) / CELL) + 2) ** 2
_MAX_POINTS, _MAX_ROUTE = 8192, 2048
_POINT_SPACING, _TILE = 0.08, 256
"""One point is kept in each square of this side. A tile of squares wraps round, beyond twice the sight."""
_SEEN_THROUGH = 0.05
"""A point is gone once returns lie this far behind it, which is more than range noise."""
_TRAIL = 0.4
"""Up to this far behind a passing thing, a point may be its own from before it was known to move."""
_MAPPING_PERIOD, _REPLANNING_PERIOD = 0.09, 2.0
_CELLS_PER_SECOND, _BUDGETS = 80_000, (800, 6000)
"""The search's pace, and the least and most cells that one call settles."""
_CELL_ERROR = 0.03
"""A passage's best cell can lie this far off its middle."""
_NARROWED, _ROOMY, _STRAYED = 0.06, 0.2, 0.7
"""A route is planned again once it loses this much of its first `_ROOMY` m to spare, or is this far off."""
_GOAL_JUMP, _GOAL_JUMP_SHARE = 0.3, 0.25
"""A goal that moves this far, plus this share of its distance, is a new goal and not odometry's drift."""
_IDLE, _STAMPING, _SEARCHING = range(3)


class ObstacleMap(Record):
    """The obstacle points kept, relative to `anchor`, and the plan under way. `blocked`: it found no way.

    Routes avoid the `barred` discs of `barriers`, and may come `squeeze` nearer to obstacles than usual.
    """

    x = y = floats(_MAX_POINTS + LANES)
    count = stamped = phase = rows = columns = 0
    called = mapped = planned = began = leisure = tightest = 0.0
    anchor_x = anchor_y = left = bottom = start_x = start_y = target_x = target_y = 0.0
    progress, barriers, barred, squeeze = Progress(), np.zeros((8, 3)), 0, 0.0
    taken = np.zeros(_TILE * _TILE, np.uint8)
    begun = blocked = is_clumsy = False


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
        known, distances = ObstacleMap.array(), np.empty(_MAX_CELLS + LANES, np.float32)
        known["leisure"] = leisure
        traced, route = np.empty((2, _MAX_ROUTE, 2), np.float32)
        return cls(known, distances, new_search(_MAX_CELLS), traced, route)

    def forget(self) -> None:
        self.obstacle_map["begun"] = False


@inline
def _claim_spot(known: ObstacleMap, x: float, y: float) -> bool:
    """False if a nearby point is already kept."""
    spot = (math.floor(x / _POINT_SPACING) & (_TILE - 1)) * _TILE + (
        math.floor(y / _POINT_SPACING) & (_TILE - 1)
    )
    was_free, known.taken[spot] = known.taken[spot] == 0, 1
    return was_free


@kernel
def _remember(
    known: ObstacleMap, body: Body, pose: Pose, directions: np.ndarray, seen: np.ndarray, ranges: np.ndarray
) -> None:
    """Drop the points that the scan sees through, and add its own."""
    sectors, kept, stamped = len(ranges), 0, 0
    reach = MEMORY_REACH if known.count < _MAX_POINTS - sectors else MEMORY_REACH / 3
    known.taken[:] = 0
    for first in range(0, known.count, LANES):
        xs, ys = to_local(pose, load(known.x, first), load(known.y, first))
        distances, positions = sqrt(xs * xs + ys * ys), sector_position(xs, ys, sectors)
        for index in range(first, min(first + LANES, known.count)):
            distance, x, y = lane(distances, index - first), known.x[index], known.y[index]
            keep = distance < reach
            if distance < _SIGHT + 1:
                sector = sector_at(lane(positions, index - first), sectors)
                # Neighbours count too, so that one missing return erases nothing.
                free = min(ranges[sector - 1], ranges[sector], ranges[sector + 1 - sectors])
                is_trail = seen[sector] == PASSING and distance < ranges[sector] + _TRAIL
                keep = not is_trail and (seen[sector] == BLIND or distance > free - _SEEN_THROUGH)
                keep = keep and _claim_spot(known, x, y)
                if is_trail:
                    known.planned = min(known.planned, known.called - 0.9 * _REPLANNING_PERIOD)
            known.x[kept], known.y[kept] = x, y
            kept += keep
            stamped += keep and index < known.stamped
    for sector in range(sectors):
        if seen[sector] >= 0 and ranges[sector] < min(_SIGHT, body.max_range) and kept < _MAX_POINTS:
            x, y = from_local(
                pose, ranges[sector] * directions[0, sector], ranges[sector] * directions[1, sector]
            )
            known.x[kept], known.y[kept] = x, y
            kept += _claim_spot(known, x, y)
    known.count, known.stamped = kept, stamped


@inline
def _field(explorer: Explorer) -> Field:
    known = explorer.obstacle_map[0]
    return Field(explorer.distances, known.rows, known.columns, CELL, known.left, known.bottom)


@inline
def _stamp_new_points(explorer: Explorer, inflation: Inflation, budget: int) -> None:
    known = explorer.obstacle_map[0]
    end = min(known.count, known.stamped + budget)
    for index in range(known.stamped, end):
        stamp_disc(_field(explorer), known.x[index], known.y[index], 0.0, inflation.radius)
    known.stamped = end


@inline
def _begin_plan(explorer: Explorer, inflation: Inflation, pose: Pose, x: float, y: float) -> None:
    """Clear a field around the robot, the target (x, y) and all that is remembered."""
    known = explorer.obstacle_map[0]
    known.target_x, known.target_y = x, y
    left, right, bottom, top = min(x, pose.x), max(x, pose.x), min(y, pose.y), max(y, pose.y)
    for index in range(known.count):
        left, right = min(left, known.x[index]), max(right, known.x[index])
        bottom, top = min(bottom, known.y[index]), max(top, known.y[index])
    known.left = math.floor((max(left, pose.x - MEMORY_REACH) - _BORDER) / CELL) * CELL
    known.bottom = math.floor((max(bottom, pose.y - MEMORY_REACH) - _BORDER) / CELL) * CELL
    known.columns = int((min(right, pose.x + MEMORY_REACH) + _BORDER - known.left) / CELL)
    known.rows = int((min(top, pose.y + MEMORY_REACH) + _BORDER - known.bottom) / CELL)
    explorer.distances[: known.rows * known.columns + LANES] = inflation.radius
    for index in range(known.barred):
        barrier = known.barriers[index]
        stamp_disc(_field(explorer), barrier[0], barrier[1], 0.0, inflation.radius)
    known.stamped, known.phase = 0, _STAMPING


@inline
def plan_afresh(known: ObstacleMap) -> None:
    known.progress.count, known.phase, known.blocked, known.planned = 0, _IDLE, False, -math.inf


@inline
def _tightest(explorer: Explorer) -> float:
    """The least distance from an obstacle on the rest of the route, away from both of its ends."""
    field, progress, least = _field(explorer), explorer.obstacle_map[0].progress, FAR
    for index in range(progress.index + 2, progress.count - 3):
        least = min(least, field.values[cell_at(field, explorer.route[index, 0], explorer.route[index, 1])])
    return least


@inline
def _finish_plan(explorer: Explorer, inflation: Inflation) -> None:
    known, field = explorer.obstacle_map[0], _field(explorer)
    known.phase, known.blocked = (_IDLE, not is_reached(explorer.search, explorer.search.frontier[0].start))
    if not known.blocked:
        count = trace(field, explorer.search.marks, known.start_x, known.start_y, explorer.traced)
        if count < _MAX_ROUTE:
            explorer.traced[count - 1, 0], explorer.traced[count - 1, 1] = (known.target_x, known.target_y)
        begin_route(
            explorer.route, smooth(field, inflation, explorer.traced, count, explorer.route), known.progress
        )
        known.tightest = min(_tightest(explorer), inflation.inscribed + _ROOMY)


@inline
def route_ahead(explorer: Explorer, distance: float) -> tuple[float, float]:
    """The place so far ahead of the body on its route, by odometry."""
    known = explorer.obstacle_map[0]
    x, y = point_ahead(explorer.route, known.progress, distance)
    return x + known.anchor_x, y + known.anchor_y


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

    `directions`, `seen` and `ranges` are those of `update_memory`; `now` is in seconds.
    """
    known = explorer.obstacle_map[0]
    if not known.begun or now < known.called:
        known.begun, known.blocked, known.anchor_x, known.anchor_y = (True, False, odometry.x, odometry.y)
        known.count, known.stamped, known.progress.count, known.phase = (0, 0, 0, _IDLE)
        known.called = known.mapped = known.planned = -math.inf
    pose = Pose(
        odometry.x - known.anchor_x, odometry.y - known.anchor_y, odometry.yaw, odometry.cos, odometry.sin
    )
    goal_x, goal_y = from_local(pose, goal[0], goal[1])
    target_x, target_y = _toward(pose, goal_x, goal_y, MEMORY_REACH)
    exact = inflation_of(body)
    inflation = Inflation(max(exact.inscribed - _CELL_ERROR - known.squeeze, LEAST_INSCRIBED), exact.radius)
    budget = int(min(max((now - known.called) * _CELLS_PER_SECOND, _BUDGETS[0]), _BUDGETS[1]))
    known.called = now

    moved = math.hypot(target_x - known.target_x, target_y - known.target_y)
    is_new_goal = moved > _GOAL_JUMP + _GOAL_JUMP_SHARE * math.hypot(target_x - pose.x, target_y - pose.y)
    if is_new_goal:
        plan_afresh(known)
    is_due = now - known.planned > (_REPLANNING_PERIOD / 4 if known.blocked else _REPLANNING_PERIOD)
    if now - known.mapped >= _MAPPING_PERIOD:
        known.mapped = now
        _remember(known, body, pose, directions, seen, ranges)
        if known.phase == _IDLE and known.progress.count and not known.blocked and not is_due:
            _stamp_new_points(explorer, inflation, budget)
            is_due = _tightest(explorer) < known.tightest - _NARROWED or known.progress.offset > _STRAYED
    if known.phase == _IDLE and is_due:
        _begin_plan(explorer, inflation, pose, target_x, target_y)
        known.began = now
    if known.progress.count and now - known.began < known.leisure:
        budget = _BUDGETS[0]
    if known.phase == _STAMPING:
        _stamp_new_points(explorer, inflation, budget // 2)
        if known.stamped == known.count:
            field, known.phase, known.start_x, known.start_y = (_field(explorer), _SEARCHING, pose.x, pose.y)
            target = cell_at(field, known.target_x, known.target_y)
            begin_search(field, explorer.search, target, cell_at(field, pose.x, pose.y), math.inf)
            frontier = explorer.search.frontier[0]
            frontier.heading_cos, frontier.heading_sin = pose.cos, pose.sin
            frontier.is_clumsy = known.is_clumsy
    if known.phase == _SEARCHING and continue_search(_field(explorer), inflation, explorer.search, budget):
        _finish_plan(explorer, inflation)
        known.planned = now

    x, y = _toward(pose, goal_x, goal_y, LOOKAHEAD)
    if known.progress.count:
        follow(explorer.route, known.progress, pose.x, pose.y)
        if known.progress.remaining > LOOKAHEAD:
            x, y = known.progress.goal_x, known.progress.goal_y
    return to_local(pose, x, y)
