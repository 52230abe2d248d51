"""Distances from poses, lanes and straight runs to a scan's points, as tensor operations with no weights."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from crossnav.perception.points import SECTORS
from crossnav.perception.sectors import directions
from crossnav.policies.forms.poses import HELD, TIMES, Constants, weighing
from crossnav.robot.primitives import COUNT

HEADINGS = 48
UNIT_HEADINGS = np.array(directions(HEADINGS))
NOWHERE = 50.0
"""The range of a sector with no return."""
_SIDE = {"half_width": 1.0, "margin": 1.0}
_LANE_SLACK, _LANE_EDGE = np.array([0.0, 0.12]), np.array([40.0, 5.0])
"""Of a tight lane and a comfortable one: the added half-width, and the metres of run per metre beside it."""
_MOVING_POINTS, _HORIZON, _PER_SECOND = 40, 2.8, 0.5


class Clearances(Constants):
    """The envelope's distance from the nearest point at each pose, and its free run from the held pose."""

    def __init__(self) -> None:
        super().__init__()
        self.keep("centre", weighing({"front": 0.5, "rear": -0.5}, {}))
        length = {"front": 0.5, "rear": 0.5, "corner_radius": -1.0}
        self.keep("core", weighing(length, {"half_width": 1.0, "corner_radius": -1.0}))
        self.keep("edge", weighing(dict.fromkeys(_SIDE, _LANE_EDGE[0])))
        self.keep("both", np.ones((1, 2)))

    def forward(self, descriptor: Tensor, frames: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """From `frames_of` poses and (n, times, 2, SECTORS) points: squared gaps to the core, and runs."""
        axes, offsets = frames.split((2, 1), 2)
        centred = torch.cat([axes, offsets + (descriptor @ self.centre).reshape(-1, 1, 1, 2, 1)], 2)
        rows = centred.reshape(-1, len(TIMES), 3, 2 * COUNT).transpose(2, 3)
        local = (rows @ pad(points, (0, 0, 0, 1), value=-1)).reshape(-1, len(TIMES), 2, COUNT * SECTORS)
        sizes = local.abs()
        gaps = (sizes - (descriptor @ self.core).reshape(-1, 1, 2, 1)).relu()
        squared = (self.both @ (gaps * gaps)).reshape(-1, len(TIMES), COUNT, SECTORS).amin(3)
        ahead, aside = local[:, HELD, 0], sizes[:, HELD, 1]
        beside = torch.maximum(aside * _LANE_EDGE[0] - descriptor @ self.edge, ahead * -_LANE_EDGE[0])
        return squared, (ahead + beside.relu()).reshape(-1, 1, COUNT, SECTORS).amin(3)


def frames_of(places: Tensor, rotations: Tensor) -> Tensor:
    """(n, times, 3, 2, K): what takes a point (x, y, -1) into each pose's frame."""
    return torch.cat([rotations, (rotations * places[:, :, :, None]).sum(2, keepdim=True)], 2)


class Lanes(Constants):
    """How far the body could go along each heading, (n, 2, HEADINGS), in a tight and a comfortable lane."""

    def __init__(self) -> None:
        super().__init__()
        cos, sin = directions(SECTORS)
        along, across = UNIT_HEADINGS.T @ (cos, sin), abs(UNIT_HEADINGS.T @ (sin, -cos))
        along = np.where(along > 0, along, 1e3)
        self.keep("along", along)
        self.keep("outside", along + _LANE_EDGE[:, None, None] * across)
        self.keep("sides", weighing(_SIDE) * _LANE_EDGE)
        self.keep("slack", _LANE_SLACK * _LANE_EDGE)

    def forward(self, descriptor: Tensor, ranges: Tensor) -> Tensor:
        ranges, sides = ranges.reshape(-1, 1, 1, SECTORS), descriptor @ self.sides + self.slack
        outside = ranges * self.outside - sides.reshape(-1, 2, 1, 1)
        return torch.maximum(ranges * self.along, outside).amin(3)


class Meetings(Constants):
    """How near straight runs come to the moving points: the least squared distance, (n, 2, runs).

    The second row adds a share of the time until then, so that the two tell an early meeting from a late one.
    """

    def __init__(self) -> None:
        super().__init__()
        # Near things fill many sectors, of which a few are enough.
        self.keep("crowding", np.resize([1, 2.5, 1.6, 2.5], SECTORS))
        # Of a difference (x, y, vx, vy): the squared speed, the closing rate and the squared distance.
        forms = np.array([[[0, 0], [0, 1]], [[0, -0.5], [-0.5, 0]], [[1, 0], [0, 0]]])
        self.keep("forms", [np.kron(form, np.eye(2)) for form in forms])

    def forward(self, ranges: Tensor, points: Tensor, runs: Tensor) -> Tensor:
        """`points` and `runs` are (n, 4, any): places at one time, and velocities."""
        nearest = (ranges * self.crowding).topk(_MOVING_POINTS, 2, largest=False, sorted=False).indices
        points, runs = points.gather(2, torch.cat([nearest] * 4, 1))[:, None], runs[:, None]
        of_points, of_runs = self.forms @ points, self.forms @ runs
        # Each form of a difference is that of its two parts, less twice their product.
        right = pad(torch.cat([of_points * -2, (of_points * points).sum(2, True)], 2), (0, 0, 1, 0), value=1)
        own = (of_runs * runs).sum(2, True) + 1e-3
        left = pad(torch.cat([own, torch.cat([runs] * 3, 1)], 2), (0, 0, 0, 1), value=1)
        speed, closing, distance = (left.transpose(2, 3) @ right).split(1, 1)
        time = (closing / speed).clamp(0.0, _HORIZON)
        squared = distance + time * (speed * time - closing * 2)
        return torch.cat([squared.amin(3), (squared + time * _PER_SECOND).amin(3)], 1)
