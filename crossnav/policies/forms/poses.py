"""Where each primitive takes the body, as tensor operations."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from crossnav.robot.body import FIELDS
from crossnav.robot.primitives import COUNT, PRIMITIVE_TIME, PRIMITIVES

TIMES = (0.25, PRIMITIVE_TIME, 1.2)
"""Of the poses, in seconds. A primitive is held for all of it."""
HELD = TIMES.index(PRIMITIVE_TIME)
_EDGES = np.array([0, 0.1, 0.25, 0.4, PRIMITIVE_TIME, 0.9, 1.2])
_MIDDLES, _STEPS = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
_ROTATION = np.array([[1, 2], [0, 1]]) * (math.pi / 2)
"""The sines of a yaw plus these are its rotation matrix."""


class Constants(nn.Module):
    """A module whose arrays move with it, and are not stored with its weights."""

    def keep(self, name: str, values: Any) -> None:
        self.register_buffer(name, torch.tensor(np.asarray(values), dtype=torch.float32), persistent=False)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name)


def weighing(*rows: dict[str, float]) -> np.ndarray:
    """The matrix that takes descriptors to a sum of their fields for each of `rows`."""
    return np.array([[row.get(name, 0.0) for row in rows] for name in FIELDS])


class Poses(NamedTuple):
    """Each primitive at each of TIMES.

    Attributes:
        places: (n, times, 2, K).
        rotations: (n, times, 2, 2, K), from the body's axes then to its axes now.
        velocities: (n, 2, K) at the PRIMITIVE_TIME, along the body's axes now.
    """

    places: Tensor
    rotations: Tensor
    velocities: Tensor


class Rollout(Constants):
    """The motion model in closed form, within a few centimetres, since the graph may have no loop."""

    def __init__(self) -> None:
        super().__init__()
        vx, vy, turn = PRIMITIVES.T
        commands = [{"max_vx" if share > 0 else "max_reverse": share} for share in vx]
        commands += [{"max_vy": share} for share in vy] + [{"max_yaw_rate": share} for share in turn]
        self.keep("commands", weighing(*commands))
        accelerations = ("max_ax", "max_ay", "max_yaw_accel")
        self.keep("changes", weighing(*({name: time} for name in accelerations for time in _MIDDLES)))
        self.keep("lags", weighing(*({"lag": -1 / time} for time in _MIDDLES)))
        so_far = (np.array(TIMES)[:, None] > _MIDDLES) * _STEPS
        self.keep(
            "turning", np.concatenate([np.tril(np.ones((6, 6)) * _STEPS) - np.diag(_STEPS) / 2, so_far])
        )
        self.keep("phases", _ROTATION[:, :, None])
        self.keep("travelling", np.kron(so_far, np.kron(np.eye(2), np.ones(2))))

    def forward(self, descriptor: Tensor, twist: Tensor) -> Poses:
        steps, now = len(_MIDDLES), twist.reshape(-1, 3, 1, 1)
        response = 1 - (1 / (descriptor @ self.lags - 1e-3)).exp().reshape(-1, 1, steps, 1)
        wanted = ((descriptor @ self.commands).reshape(-1, 3, 1, COUNT) - now) * response
        most = (descriptor @ self.changes).reshape(-1, 3, steps, 1)
        linear, turn = (now + torch.minimum(torch.maximum(wanted, -most), most)).split((2, 1), 1)
        yaws = (self.turning @ turn).reshape(-1, steps + len(TIMES), 1, 1, COUNT)
        on_the_way, rotations = (yaws + self.phases).sin().split((steps, len(TIMES)), 1)
        parts = (on_the_way * linear.permute(0, 2, 1, 3)[:, :, None]).reshape(-1, 4 * steps, COUNT)
        places = (self.travelling @ parts).reshape(-1, len(TIMES), 2, COUNT)
        held = int(np.searchsorted(_MIDDLES, PRIMITIVE_TIME)) - 1
        return Poses(places, rotations, (rotations[:, HELD] * linear[:, None, :, held]).sum(2))
