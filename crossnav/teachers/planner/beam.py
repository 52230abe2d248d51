"""A longer and finer search, in space and time: each stage keeps the best sequence of each kind of state."""

import numpy as np

from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, splat, where
from crossnav.kernels.records import Record, floats
from crossnav.perception.movers import Movers
from crossnav.perception.points import Points
from crossnav.robot.body import Body
from crossnav.robot.motion import advance, displace, tick_of
from crossnav.robot.primitives import PADDED, STOP, normalized_lanes, scale
from crossnav.teachers.planner.cost import (
    Branch,
    Manoeuvre,
    Problem,
    action_mask_lanes,
    begin_branch,
    charged,
    extend_by_tick,
    first_braking_slack,
)
from crossnav.teachers.planner.crowd_cost import crowd_manoeuvres, meeting_risk
from crossnav.teachers.planner.manoeuvres import every_manoeuvre
from crossnav.teachers.planner.tree import SAVED, restore_branch, save_branch
from crossnav.teachers.planner.weights import CrowdWeights

MAX_WIDTH = 192
_TICKS = np.array([3, 3, 3, 4, 4, 5, 6])
"""How many poses each stage has."""
_ALL_TICKS = int(_TICKS.sum())
_CELLS = 4096
_X, _Y, _YAW, _VX, _SCORE = 0, 1, 2, 5, SAVED - 1


class Beam(Record):
    """Two stages' nodes, as the tree saves them but with a score, and the first primitive of each."""

    nodes, roots = floats(2, SAVED, MAX_WIDTH * LANES), np.zeros((2, MAX_WIDTH * LANES), np.int32)
    cells, kept, scores = np.zeros(_CELLS, np.int32), np.zeros(_CELLS, np.int32), floats(_CELLS)


@inline
def crowd_horizon(w: CrowdWeights, body: Body) -> float:
    return min(max(w.horizon, w.reach / body.max_vx), w.longest)


@inline
def _duration(w: CrowdWeights, problem: Problem, stage: int) -> float:
    """Of each tick. Those of the first stage are short, since it is the one that is driven."""
    return (
        (problem.horizon - w.first_stage) / (_ALL_TICKS - _TICKS[0]) if stage else w.first_stage / _TICKS[0]
    )


@kernel
def _grow(
    w: CrowdWeights,
    body: Body,
    problem: Problem,
    points: Points,
    movers: Movers,
    branch: Branch,
    manoeuvre: Manoeuvre,
    stage: int,
    time: float,
) -> tuple[Branch, Lanes]:
    """Add a stage that begins at `time`. The score is the cost if the rest went on unhindered."""
    base, tick = w.base, tick_of(body, _duration(w, problem, stage))
    caution = base.clearance * (base.later_clearance if time > w.cautious else 1)
    for _ in range(_TICKS[stage]):
        branch, time = (
            extend_by_tick(base, body, problem, points, branch, manoeuvre, tick, caution),
            time + tick.duration,
        )
        branch = charged(
            branch, tick.duration * meeting_risk(w, problem.check.envelope, movers, branch, time)
        )
    looming = splat(0)
    if stage == len(_TICKS) - 1:
        branch = charged(branch, w.lingering * meeting_risk(w, problem.check.envelope, movers, branch, time))
    elif movers.count:
        # Otherwise the hastiest sequence wins each cell, though it can no longer avoid what comes next.
        coasted = Branch(*((displace(branch.pose, branch.twist, w.foresight),) + branch[1:]))  # noqa: RUF005
        looming = w.foreseen * meeting_risk(w, problem.check.envelope, movers, coasted, time + w.foresight)
    branch = charged(branch, (0 if stage else base.first_best) * branch.best)
    weight = base.terminal + base.progress * max(1 - time / problem.horizon, 0)
    return branch, where(branch.slack < 0, FAR, branch.cost + looming + weight * branch.best)


@allocating_kernel
def _select(
    w: CrowdWeights, beam: Beam, nodes: np.ndarray, count: int, side: float, top_speed: float, width: int
) -> np.ndarray:
    """The best node in each cell of place, heading and speed; of those, the best `width`."""
    beam.cells[:], kept = -1, 0
    for node in range(count):
        if not nodes[_SCORE, node] < FAR:
            continue
        x, y, yaw = (
            round(nodes[_X, node] / side),
            round(nodes[_Y, node] / side),
            round(nodes[_YAW, node] * 1.3),
        )
        speed = round(nodes[_VX, node] * w.speed_cells / top_speed)
        cell = (x * 1201 + y * 157 + yaw * 7 + speed) & (_CELLS - 1)
        if beam.cells[cell] < 0:
            beam.cells[cell], beam.scores[kept], kept = kept, FAR, kept + 1
        if nodes[_SCORE, node] < beam.scores[beam.cells[cell]]:
            beam.kept[beam.cells[cell]], beam.scores[beam.cells[cell]] = node, nodes[_SCORE, node]
    return beam.kept[np.argsort(beam.scores[:kept])[:width]]


@allocating_kernel
def search_in_time(
    w: CrowdWeights,
    body: Body,
    problem: Problem,
    points: Points,
    movers: Movers,
    beam: Beam,
    twist: np.ndarray,
    previous: int,
    budget: int,
    costs: np.ndarray,
) -> int:
    """The first primitive of the cheapest sequence; STOP if what stands blocks all.

    `costs` gets each primitive's J. One whose sequences were all dropped is taken to stay as far behind the
    best as it last was.
    """
    dead_time = w.dead_time * body.lag if movers.count else 0.0
    for first in range(0, PADDED, LANES):
        twists = normalized_lanes(first)
        unsafe = where(first_braking_slack(body, problem, points, twist, twists) < 0, w.base.unsafe, 0)
        start, held = (
            charged(begin_branch(w.base, twist, previous, twists), unsafe),
            Manoeuvre(twists.vx, twists.vy, twists.yaw_rate, splat(0)),
        )
        if dead_time > 0:
            coasted = advance(start.pose, start.twist, scale(body, start.command), tick_of(body, dead_time))
            start = Branch(*(coasted + start[2:]))
        branch, score = _grow(w, body, problem, points, movers, start, held, 0, dead_time)
        save_branch(beam.nodes[0], first, branch, where(action_mask_lanes(body, first), score, FAR))
    beam.roots[0, :PADDED], costs[:] = np.arange(PADDED), FAR
    width = max(min(int(w.width), MAX_WIDTH, budget // (LANES * len(_TICKS))), 1)
    count, time, choice, least = PADDED, dead_time + w.first_stage, STOP, 0.0
    for stage in range(1, len(_TICKS)):
        nodes, roots, children = beam.nodes[1 - stage % 2], beam.roots[1 - stage % 2], beam.nodes[stage % 2]
        side = 0.01 if stage == 1 else max(w.cell * body.max_vx * time, 0.05)
        parents, count = _select(w, beam, nodes, count, side, problem.top_speed, width), 0
        for parent in parents:
            branch = restore_branch(nodes, parent)
            manoeuvres = crowd_manoeuvres(body, branch.command)
            if not movers.count:
                manoeuvres = every_manoeuvre(w.base, body, problem, branch.command)
            branch, score = _grow(w, body, problem, points, movers, branch, manoeuvres, stage, time)
            save_branch(children, count, branch, score)
            beam.roots[stage % 2, count : count + LANES], count = roots[parent], count + LANES
        if not (count and children[_SCORE, :count].min() < FAR):
            break
        best, time = children[_SCORE, :count].argmin(), time + _TICKS[stage] * _duration(w, problem, stage)
        choice, least = beam.roots[stage % 2, best], children[_SCORE, best]
        for node in range(0, count, LANES):
            costs[beam.roots[stage % 2, node]] = FAR
        for node in range(count):
            root = beam.roots[stage % 2, node]
            costs[root] = min(costs[root], children[_SCORE, node] - least)
    costs[:] = np.where(costs < FAR / 2, np.maximum(costs, 1e-4) + least, FAR)
    costs[choice] = least if costs[choice] < FAR else FAR
    return choice
