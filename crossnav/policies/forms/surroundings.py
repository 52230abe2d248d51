"""Distances from poses, lanes and straight runs to a scan's points, as tensor operations with no weights."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from crossnav.perception.points import SECTORS
from crossnav.perception.sectors import directions
from crossnav.policies.forms.algebra import LANE_SIDE, STATE, Constants, Products, dot, rows_named
from crossnav.policies.forms.poses import HELD, POSE, TIMES
from crossnav.robot.primitives import COUNT, PRIMITIVE_TIME

HEADINGS, POINTS = 48, SECTORS // 2
UNIT_HEADINGS = (1, 1j) @ np.array(directions(HEADINGS))
RUNS = (POSE.velocity, 0 * POSE.velocity)
"""From each held pose: going on as it goes, and standing."""
_SHARED = {"one": STATE.one, "lane_side": LANE_SIDE, "goal_x": STATE.goal_x, "goal_y": STATE.goal_y}
POINT = rows_named(["x", "y", "vx", "vy", "moving", *_SHARED])
"""Each point carries some of the state too, so that one product can use both."""
_PLACE, _VELOCITY = POINT.x + 1j * POINT.y, POINT.vx + 1j * POINT.vy
_FAR, _SHARP = 50.0, 1e3
_OUTLINE = 0.15
"""How much a sector is preferred for a far neighbour, beside its own nearness."""
_TIGHT, _SOFT, _COMFORT = 40.0, 5.0, 0.12
"""The metres of run per metre beside each kind of lane, and the half-width that the second adds."""
_HORIZON, _PER_SECOND = 3.4, 0.5


class Points(Constants):
    """The rows of POINT for one of each two sectors: the nearer, or the one that ends an outline."""

    def __init__(self) -> None:
        super().__init__()
        self.keep("reach", [0.999 * STATE.max_range])
        self.keep("bearings", directions(SECTORS))
        self.keep("both", [[_SHARP, _SHARP]])
        self.keep("shared", sum(np.outer(getattr(POINT, name), form) for name, form in _SHARED.items()))
        before, first, second, after = (np.roll(np.eye(SECTORS), 1 - at, 0)[::2] for at in range(4))
        self.keep("preference", _SHARP * (first - second + _OUTLINE * (after - before)).T)

    def forward(self, state: Tensor, ranges: Tensor, velocities: Tensor) -> Tensor:
        ranges, velocities = ranges.reshape(-1, 1, 1, SECTORS), velocities.reshape(-1, 1, SECTORS, 2).mT
        # A missing return goes far away.
        is_missing = (ranges - self.reach @ state).clamp(0.0, 1 / _SHARP)
        ranges = ranges.clamp(1 / _SHARP, _FAR) + is_missing * (_FAR * _SHARP)
        moving = (self.both @ velocities.abs()).clamp(max=1.0)
        rows = torch.cat([ranges * self.bearings, velocities, moving], 2)
        first, second = rows[..., ::2], rows[..., 1::2]
        chosen = second + (first - second) * (ranges.reciprocal() @ self.preference).clamp(0.0, 1.0)
        return pad(chosen, (0, 0, 0, len(_SHARED))) + self.shared @ state


def _shortest_runs(walls: Tensor, sums: Tensor, columns: int) -> Tensor:
    """(n, lanes, columns), from how far each point is beyond each wall, and which walls make each lane."""
    beyond = walls.relu_().reshape(-1, sums.shape[1], columns * POINTS)
    return (sums @ beyond).reshape(-1, len(sums), columns, POINTS).amin(3)


def _seen_from(time: int) -> np.ndarray:
    """A point at that time in that pose's frame: complex, (POINT, POSE, POSE)."""
    turned = POSE.headings[time].conj()
    moved = np.multiply.outer(_PLACE + TIMES[time] * _VELOCITY, np.outer(POSE.one, turned))
    return moved - np.multiply.outer(POINT.one, np.outer(POSE.places[time], turned))


def _walls(seen: np.ndarray, side: np.ndarray) -> list[np.ndarray]:
    """How far a point is ahead of a lane's start, behind it, and beyond either side."""
    return [seen.real, -seen.real, seen.imag - side, -seen.imag - side]


class Clearances(Constants):
    """The envelope's distance from the nearest point at each pose, and its free run from the held pose."""

    def __init__(self) -> None:
        super().__init__()
        one, centre, side = (
            np.multiply.outer(POINT.one, np.outer(POSE.one, size))
            for size in (POSE.one, POSE.centre, POSE.lane_side)
        )
        seen = np.array([_seen_from(time) for time in range(len(TIMES))])
        # The third axis keeps a distance from being zero.
        axes = np.array([seen[HELD].real, seen[HELD].imag, 0.03 * one])
        held = np.einsum("rp,apij->arij", [POINT.x, POINT.y, POINT.one], axes)
        self.frames = Products([*(seen.real - centre), *seen.imag], _walls(seen[HELD], side), held)
        core = np.array([(STATE.front + STATE.rear) / 2, STATE.half_width]) - STATE.corner_radius
        self.keep("core", core.repeat(len(TIMES), 0)[:, None])
        self.keep("both", np.ones((1, 2)))
        self.keep("sums", [[1, _FAR, _TIGHT, _TIGHT]])

    def forward(self, state: Tensor, poses: Tensor, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Three results, each ending in K.

        They are the squared distances to the envelope less its corner radius, (n, times, K); the runs from
        the origin, (n, 1, K); and what takes (x, y, 1) along each axis of each held pose, (n, 3, 3, K).
        """
        centred, walls, held = self.frames(poses)
        gaps = (centred.mT @ points).abs_().sub_(self.core @ state).relu_()
        squared = self.both @ gaps.mul_(gaps).reshape(-1, 2, len(TIMES) * COUNT * POINTS)
        nearest = squared.reshape(-1, len(TIMES), COUNT, POINTS).amin(3)
        return nearest, _shortest_runs(walls.mT @ points, self.sums, COUNT), held


class Lanes(Constants):
    """The lengths of free lanes among standing things, (n, 3, HEADINGS).

    A tight one and a comfortable one leave the body along each heading, and a third arrives at the goal.
    """

    def __init__(self) -> None:
        super().__init__()
        goal = POINT.goal_x + 1j * POINT.goal_y
        leaving, arriving = (np.outer(UNIT_HEADINGS.conj(), way) for way in (_PLACE, goal - _PLACE))
        comfortable = _walls(leaving, POINT.lane_side + _COMFORT * POINT.one)[2:]
        walls = np.array(
            [*_walls(leaving, POINT.lane_side), *comfortable, *_walls(arriving, POINT.lane_side)]
        )
        self.keep("walls", (walls + _FAR * POINT.moving).reshape(-1, len(POINT.one)))
        sums = np.zeros((3, len(walls)))
        sums[0, :4] = 1, _FAR, _TIGHT, _TIGHT
        sums[1, [0, 1, 4, 5]] = 1, _FAR, _SOFT, _SOFT
        sums[2, 6:] = 1, _FAR, 2 * _SOFT, 2 * _SOFT
        self.keep("sums", sums)

    def forward(self, points: Tensor) -> Tensor:
        return _shortest_runs(self.walls @ points, self.sums, HEADINGS)


class Meetings(Constants):
    """How near straight runs come to the moving points: the least squared distance, (n, 2, runs).

    The runs are RUNS for each primitive, then one along each heading. The second row adds a share of the time
    until then, so that the two tell an early meeting from a late one.
    """

    def __init__(self) -> None:
        super().__init__()
        held = [_run(POSE.places[HELD], velocity, POSE.one) for velocity in RUNS]
        self.keep("held", np.stack(held, 1).reshape(-1, len(POSE.one)))
        now, outward = STATE.vx + 1j * STATE.vy, np.outer(UNIT_HEADINGS, STATE.max_vx)
        runs = [_run((now + velocity) * PRIMITIVE_TIME / 2, velocity, STATE.one) for velocity in outward]
        self.keep("outward", np.stack(runs, 1))
        # Each term is a scalar product of two differences, so it is linear in these rows of a point.
        rows = {name: dot(POINT.one, getattr(POINT, name)) for name in ("x", "y", "vx", "vy", "one")}
        rows["squared_speed"] = dot(_VELOCITY, _VELOCITY) + rows["one"] / _SHARP
        rows["squared_range"] = dot(_PLACE, _PLACE) + _FAR * dot(POINT.one, POINT.one - POINT.moving)
        rows["receding"] = dot(_PLACE, _VELOCITY)
        self.squares = Products([list(rows.values())])
        point, run = rows_named(rows), rows_named(["x", "y", "vx", "vy", "one"])
        apart = point.x + 1j * point.y, run.x + 1j * run.y
        parting = point.vx + 1j * point.vy, run.vx + 1j * run.vy

        def product(alone: np.ndarray, one: tuple[Any, Any], other: tuple[Any, Any]) -> np.ndarray:
            crossed = (dot(one[0], other[1]) + dot(other[0], one[1]))[..., None] * run.one
            own = np.multiply.outer(point.one, dot(one[1], other[1]))
            return (np.multiply.outer(alone, dot(run.one, run.one)) - crossed + own)[None]

        self.terms = Products(
            product(point.squared_speed, parting, parting),
            -product(point.receding, apart, parting),
            product(point.squared_range, apart, apart),
        )

    def forward(self, state: Tensor, poses: Tensor, points: Tensor) -> Tensor:
        held, outward, (points,) = self.held @ poses, self.outward @ state, self.squares(points)
        runs = torch.cat([held.reshape(-1, 1, 5, len(RUNS) * COUNT), outward.reshape(-1, 1, 5, HEADINGS)], 3)
        speed, closing, distance = (term.mT @ points for term in self.terms(runs))
        time = (closing / speed).clamp_(PRIMITIVE_TIME, _HORIZON)
        squared = speed.mul_(time).sub_(closing).sub_(closing).mul_(time).add_(distance)
        return torch.cat([squared.amin(3), (squared + time * _PER_SECOND).amin(3)], 1)


def _run(held: np.ndarray, velocity: np.ndarray, one: np.ndarray) -> np.ndarray:
    """The rows of a run that passes `held` at the PRIMITIVE_TIME."""
    start = held - PRIMITIVE_TIME * velocity
    return np.array([start.real, start.imag, velocity.real, velocity.imag, one])
