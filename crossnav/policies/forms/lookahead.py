"""The default network: fixed geometry, learned aims, and one head for all primitives, in one graph."""

import math
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from crossnav.perception.points import SECTORS
from crossnav.perception.sectors import directions
from crossnav.policies.features import load_encoder
from crossnav.policies.forms.poses import HELD, TIMES, Constants, Rollout, weighing
from crossnav.policies.forms.surroundings import (
    HEADINGS,
    NOWHERE,
    UNIT_HEADINGS,
    Clearances,
    Lanes,
    Meetings,
    frames_of,
)
from crossnav.policies.network import MASKED, Architecture, Network
from crossnav.robot.primitives import COUNT, PRIMITIVE_TIME, PRIMITIVES

_GOAL_REACH = 3.0
_RUNS = 3
"""From each held pose: going on as it goes, standing, and straight ahead at full speed."""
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
_HEADING_CHANNELS, _OPTION_CHANNELS, _STATE = 8, 3 * len(TIMES) + 2 + 2 * _RUNS, len(_LOGGED) + 8
_CHANNELS, _AIMS, _PAIRS, _WRAP = 24, 2, 2, 4
_DESCRIBED = _OPTION_CHANNELS + _PAIRS + 3 * (_AIMS + 1)


class Geometry(Constants):
    """All that is worked out from an observation before any weight. It prefers nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.rollout, self.clearances, self.lanes, self.meetings = (
            Rollout(),
            Clearances(),
            Lanes(),
            Meetings(),
        )
        self.keep("bearings", directions(SECTORS))
        self.keep("reach", weighing({"max_range": 0.999}))
        self.keep("times", np.reshape(TIMES, (-1, 1, 1)))
        self.keep("top_speed", weighing({"max_vx": 1.0}))
        self.keep("headings", UNIT_HEADINGS)
        self.keep("turned", np.concatenate([UNIT_HEADINGS, UNIT_HEADINGS[::-1] * [[-1], [1]]], 1))
        self.keep("phases", [math.pi / 2, 0])
        sizes = [{"corner_radius": 1.0, "margin": 1.0}] * len(TIMES)
        self.keep("sizes", weighing(*sizes, *[{"half_width": 0.6, "front": 0.2, "rear": 0.2}] * 2 * _RUNS))
        self.keep("nose", weighing({"front": 0.5, "rear": 0.5}))
        self.keep("width", weighing({"half_width": 1.0}))
        scales = [40] * len(TIMES) + [8] * len(TIMES) + [2] * len(TIMES) + [0.8] * 2 * _RUNS + [0.5, 3]
        self.keep("scales", np.reshape(scales, (-1, 1)))
        self.keep("fields", weighing(*({name: 1 / usual} for name, (_, usual) in _LOGGED.items())))
        self.keep("floors", [floor / usual for floor, usual in _LOGGED.values()])
        self.keep("limits", weighing({"max_vx": 1}, {"max_vx": 0.2, "max_vy": 0.8}, {"max_yaw_rate": 1}))
        self.keep("extras", weighing({"max_vy": 1e4}, {"max_reverse": 1e4}))

    def forward(self, observation: dict[str, Tensor]) -> tuple[Tensor, ...]:
        descriptor, twist, ranges = observation["descriptor"], observation["twist"], observation["ranges"]
        ranges = torch.where(ranges < descriptor @ self.reach, ranges, NOWHERE)[:, None]
        velocities = observation["velocities"].transpose(1, 2)
        moves = velocities.abs().sum(1, keepdim=True) > 0
        points = (ranges * self.bearings)[:, None] + velocities[:, None] * self.times
        places, rotations, own = self.rollout(descriptor, twist)
        frames = frames_of(places, rotations)
        gaps, ahead = self.clearances(descriptor, frames, points)

        top, held = (descriptor @ self.top_speed)[:, None], places[:, HELD]
        outward = top * self.headings
        starts = torch.cat([held] * _RUNS + [(outward + twist[:, :2, None]) * (PRIMITIVE_TIME / 2)], 2)
        runs = torch.cat([pad(own, (0, COUNT)), rotations[:, HELD, :, 0] * top, outward], 2)
        moving = torch.where(moves, ranges, NOWHERE)
        movers = torch.cat([moving * self.bearings + velocities * PRIMITIVE_TIME, velocities], 1)
        met, crossed = (
            self.meetings(moving, movers, torch.cat([starts, runs], 1))
            .relu()
            .split((_RUNS * COUNT, HEADINGS), 2)
        )
        apart = torch.cat([gaps, met.reshape(-1, 2 * _RUNS, COUNT)], 1).sqrt()
        apart = apart - (descriptor @ self.sizes)[:, :, None]
        ahead = ahead - (descriptor @ self.nose)[:, None]
        posed = apart[:, : len(TIMES)]
        # A body that is within its margin already cannot help that much.
        spare = posed - posed[:, :1, :1].clamp(max=0.0)
        options = (torch.cat([spare, posed, apart, ahead, ahead], 1) * self.scales).tanh()

        distance, bearing = observation["goal"].split(1, 1)
        distance, toward = distance.clamp(max=_GOAL_REACH), (bearing + self.phases).sin()
        free = self.lanes(descriptor, torch.where(moves, NOWHERE, ranges))
        angles, goal = (toward @ self.turned).reshape(-1, 2, HEADINGS), distance[:, None]
        tight = free[:, :1]
        end = torch.minimum(tight, goal)
        left = (goal * goal + end * (end - 2 * goal * angles[:, :1])).relu().sqrt()
        crossed = crossed.sqrt() - (descriptor @ self.width)[:, None]
        lengths = (torch.cat([free, (tight - goal) * 2, left, crossed], 1) * 0.5).tanh()

        nearest = 1 - (crossed.amin(2) * 0.5).tanh()
        body = (descriptor @ self.fields + self.floors).log().clamp(max=3.0)
        state = torch.cat([body, twist / (descriptor @ self.limits), toward, distance, nearest], 1)
        lacks = (1 - descriptor @ self.extras).relu()
        headings = torch.cat([lengths, angles], 1)
        previous = observation["previous"].reshape(-1, 1).to(state.dtype)
        return options, headings, state, frames[:, HELD], toward * distance, 4 / top, lacks, previous


class LookaheadNetwork(Network, Constants):
    """Scores each primitive by its clearances, and by where it ends beside the goal and two learned aims."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.encoder = architecture, load_encoder("observation")
        self.geometry, width, narrow = Geometry(), architecture.width, architecture.option_width
        self._conditioned, self._head = architecture.conditioned, architecture.head
        self._splits = [_CHANNELS] * 2 + [width] * 2 + [_DESCRIBED]
        self.keep("headings", UNIT_HEADINGS.T)
        self.keep("needs", MASKED * np.array([PRIMITIVES[:, 1] != 0, PRIMITIVES[:, 0] < 0]))
        self.keep("read", [architecture.conditioned or index >= len(_LOGGED) for index in range(_STATE)])
        modulation = nn.Linear(64, sum(self._splits))
        for gain in modulation.bias.data.split(self._splits)[::2]:
            gain += 1
        self.film = nn.Sequential(nn.Linear(_STATE, 64), nn.ReLU(), modulation)
        self.first = nn.Conv1d(_HEADING_CHANNELS, _CHANNELS, 5, bias=False)
        self.compass = nn.Parameter(torch.zeros(_CHANNELS, HEADINGS + _WRAP))
        self.second = nn.Conv1d(_CHANNELS, _CHANNELS, 3, dilation=2)
        self.aims = nn.Linear(_CHANNELS, 2 * _AIMS)
        self.previous = nn.Embedding(COUNT, 16 + _PAIRS * COUNT)
        nn.init.normal_(self.previous.weight, std=0.1)
        self.previous.weight.data[:, 16 : 16 + COUNT] += torch.eye(COUNT)
        self.summary = nn.Linear(_OPTION_CHANNELS * COUNT, 32)
        self.trunk = nn.Linear(_STATE + 16 + 32 + _AIMS * (_CHANNELS + 2), width)
        self.context = nn.Linear(width, 2 * narrow + (COUNT if self._head == "primitive" else 3))
        self.identity = nn.Parameter(0.1 * torch.randn(COUNT, narrow))
        self.option = nn.Linear(_DESCRIBED, narrow, bias=False)
        self.hidden, self.output = nn.Linear(narrow, narrow, bias=False), nn.Linear(narrow, 1, bias=False)

    def encode(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        return self.geometry(inputs)

    def scores_of(self, *features: Tensor) -> Tensor:
        options, headings, state, frames, goal, pace, lacks, previous = features
        state = state if self._conditioned else state * self.read
        gain, shift, trunk_gain, trunk_shift, option_gain = self.film(state).split(self._splits, 1)
        aims, seen = self._aims(headings, gain, shift)
        last, pairs = self.previous(previous.long().reshape(-1)).split((16, _PAIRS * COUNT), 1)
        summary = self.summary(options.flatten(1))
        hidden = self.trunk(torch.cat([state, last, summary, seen, aims.flatten(1)], 1))
        context = self.context((hidden * trunk_gain + trunk_shift).relu())
        narrow = self.hidden.in_features
        early, late, direct = context.split((narrow, narrow, context.shape[1] - 2 * narrow), 1)
        if self._head == "twist":
            return direct
        # Primitives differ by less than bfloat16 can tell at an aim's distance.
        with torch.autocast("cpu", enabled=False) if torch.is_autocast_enabled("cpu") else nullcontext():
            relative = self._beside(torch.cat([aims.float(), goal[:, None]], 1), frames, pace)
        described = torch.cat([options, pairs.reshape(-1, _PAIRS, COUNT), relative], 1).to(early.dtype)
        hidden = self.option((described * option_gain[:, :, None]).transpose(1, 2).reshape(-1, _DESCRIBED))
        hidden = (
            (hidden.reshape(-1, COUNT, narrow) + self.identity.to(early.dtype)).add_(early[:, None]).relu_()
        )
        hidden = (self.hidden(hidden) + late[:, None]).relu_()
        return 4 * self.output(hidden).reshape(-1, COUNT) + direct + lacks @ self.needs

    def _aims(self, headings: Tensor, gain: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        """Points to make for, (n, aims, 2), and what the convolution found in their directions."""
        wrapped = torch.cat([headings[..., -_WRAP:], headings, headings[..., :_WRAP]], 2)
        hidden = (
            (self.first(wrapped) + self.compass.to(gain.dtype)) * gain[:, :, None] + shift[:, :, None]
        ).relu_()
        hidden = self.second(hidden).relu_().transpose(1, 2)
        liking, reach = self.aims(hidden).transpose(1, 2).split(_AIMS, 1)
        weights = (liking * 4).softmax(2)
        return (weights * reach.sigmoid()) @ (self.headings * _GOAL_REACH), (weights @ hidden).flatten(1)

    def _beside(self, aims: Tensor, frames: Tensor, pace: Tensor) -> Tensor:
        """Of each aim from each held pose: the cosine and sine of its bearing, and the distance gained."""
        local = pad(aims, (0, 1), value=-1) @ frames.reshape(-1, 3, 2 * COUNT)
        local = local.reshape(-1, _AIMS + 1, 2, COUNT)
        distances = ((local * local).sum(2, keepdim=True) + 1e-3).sqrt()
        gained = (distances[..., :1] - distances) * pace[:, None]
        return torch.cat([local / distances, gained], 2).reshape(-1, 3 * (_AIMS + 1), COUNT)
