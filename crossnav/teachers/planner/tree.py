"""The cheapest sequence of a primitive and STAGES - 1 manoeuvres, by exact branch and bound."""

import numpy as np

from crossnav.kernels.geometry import FAR, least_index
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, Lanes, lowest, maximum, minimum, splat, store, where
from crossnav.robot.body import Body
from crossnav.robot.motion import Pose, twist_lanes
from crossnav.robot.primitives import COUNT, PADDED, POSES, STOP, normalized_lanes
from crossnav.teachers.planner.cost import (
    STAGES,
    Branch,
    Problem,
    action_mask_lanes,
    charged,
    extend,
    first_braking_slack,
    first_stage,
    total_cost,
)
from crossnav.teachers.planner.guide import Workspace, distance_to_goal
from crossnav.teachers.planner.manoeuvres import every_manoeuvre
from crossnav.teachers.planner.weights import Weights

SAVED = 15
"""A level has a row for each number of a Branch, in order, with its lower bound in place of its slack."""


def new_levels() -> np.ndarray:
    """Work space: the open nodes at each stage but the last, and the bounds of the first as they began."""
    return np.zeros((STAGES, SAVED, PADDED), np.float32)


@inline
def _lower_bound(w: Weights, problem: Problem, branch: Branch, stages_left: int) -> Lanes:
    """The cost if the rest were a straight drive at top speed, in the open."""
    guide, step = problem.guide, problem.later.duration
    distance, cost, best = distance_to_goal(guide, branch.pose.x, branch.pose.y), branch.cost, branch.best
    for _ in range(stages_left * POSES):
        distance -= problem.top_speed * step
        best = minimum(best, maximum(distance, 0) * guide.per_metre)
        cost += step * w.progress / problem.horizon * best
    return where(branch.slack < 0, FAR, 0.9999 * (cost + w.terminal * best))


@inline
def save_branch(level: np.ndarray, at: int, branch: Branch, bound: Lanes) -> None:
    values = (
        branch.pose[:] + branch.twist[:] + branch.command[:] + (branch.aim, branch.cost, branch.best, bound)
    )
    for row in range(SAVED):
        store(level[row], at, values[row])


@inline
def restore_branch(level: np.ndarray, at: int) -> Branch:
    """One saved node, in every lane."""
    x, y, yaw, cos, sin, vx, vy, yaw_rate, ux, uy, uyaw, aim, cost, best, _ = level[:, at]
    pose, twist = Pose(splat(x), splat(y), splat(yaw), splat(cos), splat(sin)), twist_lanes(vx, vy, yaw_rate)
    return Branch(pose, twist, twist_lanes(ux, uy, uyaw), splat(aim), splat(cost), splat(best), splat(FAR))


@kernel
def search(
    w: Weights,
    body: Body,
    problem: Problem,
    scan: Workspace,
    levels: np.ndarray,
    twist: np.ndarray,
    previous: int,
    window: float,
    budget: int,
    costs: np.ndarray,
) -> int:
    """The first primitive of the cheapest free sequence; STOP if none is free.

    Args:
        window: `costs`, (COUNT,), gets the least J behind each primitive, exactly for those within this
            of the cheapest, and an estimate for the others. With FAR, nothing is pruned.
        budget: The search ends once it has tried this many whole sequences.
    """
    for first in range(0, PADDED, LANES):
        primitives = normalized_lanes(first)
        branch = first_stage(w, body, problem, scan.points, twist, previous, primitives)
        branch = charged(
            branch, where(first_braking_slack(body, problem, scan.points, twist, primitives) < 0, w.unsafe, 0)
        )
        bound = _lower_bound(w, problem, branch, STAGES - 1)
        save_branch(levels[0], first, branch, where(action_mask_lanes(body, first), bound, FAR))
    for root in range(COUNT):
        costs[root], levels[-1, 0, root] = FAR, levels[0, -1, root]
    choice, root, depth = STOP, STOP, 0
    while depth >= 0 and budget > 0:
        bounds = levels[depth, -1]
        node = least_index(bounds, PADDED if depth == 0 else LANES)
        bound, bounds[node] = bounds[node], FAR
        root = node if depth == 0 else root
        if bound >= FAR or (
            window < FAR and bound > min(costs[root] if depth else FAR, costs[choice] + window)
        ):
            depth -= 1
            continue
        branch = restore_branch(levels[depth], node)
        manoeuvres = every_manoeuvre(w, body, problem, branch.command)
        branch = extend(w, body, problem, scan.points, branch, manoeuvres, False)
        if depth < STAGES - 2:
            depth += 1
            save_branch(levels[depth], 0, branch, _lower_bound(w, problem, branch, STAGES - 1 - depth))
            continue
        budget -= LANES
        costs[root] = min(costs[root], lowest(where(branch.slack < 0, FAR, total_cost(w, branch))))
        if costs[root] < costs[choice] or (costs[root] == costs[choice] < FAR and root < choice):
            choice = root
    for root in range(COUNT if 0 < window < FAR else 0):
        if costs[root] >= FAR:
            costs[root] = max(levels[-1, 0, root], costs[choice] + 1.001 * window)
    return choice
