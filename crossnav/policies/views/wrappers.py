"""Gymnasium observation wrappers, run on observations that come from elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from crossnav.envs import spaces
from crossnav.errors import CrossnavError
from crossnav.perception.observation import KEYS, MOTION_KEY, Observation, observation_space
from crossnav.robot.primitives import STOP
from crossnav.user_code import describe_error, import_attribute

Wrapper = Callable[[gym.Env], gym.Env]
WrapperSource = Wrapper | str
"""A wrapper's class, a function of the environment, or either as module:attribute or file.py:attribute."""

_CHANGES_ACTIONS = "wrappers holds an action wrapper; convert the action in the policy itself."


def take_rows(value: Any, rows: Any) -> Any:
    """Some rows of a batch's observation or state."""
    if isinstance(value, dict):
        return {key: take_rows(item, rows) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(take_rows(item, rows) for item in value)
    return None if value is None else np.asarray(value)[rows]


def load_wrappers(sources: WrapperSource | Sequence[WrapperSource]) -> tuple[Wrapper, ...]:
    listed = sources if isinstance(sources, list | tuple) else [sources]
    wrappers: Any = tuple(import_attribute(one, "wrapper") if isinstance(one, str) else one for one in listed)
    for wrapper in wrappers:
        if not callable(wrapper):
            raise CrossnavError(
                f"wrappers holds a {type(wrapper).__name__}; give a class or a function of the env."
            )
    return wrappers


def apply_wrappers(
    wrappers: Sequence[WrapperSource],
    observations: Observation,
    state: np.ndarray | None,
    seeds: Sequence[int] | np.ndarray,
    actions: np.ndarray | None = None,
) -> tuple[Observation, np.ndarray | None]:
    """A batch as a sensor model shows it, and the state for the next step. Call it once a step.

    Args:
        wrappers: Innermost first. They must keep the observation's keys.
        state: None as the episodes begin. It has a row for each episode: drop those that end.
        seeds: Each row's episode's, for the wrappers' `np_random`.
        actions: Those that led to these observations. Default: their `previous` primitives.
    """
    if not wrappers:
        return observations, None
    rows = [{key: value[row].copy() for key, value in observations.items()} for row in range(len(seeds))]
    try:
        if state is None:
            loaded, state = load_wrappers(wrappers), np.empty(len(rows), object)
            mode = "twist" if actions is not None and actions.ndim > 1 else "primitive"
            state[:] = [WrapperChain(loaded, row, spaces.action_space(mode)) for row in rows]
            seen = [chain.reset(row, int(seed)) for chain, row, seed in zip(state, rows, seeds, strict=True)]
        else:
            taken = observations["previous"] if actions is None else actions
            seen = [chain.step(row, action) for chain, row, action in zip(state, rows, taken, strict=True)]
        if not all(isinstance(one, dict) and one.keys() >= rows[0].keys() - {MOTION_KEY} for one in seen):
            raise CrossnavError("a sensor model must keep the observation's keys; make it the policy's")
        kinds = {key: KEYS[key].dtype if key in KEYS else None for key in seen[0]}
        return {key: np.array([one[key] for one in seen], kind) for key, kind in kinds.items()}, state
    except Exception as error:
        raise CrossnavError(f"a wrapper failed: {describe_error(error)}.") from error


class WrapperChain:
    """One episode's wrappers, for observations like `example`."""

    def __init__(self, wrappers: Sequence[Wrapper], example: Observation, action_space: gym.Space) -> None:
        env: gym.Env
        self._feed = env = _Feed()
        env.observation_space = observation_space(
            np.shape(example["ranges"])[-1], motion=MOTION_KEY in example
        )
        env.action_space = action_space
        for wrap in wrappers:
            env = wrap(env)
            if isinstance(env, gym.ActionWrapper):
                raise CrossnavError(_CHANGES_ACTIONS)
        self._env, self.observation_space = env, env.observation_space

    def reset(self, observation: Observation, seed: int) -> Any:
        self._feed.observation = observation
        return self._env.reset(seed=seed)[0]

    def step(self, observation: Observation, action: Any) -> Any:
        self._feed.observation = observation
        seen = self._env.step(action)[0]
        # The action has been taken already, so a change to it would be lost in silence.
        if self._feed.action is not action and not np.array_equal(self._feed.action, action):
            raise CrossnavError(_CHANGES_ACTIONS)
        return seen


class _Feed(gym.Env):
    """Stands in for the environment under the wrappers."""

    observation: Observation
    action: Any = STOP

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Observation, dict]:
        # The spawn key parts these numbers from those that made the episode.
        self.np_random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*b"wrappers",)))
        return self.observation, {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict]:
        self.action = action
        return self.observation, 0.0, False, False, {}
