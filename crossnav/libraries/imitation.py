"""The teacher, or any policy, as an expert for the `imitation` library."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from crossnav.envs.truth import is_privileged, with_truth
from crossnav.errors import CrossnavError
from crossnav.libraries.sb3 import VecFlatObservation
from crossnav.policies.labeller import labels_from_commands
from crossnav.policies.loading import load_policy
from crossnav.policies.views.flat import flatten
from crossnav.robot.primitives import PRIMITIVES


class ExpertPolicy(BasePolicy):
    """Acts on the whole observations behind the flat ones that `venv` last returned, in its action mode.

    Args:
        policy: Whatever `load_policy` takes.
    """

    def __init__(self, venv: VecEnv, policy: Any = "teacher") -> None:
        if not isinstance(venv, VecFlatObservation):
            raise CrossnavError(f"venv is a {type(venv).__name__}; give the expert a VecFlatObservation.")
        super().__init__(venv.observation_space, venv.action_space)
        self._venv, self._policy = venv, load_policy(policy)

    def predict(  # type: ignore[override]
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        whole = self._venv.latest
        if not whole or not np.array_equal(observation, flatten(whole)):
            raise CrossnavError(
                "the expert acts only on the latest observations of its own venv; put no wrapper that "
                "changes them outside it, and make another expert for another venv."
            )
        whole = with_truth(whole, self._venv) if is_privileged(self._policy) else whole
        actions, state = self._policy.predict(whole, state, episode_start, deterministic)
        if self.action_space.shape:
            return (actions if actions.ndim > 1 else PRIMITIVES[actions]).clip(-1, 1), state
        return labels_from_commands(whole, actions).best if actions.ndim > 1 else actions, state

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.as_tensor(self.predict(observation.cpu().numpy(), deterministic=deterministic)[0])
