"""The shortest way from an episode's start to its goal, which SPL is measured against.

It is A* on a visibility graph. Each corner and post is grown by the body's inscribed radius into a polygon,
and a shortest path bends only at those polygons' vertices, and only along their tangents.
"""

import math
from typing import NamedTuple

import numpy as np

from crossnav.envs.episodes import Episode
from crossnav.kernels.geometry import FAR
from crossnav.kernels.jit import allocating_kernel, inline, kernel
from crossnav.robot.envelope import Envelope
from crossnav.robot.motion import Pose
from crossnav.routing.fields import Field, cell_at
from crossnav.worlds.obstacles import clearance_at, is_within
from crossnav.worlds.terrain import FIELD_REACH

SAGITTA = 0.004
"""The polygons lie at most this many metres inside the true circles."""
_ROUNDING = 0.001
_GOAL_POINTS = 96


class _Problem(NamedTuple):
    """In the terrain's frame. Only paths shorter than `longest` are looked for."""

    groups: np.ndarray
    field: Field
    radius: float
    start: complex
    goal: complex
    tolerance: float
    longest: float


def shortest_length(episode: Episode) -> float | None:
    """How far the largest disc about the body's origin, within the body, must go among the still obstacles.

    No drive that arrives without a contact is shorter. None if there is no way.
    """
    task, terrain = episode.task, episode.terrain
    ends = complex(*task.start[:2]), complex(*task.destination.goal)
    radius = float(min(episode.body[name] for name in ("front", "rear", "half_width")))
    tolerance = float(episode.tolerance)
    # The route nearly always bounds the search; between a benchmark's own ends it may be too tight to drive.
    for longest in (float(task.length), FAR):
        length = _search(_Problem(terrain.groups, terrain.fine, radius, *ends, tolerance, longest))
        if length < longest:
            return length
    return None


@inline
def _norm(offset: complex) -> float:
    return math.sqrt(offset.real * offset.real + offset.imag * offset.imag)


@inline
def _to_go(problem: _Problem, point: complex) -> float:
    return max(_norm(problem.goal - point) - problem.tolerance, 0.0)


@kernel
def _is_free(problem: _Problem, one: complex, other: complex) -> bool:
    """Whether the disc can go straight between two points. The field rules out most lines quickly."""
    field, radius, length = problem.field, problem.radius - SAGITTA - _ROUNDING, _norm(other - one)
    way, covered = (other - one) * (1 / length) if length > 0 else 1 + 0j, 0.0
    while covered <= length:
        point, spare = one + covered * way, 0.0
        column, row = (point.real - field.left) / field.cell, (point.imag - field.bottom) / field.cell
        if 1 <= column < field.columns - 1 and 1 <= row < field.rows - 1:
            spare = field.values[cell_at(field, point.real, point.imag)] - min(radius, FIELD_REACH)
            if spare < -0.75 * field.cell:
                return False
        covered += max(spare + radius, field.cell)
    swept = Envelope(length / 2, length / 2, 0.0, radius, length + radius)
    return clearance_at(problem.groups, swept, Pose(one.real, one.imag, 0.0, way.real, way.imag)) > 0


@inline
def _is_on_the_way(problem: _Problem, point: complex, slack: float) -> bool:
    return _norm(point - problem.start) + _to_go(problem, point) < problem.longest + 2 * slack


@allocating_kernel
def _vertices(problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
    """The start, the goal's rim and the polygons' vertices; and each one's outward normal, or 0.

    A normal is scaled so that a unit vector is a tangent there if their dot product is within 1.
    """
    points, normals, middle = [problem.start], [0j], (problem.start + problem.goal) / 2
    for index in range(_GOAL_POINTS):
        points.append(problem.goal + problem.tolerance * np.exp(2j * math.pi * index / _GOAL_POINTS))
        normals.append(0j)
    reach = problem.longest / 2 + problem.tolerance + problem.radius
    for number, group in enumerate(problem.groups):
        if not is_within(problem.groups, number, middle.real, middle.imag, reach):
            continue
        for index in range(len(group.x0)):
            corner, radius = (
                complex(group.x0[index], group.y0[index]) + 0j,
                group.radius[index] + problem.radius,
            )
            if corner.real >= FAR / 2 or not _is_on_the_way(problem, corner, radius):
                continue
            edge = complex(group.x1[index], group.y1[index]) - corner
            sides = max(math.ceil(math.pi / math.acos(max(1 - SAGITTA / radius, 0.0))), 4)
            turn, lean, outward = np.exp(2j * math.pi / sides), 1.01 * math.sin(math.pi / sides), 1 + 0j
            for _ in range(sides):
                outward *= turn
                point = corner + radius * outward
                is_buried = (outward * edge.conjugate()).real > lean * _norm(edge)
                if not is_buried and _is_on_the_way(problem, point, 0.0) and _is_free(problem, point, point):
                    points.append(point)
                    normals.append(outward / lean)
    return np.array(points), np.array(normals)


@inline
def _is_tangent(normal: complex, offset: complex) -> bool:
    across = normal.real * offset.real + normal.imag * offset.imag
    return across * across <= offset.real * offset.real + offset.imag * offset.imag


@allocating_kernel
def _search(problem: _Problem) -> float:
    """The shortest length, or `longest` if there is none under it."""
    points, normals = _vertices(problem)
    driven, promise = np.full(len(points), FAR), np.full(len(points), FAR)
    best, current = problem.longest, 0
    driven[0] = promise[0] = 0
    while promise[current] < best:
        here, normal, promise[current] = points[current], normals[current], FAR
        to_go = _to_go(problem, here)
        if not to_go or _is_free(
            problem, here, here + (problem.goal - here) * (to_go / (to_go + problem.tolerance))
        ):
            best = min(best, driven[current] + to_go)
        for other in range(len(points)):
            offset = points[other] - here
            if _is_tangent(normal, offset) & _is_tangent(normals[other], offset):
                length = driven[current] + _norm(offset)
                total = length + _to_go(problem, points[other])
                if length < driven[other] - 1e-9 and total < best and _is_free(problem, here, points[other]):
                    driven[other], promise[other] = length, total
        current = int(promise.argmin())
    return best
