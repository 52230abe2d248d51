"""The student as a Stable-Baselines3 policy, for imitation and for reinforcement learning."""

import math
import os
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from crossnav.envs import spaces as crossnav_spaces
from crossnav.errors import CrossnavError
from crossnav.perception.observation import MOTION_KEY, observation_space
from crossnav.policies.adapters import with_motion
from crossnav.policies.features import Encoder
from crossnav.policies.network import Architecture, Network, feature_shapes
from crossnav.policies.weights import load_network, new_network

_CRITIC_WIDTH = 64


class _Extractor(BaseFeaturesExtractor):
    """The actor's `features`, from SB3's tensors."""

    def __init__(self, observation_space: spaces.Dict, network: Network) -> None:
        super().__init__(observation_space, sum(math.prod(shape) for shape in feature_shapes(network)))
        self._features = network.features

    def forward(self, observation: dict[str, Tensor]) -> list[Tensor]:
        arrays = {key: value.cpu().numpy() for key, value in observation.items()}
        arrays["previous"] = arrays["previous"].argmax(-1)  # SB3 has made it one-hot.
        return self._features(arrays)


class _ActorAndCritic(nn.Module):
    """They share no weights, so a new critic's first errors cannot spoil a distilled actor."""

    def __init__(self, actor: Network, features_dim: int) -> None:
        super().__init__()
        self.actor = actor
        self.critic = nn.Sequential(
            nn.Linear(features_dim, _CRITIC_WIDTH),
            nn.LayerNorm(_CRITIC_WIDTH),
            nn.ReLU(),
            nn.Linear(_CRITIC_WIDTH, _CRITIC_WIDTH),
            nn.ReLU(),
        )

    def forward(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: list[Tensor]) -> Tensor:
        return self.actor.scores_of(*features)

    def forward_critic(self, features: list[Tensor]) -> Tensor:
        return self.critic(torch.cat([part.reshape(len(part), -1) for part in features], dim=1))


class FiLMPolicy(ActorCriticPolicy):
    """A student as an actor, with a critic: `PPO(FiLMPolicy, env, policy_kwargs={"init": "student"})`.

    Args:
        architecture: The actor's form. Default: `Architecture()`, with the head that the actions need.
        init: A run folder or "student", whose architecture and weights the actor starts with.
        encoder: Default: that of `init`, or a new one of the architecture's form.
        network: The actor itself, in place of `architecture` and `init`.
        options: Those of `ActorCriticPolicy`.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule = ActorCriticPolicy._dummy_schedule,
        architecture: Architecture | None = None,
        init: str | os.PathLike | None = None,
        encoder: Encoder | None = None,
        network: Network | None = None,
        **options: Any,
    ) -> None:
        head: Any = "primitive" if isinstance(action_space, spaces.Discrete) else "twist"
        if network is None:
            network = load_network(init)[0] if init else new_network(architecture or Architecture(head=head))
        if network.architecture and network.architecture.head != head:
            raise CrossnavError(f"the policy gives {network.architecture.head}s; set action_mode to match.")
        if options.get("use_sde"):
            raise CrossnavError("use_sde needs a latent layer that FiLMPolicy does not expose; leave it off.")
        network.encoder = encoder or network.encoder
        options |= {"features_extractor_class": _Extractor, "features_extractor_kwargs": {"network": network}}
        super().__init__(observation_space, action_space, lr_schedule, **options)

    def obs_to_tensor(self, observation: Any) -> Any:
        keys = self.observation_space.spaces  # type: ignore[attr-defined]
        return super().obs_to_tensor(with_motion(observation, MOTION_KEY in keys))

    @classmethod
    def from_run(cls, run: str | os.PathLike = "student", beams: int = 128) -> "FiLMPolicy":
        """The policy of a run folder, or the shipped one."""
        actions = crossnav_spaces.action_space(load_network(run)[1].action_mode)
        return cls(observation_space(beams), actions, init=run)

    @property
    def network(self) -> Network:
        """The actor, which `to_onnx` exports."""
        return self.mlp_extractor.actor  # type: ignore[return-value]

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = _ActorAndCritic(self.features_extractor_kwargs["network"], self.features_dim)  # type: ignore[assignment]
        self.action_net, self.value_net = nn.Identity(), nn.Linear(_CRITIC_WIDTH, 1)
        if isinstance(self.action_space, spaces.Box):
            self.log_std = nn.Parameter(torch.full((3,), float(self.log_std_init)))
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"architecture": self.network.architecture, "encoder": self.network.encoder}
        shared = super()._get_constructor_parameters()
        return {name: value for name, value in shared.items() if "extractor" not in name} | own
