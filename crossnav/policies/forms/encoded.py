"""The `paper` and `geometry` networks: a convolution over bearings, a FiLM trunk, and a head."""

import torch
from torch import Tensor, nn

from crossnav.perception.points import SECTORS
from crossnav.policies.features import (
    BODY_SIZE,
    OPTION_CHANNELS,
    PLAIN_STATE,
    SCAN_CHANNELS,
    STATE_SIZE,
    Encoder,
    load_encoder,
)
from crossnav.policies.network import MASKED, Architecture, Network
from crossnav.robot.primitives import COUNT

_WINDOW = 4
_SHARPNESS = 20.0
"""Logits start out favouring the options whose probes are cheapest."""


class EncodedNetwork(Network):
    """It reads the fields of `Features`."""

    architecture: Architecture
    indices: Tensor

    def __init__(self, architecture: Architecture, encoder: Encoder | None = None) -> None:
        super().__init__()
        self.encoder = encoder or load_encoder(architecture.form, {"fills_gaps": architecture.fills_gaps})
        self.architecture, width, narrow = architecture, architecture.width, architecture.option_width
        self._geometric = architecture.form == "geometry"
        self._channels = SCAN_CHANNELS if self._geometric else 1
        # Convolutions whose stride is their window, as matrix products, which onnxruntime runs fastest.
        self.convolutions = nn.ModuleList(
            [nn.Linear(_WINDOW * self._channels, 8), nn.Linear(_WINDOW * 8, 24)]
        )
        self.film = nn.Sequential(nn.Linear(BODY_SIZE, 32), nn.ReLU(), nn.Linear(32, 4 * width))
        inputs = SECTORS // _WINDOW**2 * 24 + (STATE_SIZE if self._geometric else PLAIN_STATE) + COUNT
        self.layers = nn.ModuleList([nn.Linear(inputs, width), nn.Linear(width, width)])
        self.output = nn.Linear(width, COUNT if architecture.head == "primitive" else 3)
        if self._geometric:
            self.context = nn.Linear(width, narrow)
            self.identity = nn.Parameter(0.1 * torch.randn(COUNT, narrow))
            self.option = nn.Linear(OPTION_CHANNELS - 1, narrow, bias=False)
            self.register_buffer("indices", torch.arange(COUNT, dtype=torch.float32), persistent=False)
            self.score = nn.Sequential(nn.ReLU(), nn.Linear(narrow, narrow), nn.ReLU(), nn.Linear(narrow, 1))
            nn.init.zeros_(self.output.weight)

    def scores_of(self, *features: Tensor) -> Tensor:
        scan, state, previous, body, options, offered = features
        hidden = self.trunk(scan, state, previous, body)
        output = self.output(hidden)
        if self.architecture.head == "twist":
            return output
        if self._geometric:
            which = options[..., :1].eq(self.indices).to(hidden.dtype)
            described = self.option(options[..., 1:]) + which @ self.identity + self.context(hidden)[:, None]
            scores = self.score(described) + _SHARPNESS * (0.5 - options[..., 1:2])
            output = output + (scores.transpose(1, 2) @ which)[:, 0]
        return output + (1 - offered) * MASKED if self.architecture.conditioned else output

    def trunk(self, scan: Tensor, state: Tensor, previous: Tensor, body: Tensor) -> Tensor:
        """The last hidden layer, (n, width): h <- relu(gamma(c) * (A h + b) + beta(c))."""
        hidden, state = (scan, state) if self._geometric else (scan[..., :1], state[:, :PLAIN_STATE])
        for convolution in self.convolutions:
            hidden = torch.relu(convolution(hidden.reshape(-1, _WINDOW * hidden.shape[-1])))
        hidden = torch.cat([hidden.reshape(state.shape[0], -1), state, previous], dim=1)
        film = self.film(body if self.architecture.conditioned else torch.zeros_like(body)).chunk(4, dim=1)
        for layer, gamma, beta in zip(self.layers, film[:2], film[2:], strict=True):
            hidden = torch.relu((1 + gamma) * layer(hidden) + beta)
        return hidden
