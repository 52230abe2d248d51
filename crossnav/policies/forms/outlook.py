"""All that the default network works out from an observation before any weight. It prefers nothing."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from crossnav.policies.forms.algebra import STATE, Constants
from crossnav.policies.forms.poses import TIMES, Rollout
from crossnav.policies.forms.surroundings import (
    HEADINGS,
    RUNS,
    UNIT_HEADINGS,
    Clearances,
    Lanes,
    Meetings,
    Points,
)
from crossnav.policies.network import MASKED
from crossnav.robot.primitives import COUNT, PRIMITIVES

GOAL_REACH = 3.0
_LOGGED = {
    "front": (0.05, 0.45),
    "rear": (0.05, 0.45),
    "half_width": (0, 0.22),
    "max_vx": (0, 1),
    "max_vy": (0.1, 0.3),
    "max_yaw_rate": (0, 1.5),
    "max_reverse": (0.1, 0.7),
    "max_ax": (0, 2.5),
    "max_ay": (0.5, 1.2),
    "max_yaw_accel": (0, 4),
    "lag": (0.1, 0.1),
    "margin": (0.02, 0.06),
    "corner_radius": (0.1, 0.1),
    "max_range": (0, 8),
    "fov": (0, 6),
}
"""The body is read as the logarithm of (a field plus the first number) over the second."""
_POSES, _MEETINGS = len(TIMES), 2 * len(RUNS)
BODY_CHANNELS, STATE_CHANNELS = len(_LOGGED), len(_LOGGED) + 6
OPTION_CHANNELS, HEADING_CHANNELS = 3 * _POSES + 2 + _MEETINGS, 10


class Outlook(NamedTuple):
    """Of n observations.

    Attributes:
        options: (n, OPTION_CHANNELS, K): each primitive's clearances, free run and meetings.
        headings: (n, HEADING_CHANNELS, HEADINGS): each heading's lanes and meetings, and where the goal is.
        state: (n, STATE_CHANNELS): the body, the twist and the goal.
        frames: (n, 3, 3, K), as from `Clearances`.
        goal: (n, 1, 2), drawn in to the GOAL_REACH.
        stride: (n, 1, 1, 1): a length that grows with the top speed.
        lacks: (n, K): large for a primitive that the body cannot do.
    """

    options: Tensor
    headings: Tensor
    state: Tensor
    frames: Tensor
    goal: Tensor
    stride: Tensor
    lacks: Tensor
    previous: Tensor


class Options(Constants):
    """Each primitive's lengths less the body's own, squashed at several scales."""

    def __init__(self) -> None:
        super().__init__()
        girth = 0.6 * STATE.half_width + 0.2 * (STATE.front + STATE.rear)
        self.keep(
            "sizes", [STATE.corner_radius + STATE.margin] * _POSES + [STATE.front] + [girth] * _MEETINGS
        )
        poses, run, meetings = np.split(np.eye(_POSES + 1 + _MEETINGS), [_POSES, _POSES + 1])
        scales = np.concatenate([40 * poses, 8 * poses, 2 * poses, run / 2, 3 * run, 0.8 * meetings])
        self.keep("scales", scales)
        self.keep("forgiven", scales.sum(1, keepdims=True) * (np.arange(OPTION_CHANNELS)[:, None] < _POSES))

    def forward(self, state: Tensor, gaps: Tensor, run: Tensor, meetings: Tensor) -> Tensor:
        apart = torch.cat([gaps, run, meetings.reshape(-1, _MEETINGS, COUNT)], 1) - self.sizes @ state
        # A body that is within its margin already cannot help that much.
        return (self.scales @ apart - self.forgiven * apart[:, :1, :1].clamp(max=0.0)).tanh()


class Headings(Constants):
    """Each heading's lanes and meetings, the way `left` to the goal from its lane's end, and its angle."""

    def __init__(self) -> None:
        super().__init__()
        tight, comfortable, arriving, early, late, left = np.eye(6) / 2
        self.keep("scales", [tight, comfortable, 2 * tight, arriving, 2 * arriving, left, early, late])
        self.keep("beyond_goal", np.array([[0, 0, 1, 0, 1, 0, 0, 0]]).T)
        self.keep("widths", np.outer([0] * 6 + [0.5] * 2, STATE.half_width))
        self.keep("turns", np.array([[math.pi / 2], [0]]) - np.angle(UNIT_HEADINGS))
        self.keep("along", [[1], [0]])

    def forward(
        self, state: Tensor, lanes: Tensor, meetings: Tensor, distance: Tensor, bearing: Tensor
    ) -> Tensor:
        angles, end = (bearing + self.turns).sin(), torch.minimum(lanes[:, :1], distance)
        left = (end * self.along - distance * angles).norm(dim=1, keepdim=True)
        offsets = self.beyond_goal * distance + self.widths @ state
        return torch.cat([(self.scales @ torch.cat([lanes, meetings, left], 1) - offsets).tanh(), angles], 1)


class Geometry(Constants):
    """From an observation to its `Outlook`."""

    def __init__(self) -> None:
        super().__init__()
        self.rollout, self.points, self.clearances = Rollout(), Points(), Clearances()
        self.lanes, self.meetings, self.options, self.headings = Lanes(), Meetings(), Options(), Headings()
        self.keep("quarter", [[math.pi / 2, 0]])
        self.keep("stride", [STATE.max_vx / 4])
        logged = [(getattr(STATE, name) + low * STATE.one) / usual for name, (low, usual) in _LOGGED.items()]
        self.keep("fields", np.transpose(logged))
        sideways = 0.2 * STATE.max_vx + 0.8 * STATE.max_vy
        self.keep("limits", np.transpose([STATE.max_vx, sideways, STATE.max_yaw_rate]))
        needs = (STATE.max_vy, PRIMITIVES[:, 1] != 0), (STATE.max_reverse, PRIMITIVES[:, 0] < 0)
        self.keep("lacks", sum(-MASKED * np.outer(STATE.one - 1e4 * limit, which) for limit, which in needs))

    def forward(self, observation: dict[str, Tensor]) -> Outlook:
        twist, (distance, bearing) = observation["twist"], observation["goal"].split(1, 1)
        distance, toward = distance.clamp(max=GOAL_REACH), (bearing + self.quarter).sin()
        goal = toward * distance
        flat = pad(torch.cat([observation["descriptor"], twist, goal], 1), (0, 1), value=1)
        state, column = flat.reshape(-1, 1, len(STATE.one), 1), flat[:, :, None]
        poses = self.rollout(state)
        points = self.points(state, observation["ranges"], observation["velocities"])
        gaps, run, frames = self.clearances(state, poses, points)
        meetings = self.meetings(state, poses, points).relu().sqrt()
        when_held, outward = meetings.split((len(RUNS) * COUNT, HEADINGS), 2)
        body = (flat @ self.fields).log().clamp(max=3.0)
        return Outlook(
            options=self.options(column, gaps.sqrt(), run, when_held),
            headings=self.headings(column, self.lanes(points), outward, distance[:, None], bearing[:, None]),
            state=torch.cat([body, twist / (flat @ self.limits), toward, distance], 1),
            frames=frames,
            goal=goal[:, None],
            stride=self.stride @ state,
            lacks=(flat @ self.lacks).relu(),
            previous=observation["previous"],
        )
