"""Where each primitive takes the body, as tensor operations."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossnav.policies.forms.algebra import LANE_SIDE, STATE, Constants, Products
from crossnav.robot.primitives import COUNT, PRIMITIVE_TIME, PRIMITIVES

TIMES = (0.25, PRIMITIVE_TIME, 1.2)
"""Of the poses, in seconds. A primitive is held for all of it."""
HELD = TIMES.index(PRIMITIVE_TIME)
_EDGES = np.array([0, 0.1, 0.25, 0.4, PRIMITIVE_TIME, 0.9, 1.2])
_MIDDLES, _STEPS = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
_LAG_SHAPE = 0.75
"""With this factor, tanh(t / lag) is within 0.06 of a first-order response."""


class Poses(NamedTuple):
    """The forms of `Rollout`'s rows. The first four are complex, along the body's axes now.

    Attributes:
        places: At each of TIMES.
        headings: Unit vectors, at each of TIMES.
        velocity: At the held pose.
        centre: How far the envelope's centre is ahead of the origin.
    """

    places: Any
    headings: Any
    velocity: Any
    one: Any
    centre: Any
    lane_side: Any


_CARRIED, _VECTORS = [STATE.one, (STATE.front - STATE.rear) / 2, LANE_SIDE], 2 * len(TIMES) + 1
_X, _Y, _SCALARS = np.split(np.eye(2 * _VECTORS + len(_CARRIED)), [_VECTORS, 2 * _VECTORS])
_PLANAR = _X + 1j * _Y
POSE = Poses(_PLANAR[: len(TIMES)], _PLANAR[len(TIMES) : -1], _PLANAR[-1], *_SCALARS)


def _commands() -> np.ndarray:
    """The forms of each primitive's twist, (3, K, STATE)."""
    vx, vy, turn = PRIMITIVES.T[..., None]
    return np.array(
        [vx * np.where(vx > 0, STATE.max_vx, STATE.max_reverse), vy * STATE.max_vy, turn * STATE.max_yaw_rate]
    )


class Rollout(Constants):
    """The motion model in closed form, within a few centimetres, since the graph may have no loop."""

    def __init__(self) -> None:
        super().__init__()
        # A fourth group beside the twist's three carries numbers through unchanged.
        now = np.zeros((4, len(_STEPS), len(STATE.one)))
        now[:3], now[3, : len(_CARRIED)] = [[STATE.vx], [STATE.vy], [STATE.yaw_rate]], _CARRIED
        self.keep("now", now)
        self.keep("changes", np.pad(_commands() - now[:3, :1], [(0, 1), (0, 0), (0, 0)]).swapaxes(1, 2))
        accelerations = np.array([STATE.max_ax, STATE.max_ay, STATE.max_yaw_accel, 0 * STATE.one])
        self.keep("most", accelerations[:, None] * _MIDDLES[:, None])
        self.keep("lags", (STATE.lag + 1e-3 * STATE.one) / (_LAG_SHAPE * _MIDDLES[:, None]))
        self.integrate = _integration()

    def forward(self, state: Tensor) -> Tensor:
        """From the STATE as a column, the rows of POSE for each primitive."""
        wanted = (state.reshape(-1, 1, 1, len(STATE.one)) @ self.changes) * (1 / (self.lags @ state)).tanh()
        most = self.most @ state
        twists = self.now @ state + torch.minimum(torch.maximum(wanted, -most), most)
        return self.integrate(twists.reshape(-1, 1, 4 * len(_STEPS), COUNT))[0]


def _integration() -> Products:
    """From the twist in the middle of each step to the rows of POSE."""
    steps = len(_STEPS)
    vx, vy, turn, carried = np.eye(4 * steps).reshape(4, steps, -1)
    one = carried[0]
    so_far = (np.array(TIMES)[:, None] > _MIDDLES) * _STEPS
    to_middles = np.tril(np.ones((steps, steps)) * _STEPS) - np.diag(_STEPS) / 2
    yaws = np.concatenate([to_middles, so_far, np.zeros((1, steps))]) @ turn
    cosines, sines = np.split(np.eye(2 * len(yaws)), 2)
    on_the_way, headings, (unturned,) = np.split(cosines + 1j * sines, [steps, -1])
    twists, held = vx + 1j * vy, np.searchsorted(_MIDDLES, PRIMITIVE_TIME) - 1
    vectors = np.array(
        [
            *np.einsum("ts,si,sj->tij", so_far, on_the_way, twists),
            *np.multiply.outer(headings, one),
            np.outer(headings[HELD], twists[held]),
        ]
    )
    rows = [
        *vectors.real,
        *vectors.imag,
        *(np.outer(unturned.real, number) for number in carried[: len(_CARRIED)]),
    ]
    return Products([rows], angles=np.concatenate([yaws + math.pi / 2 * one, yaws]))
