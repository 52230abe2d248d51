"""One edge of the oracle's search: every primitive held from a node, among obstacles and walkers."""

from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, squared_distance_to_segment
from crossnav.kernels.jit import inline, kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, load, maximum, minimum, splat, store, where
from crossnav.kernels.records import FLOAT32, Record, floats
from crossnav.robot.body import Body
from crossnav.robot.envelope import capsule_clearance, envelope_of, point_clearance, sweep_allowance
from crossnav.robot.motion import Pose, advance, tick_of, to_local, twist_lanes
from crossnav.robot.primitives import PADDED, is_distinct, normalized_lanes, scale
from crossnav.teachers.oracle.heuristic import CostToGo
from crossnav.worlds.obstacles import bundle_distances, is_within

LEAST_GAP = 0.02
"""To a walker. Plans also pay for coming within the two distances below."""
_NEAR_OBSTACLE, _NEAR_WALKER = 0.15, 0.4
_NEARNESS_COST = 2.0
"""Seconds for each second spent all but touching."""
_COMPANY = 2.0
"""Farther than this from every walker, it does not matter when the body is at a place."""


class Problem(NamedTuple):
    """What a search is given, in the terrain's frame.

    Attributes:
        groups: The obstacles.
        discs: (ticks, n, 3) the walkers' x, y and radii, `tick` seconds apart. After the last there are none.
        hold: The ticks for which an edge holds its primitive.
    """

    groups: np.ndarray
    discs: np.ndarray
    costs: CostToGo
    goal: tuple[float, float]
    tolerance: float
    tick: float
    hold: int


class Node(Record):
    """The body after `ticks`, having paid `cost`. It came from `parent` by `primitive`."""

    x = y = yaw = vx = vy = yaw_rate = cost = to_go = FLOAT32
    parent = primitive = ticks = key = 0


class Children(Record):
    """Where each primitive leads. `cost` is FAR after a contact, and `arrival` FAR short of the goal."""

    x = y = yaw = cos = sin = vx = vy = yaw_rate = cost = arrival = floats(PADDED)
    edges, walkers = floats(1024, 5), np.zeros(256, np.int64)


@inline
def _gather_edges(groups: np.ndarray, x: float, y: float, reach: float, edges: np.ndarray) -> int:
    """Write the capsules within reach, and return how many."""
    count = 0
    for index, group in enumerate(groups):
        bundles = bits(bundle_distances(group, x, y) < reach) if is_within(groups, index, x, y, reach) else 0
        while bundles:
            first = first_bit(bundles) * LANES
            bundles &= bundles - 1
            x0, y0, x1, y1 = (
                load(group.x0, first),
                load(group.y0, first),
                load(group.x1, first),
                load(group.y1, first),
            )
            limit = load(group.radius, first) + reach
            near = bits(squared_distance_to_segment(splat(x), splat(y), x0, y0, x1, y1) < limit * limit)
            while near and count < len(edges):
                at, edge = first + first_bit(near), edges[count]
                edge[0], edge[1], edge[2], edge[3] = group.x0[at], group.y0[at], group.x1[at], group.y1[at]
                edge[4], count, near = group.radius[at], count + 1, near & (near - 1)
    return count


@inline
def _gather_walkers(problem: Problem, node: Node, reach: float, walkers: np.ndarray) -> tuple[int, bool]:
    """Write the walkers who come within reach during an edge. Returns how many, and whether any is about."""
    count, has_company = 0, False
    for person in range(problem.discs.shape[1] if node.ticks + problem.hold + 1 < len(problem.discs) else 0):
        least = FAR
        for tick in range(node.ticks + 1, node.ticks + problem.hold + 2):
            disc = problem.discs[tick, person]
            least = min(least, (disc[0] - node.x) ** 2 + (disc[1] - node.y) ** 2)
        radius = problem.discs[0, person, 2]
        has_company |= least < (reach + radius + _COMPANY) ** 2
        if least < (reach + radius + _NEAR_WALKER) ** 2:
            walkers[count], count = person, count + 1
    return count, has_company


@kernel
def expand(problem: Problem, body: Body, node: Node, children: Children) -> bool:
    """Fill `children`, and return whether walkers are about."""
    envelope, tick = envelope_of(body), tick_of(body, problem.tick)
    fastest = min(np.hypot(node.vx, node.vy) + body.max_ax * problem.tick * problem.hold, 1.2 * body.max_vx)
    reach = (
        envelope.turning_radius + max(fastest, body.max_vy, body.max_reverse) * problem.tick * problem.hold
    )
    edge_count = _gather_edges(problem.groups, node.x, node.y, reach + _NEAR_OBSTACLE, children.edges)
    walker_count, has_company = _gather_walkers(problem, node, reach, children.walkers)
    for first in range(0, PADDED, LANES):
        pose = Pose(
            splat(node.x), splat(node.y), splat(node.yaw), splat(np.cos(node.yaw)), splat(np.sin(node.yaw))
        )
        twist, command = twist_lanes(node.vx, node.vy, node.yaw_rate), scale(body, normalized_lanes(first))
        cost, arrival = where(is_distinct(body, normalized_lanes(first)), splat(0), FAR), splat(FAR)
        for step in range(1, problem.hold + 1):
            before = twist
            pose, twist = advance(pose, twist, command, tick)
            to_obstacle, to_walker = splat(_NEAR_OBSTACLE + 0.2), splat(_NEAR_WALKER)
            for edge in children.edges[:edge_count]:
                x0, y0 = to_local(pose, edge[0], edge[1])
                x1, y1 = to_local(pose, edge[2], edge[3])
                to_obstacle = minimum(to_obstacle, capsule_clearance(envelope, x0, y0, x1, y1, edge[4]))
            for person in children.walkers[:walker_count]:
                # Walkers take each step before the body does.
                for moment in (node.ticks + step, node.ticks + step + 1):
                    disc = problem.discs[moment, person]
                    x, y = to_local(pose, disc[0], disc[1])
                    to_walker = minimum(to_walker, point_clearance(envelope, x, y) - disc[2])
            allowance = sweep_allowance(envelope, before, twist, problem.tick)
            touches = (to_obstacle < allowance + 0.002) | (to_walker < allowance + LEAST_GAP)
            tight, crowded = maximum(1 - to_obstacle / _NEAR_OBSTACLE, 0), 1 - to_walker / _NEAR_WALKER
            price = where(
                touches, FAR, problem.tick * (1 + _NEARNESS_COST * (tight * tight + crowded * crowded))
            )
            cost += where(arrival < FAR, 0, price)
            dx, dy = pose.x - problem.goal[0], pose.y - problem.goal[1]
            arrival = minimum(arrival, where(dx * dx + dy * dy < (0.95 * problem.tolerance) ** 2, step, FAR))
        store(children.x, first, pose.x)
        store(children.y, first, pose.y)
        store(children.yaw, first, pose.yaw)
        store(children.cos, first, pose.cos)
        store(children.sin, first, pose.sin)
        store(children.vx, first, twist.vx)
        store(children.vy, first, twist.vy)
        store(children.yaw_rate, first, twist.yaw_rate)
        store(children.cost, first, cost)
        store(children.arrival, first, arrival)
    return has_company
