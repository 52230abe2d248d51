"""What all of a student's networks share: their settings, and the two halves of a decision."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from crossnav.perception.observation import Observation
from crossnav.policies.features import Encoder

MASKED = -1e4
"""The logit of a primitive that the body cannot tell from another."""
_PIECES = {"cpu": 64, "cuda": 1024}
"""The geometry of more observations would leave the processor's cache, or take much of the GPU's memory."""


@dataclass(frozen=True)
class Architecture:
    """The network's form.

    Attributes:
        form: "lookahead" is one graph with fixed geometry inside. "paper" is the paper's plain network.
            "geometry" reads features made with the teacher's cost.
        conditioned: Whether the descriptor modulates the MLP.
        head: "primitive" gives K logits; "twist" regresses a normalized twist.
        width: Of the MLP.
        option_width: Of the head that all primitives share.
        fills_gaps: Whether the `paper` form fills isolated missing returns before its network.
    """

    form: Literal["lookahead", "geometry", "paper"] = "lookahead"
    conditioned: bool = True
    head: Literal["primitive", "twist"] = "primitive"
    width: int = 128
    option_width: int = 48
    fills_gaps: bool = True


class Network(nn.Module):
    """From a dict of its encoder's outputs, as batched tensors, to (n, K) logits or (n, 3) twists.

    `encode` has no weights, so that training can keep its results.

    Attributes:
        architecture: None for a user's own module.
        encoder: What makes the ONNX file's inputs from an observation.
        state_size: How many numbers it keeps from one step to the next.
    """

    architecture: Architecture | None
    encoder: Encoder
    state_size = 0

    def encode(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        return tuple(inputs.values())

    def scores_of(self, *features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.scores_of(*self.encode(inputs))

    def features(self, observation: Observation) -> list[Tensor]:
        """What `scores_of` takes, for a batch of the environment's arrays with any number of beams."""
        inputs = self.as_tensors(self.encoder(observation))
        size = _PIECES.get(self.device.type, _PIECES["cpu"])
        pieces = zip(*(tensor.split(size) for tensor in inputs.values()), strict=True)
        encoded = [self.encode(dict(zip(inputs, piece, strict=True))) for piece in pieces]
        return [torch.cat(parts) for parts in zip(*encoded, strict=True)]

    def as_tensors(self, inputs: Any) -> dict[str, Tensor]:
        """The encoder's arrays by name, on the network's device."""
        return {name: self.as_tensor(array) for name, array in inputs._asdict().items()}

    def as_tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def feature_shapes(network: Network) -> list[torch.Size]:
    """Of each of `encode`'s results, without the batch axis."""
    return [part.shape[1:] for part in network.encode(network.as_tensors(network.encoder.new(1)))]
