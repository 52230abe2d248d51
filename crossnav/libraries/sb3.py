"""The flat view, and action masks, on Stable-Baselines3's vector environments."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from crossnav.perception.observation import Observation
from crossnav.policies.views.flat import flat_space_of, flatten
from crossnav.policies.views.masks import action_masks


class VecFlatObservation(VecEnvWrapper):
    """`FlatObservation` for a whole batch at once.

    Attributes:
        latest: The observations behind the flat ones that it last returned.
    """

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, flat_space_of(venv.observation_space))
        self.latest: Observation = {}

    def reset(self) -> np.ndarray:
        return self._flat(self.venv.reset())

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict]]:
        observations, rewards, ended, infos = self.venv.step_wait()
        for index in np.flatnonzero(ended).tolist():
            infos[index]["terminal_observation"] = flatten(infos[index]["terminal_observation"])
        return self._flat(observations), rewards, ended, infos

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "action_masks" or self.venv.has_attr(attr_name)

    def env_method(
        self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks":
            return list(action_masks(self.latest)[list(self._get_indices(indices))])
        return self.venv.env_method(method_name, *method_args, indices=indices, **method_kwargs)

    def _flat(self, observations: Any) -> np.ndarray:
        self.latest, self.reset_infos = observations, self.venv.reset_infos
        return flatten(observations)
