"""Weighted hybrid A* over pose, speed and time, whose edges are primitives."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from crossnav.kernels.geometry import FAR, wrap
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.robot.body import Body
from crossnav.robot.envelope import envelope_of, point_clearance
from crossnav.robot.motion import Pose, Twist, advance, pose_at, tick_of, to_local
from crossnav.robot.primitives import COUNT, normalized_primitive, scale
from crossnav.teachers.oracle.expansion import LEAST_GAP, Children, Node, Problem, expand
from crossnav.teachers.oracle.heuristic import time_to_go

_NODE, _CHILDREN = Node.dtype, Children.dtype
_SWITCH_COST = 0.01
SAFE_FOR = 6.0
"""A search that does not reach the goal returns the node nearest to it among those that last this long."""


class Effort(NamedTuple):
    """A search expands up to `budget` nodes, one for each `cell` (m), `sector` (rad), speed and time.

    It weighs the time to go by `greed`, on a map that charges `cramped_price` for narrow places.
    """

    budget: int
    cell: float
    sector: float
    greed: float
    cramped_price: float


@inline
def _key(effort: Effort, body: Body, node: Node, is_timed: bool) -> int:
    key = node.ticks if is_timed else 0
    for part in (
        node.x / effort.cell,
        node.y / effort.cell,
        wrap(node.yaw) / effort.sector,
        2 * node.vx / body.max_vx + 0.5,
        node.yaw_rate / body.max_yaw_rate + 0.5,
    ):
        key = key * 1000003 + math.floor(part)
    return key


@inline
def _slot(key: int, slots: int) -> int:
    return ((key * 0x5851F42D4C957F2D) >> 32) & (slots - 1)


@inline
def _set_child(
    problem: Problem, body: Body, parent: Node, children: Children, primitive: int, node: Node
) -> None:
    node.x, node.y, node.yaw = children.x[primitive], children.y[primitive], children.yaw[primitive]
    node.vx, node.vy, node.yaw_rate = (
        children.vx[primitive],
        children.vy[primitive],
        children.yaw_rate[primitive],
    )
    node.cost = parent.cost + children.cost[primitive] + _SWITCH_COST * (primitive != parent.primitive)
    node.primitive, node.ticks = primitive, parent.ticks + int(min(children.arrival[primitive], problem.hold))
    pose = Pose(node.x, node.y, node.yaw, children.cos[primitive], children.sin[primitive])
    to_go = max(time_to_go(problem.costs, body, pose, Twist(node.vx, node.vy, node.yaw_rate)), 1e-3)
    node.to_go = 0 if children.arrival[primitive] < FAR else to_go if to_go < FAR else parent.to_go + 0.3


@allocating_kernel
def search(problem: Problem, body: Body, start: np.ndarray, effort: Effort) -> tuple[np.ndarray, float]:
    """A primitive for each tick from a pose and twist, (6,), and the time still to go at their end."""
    nodes, scratch = np.empty(effort.budget * COUNT + 2, _NODE), np.empty(1, _CHILDREN)
    # A table that forgets on a clash, which costs only a repeated expansion.
    slots = 1 << int(math.log2(effort.budget * 16))
    keys, priorities = np.zeros(slots, np.int64), np.empty(slots, np.float64)
    root = nodes[0]
    root.x, root.y, root.yaw, root.vx, root.vy, root.yaw_rate = start
    root.cost, root.to_go, root.parent, root.primitive, root.ticks, root.key = 0, 1e3, -1, -1, 0, -1
    heap, count, best, expanded, safe_ticks = [(0.0, 0)], 1, 0, 0, int(SAFE_FOR / problem.tick)
    while heap and expanded < effort.budget:
        priority, index = heapq.heappop(heap)
        parent, slot = nodes[index], _slot(nodes[index].key, slots)
        if parent.to_go == 0:
            best = index
            break
        if keys[slot] == parent.key and priorities[slot] < priority:
            continue
        keys[slot], priorities[slot], expanded = parent.key, -FAR, expanded + 1
        children = scratch[0]
        is_timed = expand(problem, body, parent, children)
        for primitive in range(COUNT):
            if children.cost[primitive] >= FAR:
                continue
            node = nodes[count]
            _set_child(problem, body, parent, children, primitive, node)
            node.parent, node.key = index, _key(effort, body, node, is_timed)
            priority, slot = node.cost + effort.greed * node.to_go, _slot(node.key, slots)
            if node.to_go == 0 or keys[slot] != node.key or priority < priorities[slot]:
                keys[slot], priorities[slot] = node.key, priority
                heapq.heappush(heap, (priority, count))
                count += 1
                lasts = min(parent.ticks, safe_ticks), -parent.to_go
                best = index if lasts > (min(nodes[best].ticks, safe_ticks), -nodes[best].to_go) else best
    primitives, index = np.empty(nodes[best].ticks, np.int64), best
    while index:
        primitives[nodes[nodes[index].parent].ticks : nodes[index].ticks] = nodes[index].primitive
        index = nodes[index].parent
    return primitives, np.float64(nodes[best].to_go)


@allocating_kernel
def roll_out(body: Body, start: np.ndarray, primitives: np.ndarray, tick: float) -> np.ndarray:
    """The pose and twist before each tick and after the last, (n + 1, 6)."""
    motion = np.empty((len(primitives) + 1, 6))
    motion[0], pose, twist = start, pose_at(start[0], start[1], start[2]), Twist(start[3], start[4], start[5])
    for index, primitive in enumerate(primitives):
        pose, twist = advance(pose, twist, scale(body, normalized_primitive(primitive)), tick_of(body, tick))
        row = motion[index + 1]
        row[0], row[1], row[2], row[3], row[4], row[5] = (
            pose.x,
            pose.y,
            pose.yaw,
            twist.vx,
            twist.vy,
            twist.yaw_rate,
        )
    return motion


@kernel
def first_contact(body: Body, motion: np.ndarray, discs: np.ndarray) -> int:
    """The first tick at which a walker comes too near, or else the last that is forecast."""
    envelope = envelope_of(body)
    for tick in range(1, min(len(motion), len(discs) - 1)):
        pose = pose_at(motion[tick, 0], motion[tick, 1], motion[tick, 2])
        for moment in (tick, tick + 1):
            for disc in discs[moment]:
                x, y = to_local(pose, disc[0], disc[1])
                if point_clearance(envelope, x, y) - disc[2] < LEAST_GAP:
                    return tick
    return len(discs) - 1
