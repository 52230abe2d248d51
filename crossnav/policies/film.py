"""The student as a Stable-Baselines3 policy, for imitation and for reinforcement learning."""

import os
from collections.abc import Callable
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from crossnav.envs import spaces as crossnav_spaces
from crossnav.errors import CrossnavError
from crossnav.perception.observation import MOTION_KEY, Observation, observation_space
from crossnav.policies.adapters import with_motion
from crossnav.policies.features import Encoder, Features, new_features
from crossnav.policies.network import Architecture, StudentNetwork
from crossnav.policies.weights import load_network

_CRITIC_WIDTH = 64


class _Extractor(BaseFeaturesExtractor):
    """The actor's encoder, from tensors to tensors."""

    encode: Callable[[Observation], Features]

    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__(observation_space, sum(array.size for array in new_features(1)))

    def forward(self, observation: dict[str, Tensor]) -> list[Tensor]:
        arrays = {key: value.cpu().numpy() for key, value in observation.items()}
        arrays["previous"] = arrays["previous"].argmax(-1)  # SB3 has made it one-hot.
        return [torch.from_numpy(array).to(observation["goal"].device) for array in self.encode(arrays)]


class _ActorAndCritic(nn.Module):
    """They share no weights, so a new critic's first errors cannot spoil a distilled actor."""

    def __init__(self, actor: StudentNetwork, features_dim: int) -> None:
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
        return self.actor(*features)

    def forward_critic(self, features: list[Tensor]) -> Tensor:
        return self.critic(torch.cat([part.flatten(1) for part in features], dim=1))


class FiLMPolicy(ActorCriticPolicy):
    """`StudentNetwork` as an actor, with a critic: `PPO(FiLMPolicy, env, policy_kwargs={"init": "student"})`.

    Args:
        architecture: The actor's form. Default: `Architecture()`, with the head that the actions need.
        init: A run folder or "student", whose architecture and weights the actor starts with.
        encoder: Default: that of `init`, or a new one of the architecture's form.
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
        **options: Any,
    ) -> None:
        head: Any = "primitive" if isinstance(action_space, spaces.Discrete) else "twist"
        initial = None if init is None else load_network(init)[0]
        self.architecture = initial.architecture if initial else architecture or Architecture(head=head)
        if self.architecture.head != head:
            raise CrossnavError(f"the policy gives {self.architecture.head}s; set action_mode to match.")
        if options.get("use_sde"):
            raise CrossnavError("use_sde needs a latent layer that FiLMPolicy does not expose; leave it off.")
        options["features_extractor_class"] = _Extractor
        super().__init__(observation_space, action_space, lr_schedule, **options)
        if initial:
            self.network.load_state_dict(initial.state_dict())
        self.use_encoder(encoder or (initial or self.network).encoder)

    def use_encoder(self, encoder: Encoder) -> None:
        self.network.encoder = encoder
        for extractor in (self.pi_features_extractor, self.vf_features_extractor):
            extractor.encode = encoder  # type: ignore[assignment]

    def obs_to_tensor(self, observation: Any) -> Any:
        keys = self.observation_space.spaces  # type: ignore[attr-defined]
        return super().obs_to_tensor(with_motion(observation, MOTION_KEY in keys))

    @classmethod
    def from_run(cls, run: str | os.PathLike = "student", beams: int = 128) -> "FiLMPolicy":
        """The policy of a run folder, or the shipped one."""
        actions = crossnav_spaces.action_space(load_network(run)[1].action_mode)
        return cls(observation_space(beams), actions, init=run)

    @property
    def network(self) -> StudentNetwork:
        """The actor, which `to_onnx` exports."""
        return self.mlp_extractor.actor  # type: ignore[return-value]

    def _build(self, lr_schedule: Schedule) -> None:
        self.mlp_extractor = _ActorAndCritic(StudentNetwork(self.architecture), self.features_dim)  # type: ignore[assignment]
        self.action_net, self.value_net = nn.Identity(), nn.Linear(_CRITIC_WIDTH, 1)
        if self.architecture.head == "twist":
            self.log_std = nn.Parameter(torch.full((3,), float(self.log_std_init)))
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"architecture": self.architecture, "encoder": self.network.encoder}
        return super()._get_constructor_parameters() | own
