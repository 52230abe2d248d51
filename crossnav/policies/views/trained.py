"""What a Stable-Baselines3 model saw in training, as wrappers that show it the same again."""

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from crossnav.errors import CrossnavError
from crossnav.policies.views.flat import FlatObservation, flat_space
from crossnav.policies.views.wrappers import Wrapper, take_rows

_WITH_ITS_ENV = "load it with its environment, as in PPO.load(path, env=VecNormalize.load(statistics, env))"


def is_sb3_model(source: Any) -> bool:
    """Whether it is an algorithm or a policy of SB3's. Nothing is imported to find out."""
    homes = {"base_class": "BaseAlgorithm", "policies": "BasePolicy"}
    modules = {name: sys.modules.get(f"stable_baselines3.common.{home}") for home, name in homes.items()}
    return any(module and isinstance(source, getattr(module, name)) for name, module in modules.items())


def training_wrappers(model: Any, name: str, own: Sequence[Wrapper]) -> tuple[Wrapper, ...]:
    """`own`, or else the flat view if it was used; then the model's VecNormalize and VecFrameStack."""
    from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize

    venv, space = getattr(model, "env", None), model.observation_space
    outer: list[Wrapper] = []
    if hasattr(model, "get_vec_normalize_env") and model.get_vec_normalize_env() is None:
        _require_no_lost_statistics(model, name)
    while isinstance(venv, VecEnvWrapper):
        if isinstance(venv, VecNormalize) and venv.norm_obs:
            outer.insert(0, partial(_Normalized, statistics=venv))
        elif isinstance(venv, VecFrameStack):
            outer.insert(0, partial(_Stacked, stack=venv.stacked_obs))
        if isinstance(venv, VecNormalize | VecFrameStack):
            space = venv.venv.observation_space
        venv = venv.venv
    if own or not isinstance(space, gym.spaces.Box):
        return (*own, *outer)
    if space not in (flat_space(False), flat_space(True)):
        raise CrossnavError(
            f"policy '{name}' takes observations of shape {space.shape}; give load_policy the wrappers that "
            "make them, or load it with its environment, as in PPO.load(path, env=env)."
        )
    return FlatObservation, *outer


def _require_no_lost_statistics(model: Any, name: str) -> None:
    """A saved model lacks its VecNormalize, but keeps the last observations from before and after it."""
    if getattr(model, "_last_original_obs", None) is None:
        return
    space, last = model.observation_space, model._last_obs
    parts = [(space[key], last[key]) for key in last] if isinstance(last, dict) else [(space, last)]
    bounded = [
        (box, seen) for box, seen in parts if isinstance(box, gym.spaces.Box) and box.is_bounded("below")
    ]
    if last is None or not bounded:
        message = f"policy '{name}' was trained under VecNormalize; unless norm_obs was off, {_WITH_ITS_ENV}."
        warnings.warn(message, stacklevel=2)
    elif any(((seen < box.low - 1e-3) | (seen > box.high + 1e-3)).any() for box, seen in bounded):
        raise CrossnavError(f"policy '{name}' was trained on normalized observations; {_WITH_ITS_ENV}.")


class _Normalized(gym.ObservationWrapper):
    def __init__(self, env: gym.Env, statistics: Any) -> None:
        super().__init__(env)
        self._statistics = statistics

    def observation(self, observation: Any) -> Any:
        return self._statistics.normalize_obs(observation)


class _Stacked(gym.Wrapper):
    """SB3's own stacking, on a batch of one."""

    def __init__(self, env: gym.Env, stack: Any) -> None:
        super().__init__(env)
        parts = getattr(stack, "sub_stacked_observations", None)
        order = {key: _order(part) for key, part in parts.items()} if parts else _order(stack)
        self._stack = type(stack)(1, stack.n_stack, env.observation_space, order)
        self.observation_space = self._stack.stacked_observation_space

    def reset(self, **arguments: Any) -> tuple[Any, dict]:
        observation, info = self.env.reset(**arguments)
        return take_rows(self._stack.reset(take_rows(observation, None)), 0), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return take_rows(
            self._stack.update(take_rows(observation, None), np.zeros(1, bool), [{}])[0], 0
        ), *rest


def _order(stack: Any) -> str:
    return "first" if stack.channels_first else "last"
