"""The default network: fixed geometry, learned aims, and one head for all primitives, in one graph."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from crossnav.policies.features import load_encoder
from crossnav.policies.forms.algebra import Constants
from crossnav.policies.forms.outlook import (
    BODY_CHANNELS,
    GOAL_REACH,
    HEADING_CHANNELS,
    OPTION_CHANNELS,
    STATE_CHANNELS,
    Geometry,
    Outlook,
)
from crossnav.policies.forms.surroundings import HEADINGS, UNIT_HEADINGS
from crossnav.policies.network import Architecture, Network
from crossnav.robot.primitives import COUNT

_CHANNELS, _AIMS, _PAIRS, _WRAP = 24, 2, 2, 4
_SHARPNESS = 4.0
"""A float, since torch 2.11 cannot export a weight times an integer."""
_DESCRIBED = OPTION_CHANNELS + _PAIRS + 4 * (_AIMS + 1)


class LookaheadNetwork(Network, Constants):
    """Scores each primitive by its clearances, and by where it ends beside the goal and two learned aims.

    One aim lies on a way out from the body, and the other on a way in to the goal.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.encoder = architecture, load_encoder("observation")
        self.geometry, width, narrow = Geometry(), architecture.width, architecture.option_width
        self._conditioned, self._head = architecture.conditioned, architecture.head
        self.keep("headings", GOAL_REACH * np.c_[UNIT_HEADINGS.real, UNIT_HEADINGS.imag])
        self.keep("anchors", [[0], [1], [1]])
        self.keep("directions", [[1, 0], [0, -1], [0, 0]])
        self.keep("wrap", np.eye(HEADINGS)[:, np.arange(-_WRAP, HEADINGS + _WRAP) % HEADINGS])
        self.keep("gains", np.eye(COUNT)[:, :1] - np.eye(COUNT))
        self.keep("motion", np.arange(STATE_CHANNELS) >= BODY_CHANNELS)
        self._splits = [_CHANNELS] * 2 + [width] * 2 + [_DESCRIBED]
        modulation = nn.Linear(64, sum(self._splits))
        for gain in modulation.bias.data.split(self._splits)[::2]:
            gain += 1
        self.film = nn.Sequential(nn.Linear(STATE_CHANNELS, 64), nn.ReLU(), modulation)
        self.first = nn.Conv1d(HEADING_CHANNELS, _CHANNELS, 5, bias=False)
        self.compass = nn.Parameter(torch.zeros(_CHANNELS, HEADINGS + _WRAP))
        self.second = nn.Conv1d(_CHANNELS, _CHANNELS, 3, dilation=2)
        self.aims = nn.Linear(_CHANNELS, 2 * _AIMS, bias=False)
        self.previous = nn.Parameter(0.1 * torch.randn(COUNT, 16))
        self.pairs = nn.Parameter(0.1 * torch.randn(COUNT, _PAIRS, COUNT))
        self.pairs.data[:, 0] += torch.eye(COUNT)
        self.summary = nn.Linear(OPTION_CHANNELS * COUNT, 32)
        self.trunk = nn.Linear(STATE_CHANNELS + 16 + 32 + _AIMS * (_CHANNELS + 2), width)
        self.context = nn.Linear(width, 2 * narrow + (COUNT if self._head == "primitive" else 3))
        self.identity = nn.Parameter(0.1 * torch.randn(COUNT, narrow))
        self.option = nn.Linear(_DESCRIBED, narrow, bias=False)
        self.hidden, self.output = nn.Linear(narrow, narrow, bias=False), nn.Linear(narrow, 1, bias=False)

    def encode(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        return self.geometry(inputs)

    def scores_of(self, *features: Tensor) -> Tensor:
        seen = Outlook(*features)
        state, previous = seen.state if self._conditioned else seen.state * self.motion, seen.previous.long()
        gain, shift, trunk_gain, trunk_shift, option_gain = self.film(state).split(self._splits, 1)
        aims, found = self._aims(seen.headings, gain, shift)
        last, summary = self.previous.index_select(0, previous), self.summary(seen.options.flatten(1))
        hidden = self.trunk(torch.cat([state, last, summary, found, aims.flatten(1)], 1))
        context = self.context((hidden * trunk_gain + trunk_shift).relu())
        narrow = self.hidden.in_features
        early, late, direct = context.split((narrow, narrow, context.shape[1] - 2 * narrow), 1)
        if self._head == "twist":
            return direct
        # Primitives differ by less than bfloat16 can tell at an aim's distance.
        with torch.autocast("cpu", enabled=False) if torch.is_autocast_enabled("cpu") else nullcontext():
            relative = self._beside(self.anchors * seen.goal + self.directions @ aims.float(), seen)
        described = torch.cat([seen.options, self.pairs.index_select(0, previous), relative], 1).to(
            early.dtype
        )
        hidden = self.option((described * option_gain[:, :, None]).mT)
        hidden = (hidden + self.identity.to(early.dtype)).add_(early[:, None]).relu_()
        hidden = (self.hidden(hidden) + late[:, None]).relu_()
        return linear(hidden, _SHARPNESS * self.output.weight).reshape(-1, COUNT) + direct - seen.lacks

    def _aims(self, headings: Tensor, gain: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        """Ways to go, (n, aims, 2), and what the convolution found in their directions."""
        hidden = self.first(headings @ self.wrap) + self.compass.to(gain.dtype)
        hidden = self.second((hidden * gain[:, :, None] + shift[:, :, None]).relu_()).relu_()
        liking, reach = ((_SHARPNESS * self.aims.weight) @ hidden).split(_AIMS, 1)
        weights = liking.softmax(2)
        return (weights * reach.sigmoid()) @ self.headings, (weights @ hidden.mT).flatten(1)

    def _beside(self, places: Tensor, seen: Outlook) -> Tensor:
        """Of each place from each held pose: its direction, its nearness, and the distance gained."""
        local = pad(places[:, None], (0, 1), value=1) @ seen.frames
        distances = (local * local).sum(1, keepdim=True).sqrt()
        return torch.cat([local / distances, distances @ self.gains / seen.stride], 1).flatten(1, 2)
