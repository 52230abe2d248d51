"""A user's torch module as a student."""

import torch
from torch import Tensor, nn

from crossnav.errors import CrossnavError, require_integer
from crossnav.perception.observation import KEYS, Observation
from crossnav.policies.features import load_encoder
from crossnav.policies.network import Network
from crossnav.robot.primitives import COUNT
from crossnav.user_code import describe_error


class OwnNetwork(Network):
    """`module(observation)` gives the scores.

    A module with a `state_size` is called as `module(observation, state)`, and gives the scores and its next
    state, (n, state_size). An episode's first state is zero.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        if not isinstance(module, nn.Module) or not any(w.requires_grad for w in module.parameters()):
            raise CrossnavError(
                f"student is a {type(module).__name__}; give a torch module that has weights."
            )
        self.module, self.architecture, self.encoder = module, None, load_encoder("observation")
        self.state_size = require_integer("state_size", getattr(module, "state_size", 0), 0)

    def scores_of(self, *features: Tensor) -> Tensor:
        """The scores; with a state as the last feature, the scores and the next state side by side."""
        observation = dict(zip(KEYS, features, strict=False))
        observation["previous"] = observation["previous"].long()
        if self.state_size:
            return torch.cat(self.module(observation, features[-1]), 1)
        return self.module(observation)

    def check(self, observations: Observation, head: str) -> None:
        """Refuse a module that fails on a batch, or whose output has the wrong shape."""
        features = self.features(observations)
        count, outputs = len(features[0]), COUNT if head == "primitive" else 3
        try:
            with torch.no_grad():
                state = [torch.zeros(count, self.state_size)] * (self.state_size > 0)
                shape = tuple(self.eval().scores_of(*features, *state).shape)
        except Exception as error:
            raise CrossnavError(
                f"student fails on a dict of batched observation tensors ({describe_error(error)}); mend it."
            ) from error
        if shape != (count, outputs + self.state_size):
            wanted = f"(n, {outputs}) scores" + f" and an (n, {self.state_size}) state" * (
                self.state_size > 0
            )
            raise CrossnavError(f"student gives {shape} numbers for {count} observations; return {wanted}.")
